"""Describes a framework's arrays and names its modules, without a CUDA call or any of the user's code.

So attributes are read through the framework's own base class, and types are tested without `isinstance`,
which asks an object for its `__class__`.
"""

import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

Description = dict[str, Any]
"""The fields of tracer.session.tensors.Tensor, less the name."""

_ancestors: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
_members: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
type_name: Callable[[type], str] = vars(type)["__name__"].__get__


def loaded(module: str, name: str) -> Any:
    """A member of a module that the program has imported, or None."""
    return attributes(sys.modules.get(module)).get(name)


def class_member(kind: type, name: str) -> Any:
    return next((_members(base)[name] for base in _ancestors(kind) if name in _members(base)), None)


def attributes(holder: object) -> dict[str, Any]:
    """An object's own dictionary, which is empty where only its code could give one."""
    reader = class_member(type(holder), "__dict__")
    if type(reader) is GetSetDescriptorType or type(reader) is MemberDescriptorType:
        found = reader.__get__(holder)
        if type(found) is dict:
            return found
    return {}


def instances(*bases: type | None) -> list[Any]:
    """The live objects of these classes that the garbage collector knows."""
    kinds, pending = set(), [base for base in bases if base is not None]
    while pending:
        kind = pending.pop()
        if id(kind) not in kinds:
            kinds.add(id(kind))
            pending += type.__subclasses__(kind)
    return [found for found in gc.get_objects() if id(type(found)) in kinds] if kinds else []


def _torch(tensor: Any, base: Any) -> Description | None:
    # A subclass with its own dispatch answers even `device` in Python.
    if class_member(type(tensor), "__torch_dispatch__") is not class_member(base, "__torch_dispatch__"):
        return None
    with loaded("torch._C", "DisableTorchFunction")():
        if base.layout.__get__(tensor) is not loaded("torch", "strided") or base.is_nested.__get__(tensor):
            return None
        is_lazy_copy = loaded("torch._C", "_is_cow_tensor")  # asking for its address would make the copy
        if base.is_meta.__get__(tensor) or (is_lazy_copy and is_lazy_copy(tensor)):
            return None
        return {
            "dtype": str(base.dtype.__get__(tensor)).removeprefix("torch."),
            "item_size": base.element_size(tensor),
            "shape": tuple(base.size(tensor)),
            "strides": base.stride(tensor),
            "device": str(base.device.__get__(tensor)),
            "address": base.data_ptr(tensor),
            "library": "torch",
        }


def _like_numpy(array: Any, base: Any, device: str, address: int, library: str) -> Description | None:
    dtype, strides = base.dtype.__get__(array), base.strides.__get__(array)
    if any(stride % dtype.itemsize for stride in strides):  # a field of a structured array
        return None
    return {
        "dtype": dtype.name,
        "item_size": dtype.itemsize,
        "shape": base.shape.__get__(array),
        "strides": tuple(stride // dtype.itemsize for stride in strides),
        "device": device,
        "address": address,
        "library": library,
    }


def _numpy(array: Any, base: Any) -> Description | None:
    return _like_numpy(array, base, "cpu", base.__array_interface__.__get__(array)["data"][0], "numpy")


def _cupy(array: Any, base: Any) -> Description | None:
    data = base.data.__get__(array)
    return _like_numpy(array, base, f"cuda:{data.device_id}", data.ptr, "cupy")


def _jax(array: Any, _: Any) -> Description | None:
    """JAX does not give its layout, which outside a compiled function is by rows."""
    devices = array.sharding.device_set
    if array.is_deleted() or len(devices) != 1:
        return None
    (device,) = devices
    shape, dtype = array.aval.shape, array.aval.dtype
    strides = [1] * len(shape)
    for axis in reversed(range(1, len(shape))):
        strides[axis - 1] = strides[axis] * shape[axis]
    return {
        "dtype": dtype.name,
        "item_size": dtype.itemsize,
        "shape": shape,
        "strides": tuple(strides),
        "device": "cpu" if device.platform == "cpu" else f"cuda:{device.local_hardware_id}",
        "address": array.unsafe_buffer_pointer(),
        "library": "jax",
    }


_LIBRARIES = (
    ("torch", "Tensor", _torch),
    ("cupy", "ndarray", _cupy),
    ("jax._src.array", "ArrayImpl", _jax),
    ("numpy", "ndarray", _numpy),
)
_readers: dict[type, Callable[[Any, Any], Description | None]] = {}


def array_types() -> tuple[type, ...]:
    """The base classes of the arrays of the libraries that have been imported."""
    if len(_readers) < len(_LIBRARIES):
        for module, name, read in _LIBRARIES:
            if module in sys.modules and issubclass(type(base := loaded(module, name)), type):
                _readers[base] = read
    return tuple(_readers)


def describe(array: object) -> Description | None:
    """None for anything but a dense array with memory of its own."""
    for base in _readers if issubclass(type(array), tuple(_readers)) else array_types():
        if issubclass(type(array), base):
            try:
                return _readers[base](array, base)
            except Exception:  # half built, or a stand-in for a tensor inside a transform
                return None
    return None


def module_type() -> type | None:
    found: type | None = loaded("torch.nn.modules.module", "Module")
    return found


def _parts(module: object, *kinds: str) -> Iterator[tuple[str, Any]]:
    for kind in kinds:
        parts = attributes(module).get(kind)
        if issubclass(type(parts), dict):  # a scripted module keeps them in C++
            yield from ((name, part) for name, part in list(dict.items(parts)) if part is not None)  # type: ignore[arg-type]


def module_paths(
    variables: Mapping[int, str] | None = None, modules: list[Any] | None = None
) -> tuple[dict[int, tuple[str, str]], dict[int, str]]:
    """By id: the path and class name of each module, and the path of each parameter and buffer.

    Paths are those of the outermost module's `state_dict`. That module itself has the name that `variables`
    gives its id. So do its parts, as a prefix, where `0` or `weight` would say little: when it is
    one of PyTorch's own, or the program has several of its class.
    `modules` are all the live ones unless given.
    """
    modules = instances(module_type()) if modules is None else modules
    inner = {id(child) for module in modules for _, child in _parts(module, "_modules")}
    paths: dict[int, tuple[str, str]] = {}
    weights: dict[int, str] = {}

    def add(module: object, path: str, prefix: str) -> None:
        if id(module) not in paths:
            paths[id(module)] = path, type_name(type(module))
            for name, weight in _parts(module, "_parameters", "_buffers"):
                weights.setdefault(id(weight), prefix + name)
            for name, child in _parts(module, "_modules"):
                add(child, prefix + name, f"{prefix}{name}.")

    # A slice of a ModuleList is an outermost module too, and must not rename the layers.
    roots = [(module, _is_torchs(module)) for module in modules if id(module) not in inner]
    kinds = Counter(id(type(root)) for root, _ in roots)
    for root, is_torchs in sorted(roots, key=lambda root: root[1]):
        variable = (variables or {}).get(id(root), "")
        add(root, variable, f"{variable}." if variable and (is_torchs or kinds[id(type(root))] > 1) else "")
    return paths, weights


def _is_torchs(module: object) -> bool:
    return str(_members(type(module)).get("__module__")).startswith("torch.")
