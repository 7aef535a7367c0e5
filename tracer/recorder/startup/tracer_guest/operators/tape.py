"""The record of operators. It hangs off the tensors' storages, so what no live tensor needs goes away.

It holds no tensor of the program's, only copies of the values that may become indices.
"""

from __future__ import annotations

import math
import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import torch

from tracer_guest.operators.sites import Site

MOST_VALUES = 1 << 23
# A history this short is kept for good, as the program's set-up is. Longer ones are cut from their start.
_SHORT, _RECENT_CALLS, _RECENT_BYTES = 16, 30_000, 512 << 20
_MOST_VIEWS = 256
_numbers = count()

Index = tuple[int, ...]
Layout = tuple[Index, Index, int, Any]
"""Shape, strides, offset and dtype."""


@dataclass(eq=False, slots=True)
class Call:
    name: str
    site: Site
    operator: Any = None  # None for a Triton kernel, and for what only stands in for an operator
    arguments: dict[str, Any] = field(default_factory=dict)  # with a Seen in place of each tensor
    is_view: bool = False
    origin: Any = None  # outside the tape: a batch, a sample or a NumPy array
    number: int = field(default_factory=_numbers.__next__)
    depth: int = 0

    @property
    def inputs(self) -> list[Seen]:
        return [seen for _, seen in self.named_inputs()]

    def named_inputs(self) -> Iterator[tuple[str, Seen]]:
        for name, argument in self.arguments.items():
            for each in argument if type(argument) is list else (argument,):
                if type(each) is Seen:
                    yield name, each


@dataclass(eq=False, slots=True)
class Seen:
    """A tensor as an operator got it, or as it left it."""

    layout: Layout
    device: Any
    values: Any = None  # on the CPU
    name: str | None = None
    identity: int = 0
    flaw: Flaw | None = None
    shaper: Call | None = None  # that made it, or the view that it is
    written: Seen | None = (
        None  # the last result in its storage; of a result, the one that it partly replaced
    )
    call: Call | None = None  # of a result

    @property
    def shape(self) -> Index:
        return self.layout[0]

    @property
    def is_integer(self) -> bool:
        return is_integer(self.layout[3])

    def value(self, at: Index | None) -> int | float | None:
        if at is None or self.values is None:
            return None
        found = self.values[at].item()
        return int(found) if self.is_integer else float(found)

    def byte_of(self, at: Index) -> int:
        _, strides, offset, dtype = self.layout
        return int((offset + sum(i * stride for i, stride in zip(at, strides, strict=True))) * dtype.itemsize)

    def element_at(self, byte: int) -> Index | None:
        shape, strides, offset, dtype = self.layout
        rest, at = byte // dtype.itemsize - offset, [0] * len(shape)
        for axis in sorted(range(len(shape)), key=lambda axis: -strides[axis]):
            if strides[axis] and rest > 0:
                at[axis] = min(rest // strides[axis], shape[axis] - 1)
                rest -= at[axis] * strides[axis]
        return None if rest or not math.prod(shape) else tuple(at)


@dataclass(eq=False, slots=True)
class Flaw:
    """The first NaN or infinity, in the result that had it first."""

    is_nan: bool
    result: Seen | None  # None for an infinity that was asked for, as in a mask
    at: Index = ()
    is_birth: bool = True  # no input had one


@dataclass(slots=True)
class _Storage:
    alive: weakref.ref[Any]
    shapers: dict[Layout, Call] = field(default_factory=dict)  # the first is of its birth
    written: Seen | None = None
    flaw: Flaw | None = None


_storages: dict[int, _Storage] = {}
_recent: deque[tuple[Call, list[Seen], int]] = deque()
_recent_bytes = 0


def is_integer(dtype: Any) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


def is_plain(tensor: object) -> bool:
    return (
        isinstance(tensor, torch.Tensor)
        and not isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin)
        and tensor.layout is torch.strided
        and (tensor.is_cuda or tensor.is_cpu)
        and not (tensor.is_nested or tensor.is_quantized or tensor.dtype.is_complex)
        and type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    )


def storage_of(tensor: Any) -> _Storage:
    storage = tensor.untyped_storage()
    if (key := id(storage)) not in _storages:
        _storages[key] = _Storage(weakref.ref(storage, lambda _, known=_storages: known.pop(key, None)))  # type: ignore[misc]
    return _storages[key]


def layout_of(tensor: Any) -> Layout:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), tensor.dtype


def see(tensor: Any) -> Seen:
    storage, layout = storage_of(tensor), layout_of(tensor)
    return Seen(
        layout,
        tensor.device,
        identity=id(tensor),
        shaper=storage.shapers.get(layout),
        written=storage.written,
    )


def read(tensor: Any, seen: Seen, most: float = MOST_VALUES) -> None:
    if seen.values is None and tensor.numel() <= most:
        values, earlier = tensor.detach().to("cpu", copy=True), seen.written
        is_known = earlier and earlier.layout == seen.layout and earlier.values is not None
        seen.values = earlier.values if earlier and is_known and earlier.values.equal(values) else values


def add_view(call: Call, tensor: Any) -> None:
    """A view that only restores the storage's first layout adds nothing, unless it stands for an origin."""
    shapers, layout = storage_of(tensor).shapers, layout_of(tensor)
    if call.origin is not None or layout != next(iter(shapers), None):
        if len(shapers) > _MOST_VIEWS:
            del shapers[list(shapers)[1]]
        shapers[layout] = call


def add_result(call: Call, tensor: Any) -> Seen:
    storage, result = storage_of(tensor), Seen(layout_of(tensor), tensor.device, call=call)
    if not storage.shapers:
        storage.shapers[result.layout] = call
    if tensor.numel() * tensor.element_size() < tensor.untyped_storage().nbytes():
        result.written = storage.written
    else:
        storage.flaw = None
    storage.written = result
    return result


def keep(call: Call, results: list[Seen]) -> None:
    """Bounds the tape, once the call's values have been read."""
    global _recent_bytes
    seen = (*call.inputs, *results)
    before = [c for each in seen for c in (each.shaper, each.written and each.written.call) if c]
    call.depth = 1 + max((earlier.depth for earlier in before), default=0)
    if call.depth > _SHORT:
        size = sum(each.values.nbytes for each in seen if each.values is not None)
        _recent.append((call, results, size))
        _recent_bytes += size
    while len(_recent) > _RECENT_CALLS or _recent_bytes > _RECENT_BYTES:
        oldest, its_results, size = _recent.popleft()
        _recent_bytes -= size
        for each in (*oldest.inputs, *its_results):
            each.shaper = each.written = None
        for each in oldest.inputs:
            each.values = None


def share_history(tensor: Any, twin: Any) -> None:
    own, other = storage_of(tensor), storage_of(twin)
    other.shapers, other.written = dict(own.shapers), own.written


def latest_results() -> list[Seen]:
    """Of the live storages, the latest first."""
    results = [storage.written for storage in list(_storages.values()) if storage.written]
    return sorted(results, key=lambda result: -result.call.number if result.call else 0)
