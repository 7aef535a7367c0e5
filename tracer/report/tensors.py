"""Tensors and modules in words."""

from tracer.report.wording import counted
from tracer.session.tensors import Module, Tensor

_CONTIGUOUS = {
    "torch": "{}.contiguous()",
    "cupy": "cupy.ascontiguousarray({})",
    "numpy": "numpy.ascontiguousarray({})",
}


def noun(tensor: Tensor) -> str:
    return "tensor" if tensor.library == "torch" else "array"


def element(name: str, coordinates: tuple[int, ...] | None) -> str:
    """`input_ids[1, 77]`; a tensor with no dimensions is its one element."""
    return f"{name}[{', '.join(map(str, coordinates))}]" if coordinates else name


def layout(tensor: Tensor) -> str:
    strides = f"strides {tensor.strides}" + ("" if tensor.is_contiguous else " (not contiguous)")
    return f"{tensor.dtype}, shape {tensor.shape}, {strides}, on {tensor.device}"


def named(tensor: Tensor) -> str:
    article = "a" if tensor.library == "torch" else "an"
    return f"`{tensor.name}`" if tensor.name else f"{article} {noun(tensor)} of shape {tensor.shape}"


def module_name(module: Module) -> str:
    return f"`{module.path}` ({module.type})" if module.path else f"a `{module.type}`"


def indexes(index: str, value: str, table: Tensor, axis: int, module: Module | None) -> str:
    """An embedding's `weight` goes by the name of its module."""
    is_own = module is not None and module.path and table.name == f"{module.path}.weight"
    what = f"`{module.path}`" if module and is_own else named(table)
    size, rank = table.shape[axis], len(table.shape)
    if rank == 1:
        extent = counted(size, "element")
    elif axis == 0 or rank == 2:
        extent = counted(size, "column" if axis else "row")
    else:
        extent = f"size {size:,} in dimension {axis}"
    return f"`{index}` = {value} indexes {what}, which has {extent}"


def on_the_cpu(tensor: Tensor, parameter: str | None) -> tuple[str, str]:
    """These three give a sentence and its remedy. `parameter` is the kernel's name for the tensor."""
    name = tensor.name or "x"
    kind, move = (
        ("a CPU tensor", f"{name}.cuda()")
        if tensor.library == "torch"
        else ("an array on the CPU", f"cupy.asarray({name})")
    )
    if tensor.library == "jax":
        move = f"jax.device_put({name})"
    remedy = "move its module to the GPU with `.cuda()`" if tensor.is_weight else f"pass `{move}`"
    return f"{_passed(tensor, parameter)} is {kind}, which the kernel cannot reach", remedy


def not_contiguous(tensor: Tensor, parameter: str | None) -> tuple[str, str]:
    axes = enumerate(zip(tensor.shape, tensor.strides, strict=False))
    repeated = next((axis for axis, (size, stride) in axes if size > 1 and not stride), None)
    what = "is not contiguous" if repeated is None else f"has a stride of 0 in dimension {repeated}"
    copy = _CONTIGUOUS.get(tensor.library, "{}").format(tensor.name or "x")
    return (
        f"{_passed(tensor, parameter)} {what}, and the kernel addresses it as if it were contiguous",
        f"pass `{copy}`, or give the kernel its strides",
    )


def wrong_dtype(tensor: Tensor, parameter: str | None, item_size: int, is_index: bool) -> tuple[str, str]:
    is_integer, name = is_index or "int" in tensor.dtype, tensor.name or "x"
    wanted = f"{'int' if is_integer else 'float'}{8 * item_size}"
    conversion = f"{name}.to(torch.{wanted})" if tensor.library == "torch" else f"{name}.astype('{wanted}')"
    return (
        f"{_passed(tensor, parameter)} has the wrong dtype: it is {tensor.dtype}, "
        f"and the kernel takes it for {8 * item_size}-bit {'integers' if is_index else 'elements'}",
        f"pass `{conversion}`, or declare the kernel's parameter to match",
    )


def _passed(tensor: Tensor, parameter: str | None) -> str:
    if not tensor.name:
        return f"the {noun(tensor)} passed as `{parameter}`" if parameter else named(tensor)
    return named(tensor) + (f", passed as `{parameter}`," if parameter not in (None, tensor.name) else "")
