"""A framework's arrays, and the modules that own them."""

import math
from typing import Literal

from msgspec import Struct


class Tensor(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """An array of PyTorch, CuPy, JAX or NumPy, as the framework described it."""

    dtype: str  # as the framework spells it, without its module: `int64`, `bfloat16`
    item_size: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    device: str  # `cpu`, `cuda:0`
    address: int = 0  # of its first element; 0 when it was seen in another run
    name: str | None = None  # a parameter's or buffer's path in its model, or a variable that held it
    is_weight: bool = False  # the name is such a path
    library: Literal["torch", "cupy", "jax", "numpy"] = "torch"

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> range:
        """The addresses from its lowest byte to its highest."""
        reaches = [(size - 1) * stride * self.item_size for size, stride in self._axes]
        start = self.address + sum(reach for reach in reaches if reach < 0)
        return range(start, start + sum(map(abs, reaches)) + self.item_size if self.count else start)

    @property
    def is_contiguous(self) -> bool:
        return all(
            size == 1 or stride == math.prod(self.shape[axis + 1 :])
            for axis, (size, stride) in enumerate(self._axes)
        )

    def coordinates(self, address: int) -> tuple[int, ...] | None:
        """Of the element that holds a byte. Along an axis of stride 0, the first stands for all."""
        if address not in self.span:
            return None
        rest, found = (address - self.span.start) // self.item_size, [0] * len(self.shape)
        for axis, (size, stride) in sorted(enumerate(self._axes), key=lambda axis: -abs(axis[1][1])):
            if stride:
                steps = min(rest // abs(stride), size - 1)
                rest -= steps * abs(stride)
                found[axis] = steps if stride > 0 else size - 1 - steps
        return None if rest else tuple(found)

    @property
    def _axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides, strict=False))


class Sighting(Struct, frozen=True, omit_defaults=True):
    """A tensor, tied to the ledger: an address alone says nothing, as pools reuse it at once."""

    tensor: Tensor  # with an address of this run; 0 stands for the start of its allocation
    allocation: int | None = None  # the event that made its memory; None in ordinary host memory
    launch: int | None = None  # an event that was given this very tensor, and not another view of it
    is_pooled: bool = False  # the ledger did not see it come, so an earlier array may have had its address


class Module(Struct, frozen=True, omit_defaults=True):
    """A `torch.nn.Module`."""

    path: str  # from the outermost module that holds it; for that one, the variable that held it, or empty
    type: str  # its class's name
    forward: tuple[str, int, int] | None = None  # that function's file, first line and last line
