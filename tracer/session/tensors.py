"""A framework's arrays, and the modules that own them."""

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


class Module(Struct, frozen=True):
    """A `torch.nn.Module`."""

    path: str  # from the outermost module that holds it; for that one, the variable that held it, or empty
    type: str  # its class's name
