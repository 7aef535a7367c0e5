"""What well-known functions of CUDA, C++, NumPy, PyTorch, CuPy and Numba do with their arguments."""

import re
from typing import NamedTuple

from tracer.source.model import Expr, StepKind


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VIEW_METHODS = _words(
    "data data_ptr get begin cbegin cuda cpu numpy contiguous clone copy detach pin_memory "
    "view reshape flatten ravel squeeze unsqueeze transpose permute tolist to"
)
_VIEW_FUNCTIONS = _words(
    "move forward begin raw_pointer_cast device_pointer_cast tensor as_tensor from_numpy "
    "array asarray ascontiguousarray to_device device_put list tuple iter DataLoader"
)
VIEW_MEMBERS = _words("T mT data values codes cat loc iloc")
_APPENDS = _words("push_back emplace_back append appendleft setdefault")
_FILLS = _words("fill fill_ assign resize insert masked_fill_ index_fill_")
_EXTENDS = _words("extend copy_ set copy_to_device")
_SIZES = _words("size length numel len shape nbytes")
_RESIZES = _APPENDS | _words(
    "assign resize resize_ insert emplace try_emplace extend update add erase remove pop pop_back pop_front "
    "push push_front clear swap back_inserter"
)
LIBRARY_METHODS = (
    _VIEW_METHODS | _APPENDS | _FILLS | _EXTENDS | _SIZES | _words("at read sum max min mean item")
)

CONTAINERS = _words("vector host_vector device_vector deque")
SCALAR_FED = _words(
    "zeros ones empty rand randn randint randperm arange linspace range len device_array new_zeros new_empty "
    "integers zeros_like ones_like empty_like"
)
"""Functions that make elements, and take no element from an argument."""

_STATUS_ALLOCATOR = re.compile(r"cudaMalloc\w*|cudaHostAlloc|cuMemAlloc\w*|cuMemHostAlloc|posix_memalign")
_COUNTS_BYTES = re.compile(
    r"(cuda(Malloc(Managed|Host|Pitch|FromPool)?|HostAlloc|Mem(cpy|set)((To|From)Symbol|Peer)?)"
    r"|cuMem(Alloc(Managed|Host|Pitch)?|cpy([HD]to[HD])?))(Async)?(_v2)?"
)
_POINTER_ALLOCATORS = _words("malloc calloc realloc aligned_alloc alloca new new[]")
_ARRAY_MAKERS = _words(
    "empty zeros ones full rand randn arange ndarray device_array managed_array pinned_array mapped_array "
    "empty_like zeros_like ones_like full_like device_array_like new_empty new_zeros alloc mem_alloc"
)
_UPLOAD_METHODS = _words("cuda to")
_UPLOAD_FUNCTIONS = _words("tensor as_tensor asarray array to_device device_put")

# The positions of the destination, the source and the size.
_COPIES = [
    (re.compile(r"cudaMemcpyPeer\w*"), (0, 2, 4)),
    (re.compile(r"cudaMem(cpy|set)2D(Async)?"), (0, 2, None)),
    (re.compile(r"cudaMem(cpy|set)(To|From)?(Symbol)?(Async)?|mem(cpy|move|set)"), (0, 1, 2)),
    (re.compile(r"cuMem(cpy([HD]to[HD])?|setD\d+)(Async)?(_v2)?"), (0, 1, 2)),
    (re.compile(r"cublas[SG]etVector(Async)?"), (4, 2, None)),
    (re.compile(r"cublas[SG]etMatrix(Async)?"), (5, 3, None)),
    (re.compile(r"copy|copy_n|partial_sum|(in|ex)clusive_scan"), (2, 0, None)),
]
_FILL_FUNCTIONS = {"fill": 2, "fill_n": 2, "iota": 2, "generate": 2, "sequence": 2, "fread": 3, "read": None}
"""Those that write through their first argument, with the position of what they write."""


class Transfer(NamedTuple):
    destination: Expr | None
    source: Expr | None
    size: Expr | None
    is_fill: bool = False  # the source is the value of each element


class Effect(NamedTuple):
    """A write by a library function, to the elements of `target`."""

    target: Expr
    value: Expr | None
    kind: StepKind = "element"
    is_elementwise: bool = False  # from the elements of `value`
    replaces: bool = False
    is_whole: bool = False  # to `target` itself


def viewed(call: Expr) -> Expr | None:
    """The operand whose elements a call hands on unchanged."""
    if call.name in _VIEW_FUNCTIONS and call.parts:
        return call.parts[0]
    return call.receiver if call.name in _VIEW_METHODS else None


def measured(expr: Expr) -> Expr | None:
    """The container whose length an expression takes."""
    if expr.kind in ("call", "member") and expr.name in _SIZES:
        return expr.receiver or next(iter(expr.parts), None)
    return None


def may_resize(call: Expr) -> bool:
    """Whether a library's call may change the length of a container that it is given."""
    return call.name in _RESIZES


def allocates_by_status(call: Expr) -> bool:
    """Whether it returns a status, and the pointer through its first argument."""
    return call.kind == "call" and bool(_STATUS_ALLOCATOR.fullmatch(call.name) and call.parts)


def counts_bytes(call: Expr) -> bool:
    return bool(_COUNTS_BYTES.fullmatch(call.name))


def allocates(call: Expr) -> bool:
    if call.kind != "call":
        return False
    if call.function.unit.language == "python":
        return call.name in _ARRAY_MAKERS
    return call.name in _POINTER_ALLOCATORS or allocates_by_status(call)


def sizes_container(call: Expr) -> bool:
    """Whether it gives a container such as thrust's device_vector its length."""
    return call.kind == "call" and bool(call.parts) and call.name in ("device_vector", "resize")


def allocated_size(call: Expr) -> Expr | None:
    """The bytes, count or shape that an allocation asks for; the width of a pitched one."""
    if allocates_by_status(call):
        return call.argument(2 if "Pitch" in call.name or call.name == "posix_memalign" else 1)
    has_dimensions = call.function.unit.language == "python" and call.name in (
        "empty",
        "zeros",
        "ones",
        "rand",
        "randn",
    )
    if call.name == "new" or (has_dimensions and len(call.positional) > 1):
        return call  # the type, or several arguments, make the size
    return call.argument(1 if call.name in ("realloc", "aligned_alloc") else 0, "shape", "size")


def transfer(call: Expr) -> Transfer | None:
    """The operands of a copy or a memset."""
    if call.function.unit.language == "python":
        if call.receiver and call.name in _UPLOAD_METHODS:
            return Transfer(None, call.receiver, None)
        if call.parts and call.name in _UPLOAD_FUNCTIONS:
            return Transfer(None, call.parts[0], None)
        if call.receiver and call.parts and call.name in _EXTENDS - {"extend"}:
            return Transfer(call.receiver, call.parts[0], None)
        return None
    for pattern, positions in _COPIES:
        if pattern.fullmatch(call.name) and len(call.parts) > 2:
            destination, source, size = (call.argument(position) for position in positions)
            return Transfer(destination, source, size, is_fill="emset" in call.name)
    return None


def effects(call: Expr) -> list[Effect]:
    """What a call that is not the user's own writes."""
    parts, receiver = call.parts, call.receiver
    if call.configuration is not None:
        return []
    if allocates_by_status(call):
        outputs = parts[: 2 if "Pitch" in call.name else 1]
        return [Effect(output, call, "allocation", replaces=True) for output in outputs]
    if (moved := transfer(call)) and moved.destination:
        return [Effect(moved.destination, moved.source, is_elementwise=not moved.is_fill)]
    if receiver and parts and call.name in _APPENDS | _FILLS | _EXTENDS:
        return [_insertion(call, receiver)]
    if call.name == "swap" and len(parts) == 2:
        return [Effect(part, other, "assignment", is_whole=True) for part, other in (parts, parts[::-1])]
    if parts and call.name in _FILL_FUNCTIONS:
        return [Effect(parts[0], call.argument(_FILL_FUNCTIONS[call.name]))]
    if call.name == "transform" and len(parts) > 3:
        return [Effect(parts[-2], parts[0], is_elementwise=True)]
    if receiver and re.fullmatch(r"[a-z]\w*[a-z]_", call.name):  # PyTorch's in-place operators
        return [Effect(receiver, call)]
    if call.name.startswith("atomic") and len(parts) > 1:
        return [Effect(parts[0], parts[-1])]
    return [Effect(part, None, "assignment") for part in parts if part.uncast().kind == "address"]


def _insertion(call: Expr, container: Expr) -> Effect:
    last = call.parts[-1]
    if call.name in _EXTENDS:
        return Effect(container, last, is_elementwise=True)
    if last.kind == "call" and last.name == "end":
        return Effect(container, last.receiver, is_elementwise=True)
    if call.name == "emplace_back" and len(call.parts) > 1:
        return Effect(container, call)
    return Effect(container, None if call.name == "resize" and len(call.parts) == 1 else last)
