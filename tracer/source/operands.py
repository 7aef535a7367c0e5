"""Which operands an expression takes its value from, when no function of the user's is involved."""

from tracer.source import library
from tracer.source.model import Expr, Record
from tracer.source.program import Program
from tracer.source.storage import ELEMENT, Path, is_subscript, wants_elements

Part = tuple[Expr, Path]
"""A path within the value of an expression."""


def contributing(expr: Expr, path: Path) -> list[Part]:
    """All that may go into `path` within `expr`."""
    operands = [expr.receiver, *expr.parts] if expr.receiver else list(expr.parts)
    if expr.kind == "choice":
        return [(arm, path) for arm in expr.parts[1:]] + ([] if path else _whole(expr.parts[:1]))
    if expr.kind == "address":
        return _whole(operands[0].parts) if operands[0].kind == "index" else [(operands[0], path)]
    if expr.kind == "call" and (operand := library.viewed(expr)):
        return [(operand, path)]
    if library.allocates_by_status(expr):
        return [] if path else _whole(expr.parts[2:4] if "Pitch" in expr.name else expr.parts[1:2])
    if expr.kind == "list":
        return [(part, path[1:] if wants_elements(path) else path) for part in operands]
    if not wants_elements(path):
        return _whole(operands)
    if expr.function.unit.language == "cpp":
        return [] if library.allocates(expr) or expr.name in library.CONTAINERS else _whole(operands)
    if expr.name in library.SCALAR_FED:
        return _whole(expr.positional)
    return [(operand, (ELEMENT,)) for operand in operands]  # array operators work element by element


def selected(program: Program, expr: Expr, path: Path) -> Part | None:
    """The one operand from which an aggregate or a container takes the start of `path`."""
    if not path or expr.kind not in ("call", "list", "comprehension") or not expr.parts:
        return None
    if program.callee(expr):
        return None
    if original := program.copied(expr):
        return original, path
    key, item = path[0].strip("[]"), None
    if (record := record_made(program, expr, path)) and not is_subscript(path[0]):
        names = [field.name for field in record.fields]
        names = [*record.bases, *names] if record.unit.language == "cpp" else names
        item = expr.argument(names.index(key) if key in names else None, key)
    elif expr.function.unit.language == "python" and key in expr.labels:
        item = expr.argument(None, key)  # a library's object or table keeps what it is given under that name
    elif expr.kind == "list" or expr.name in ("make_pair", "make_tuple", "dict"):
        item = _item(expr, {"first": "0", "second": "1"}.get(path[0], key))
    elif expr.name == "dim3" and key in ("x", "y", "z"):
        item = expr.argument("xyz".index(key))
    elif is_subscript(path[0]):
        return _element(program, expr, path)
    return (item, path[1:]) if item else None


def record_made(program: Program, expr: Expr, path: Path) -> Record | None:
    """The class that braces or a call make. Bare braces are known by the member that is asked for."""
    unit = expr.function.unit
    if expr.kind not in ("call", "list"):
        return None
    if record := program.record(expr.name, unit):
        return record
    if expr.kind == "call" or unit.language == "python" or is_subscript(path[0]):
        return None
    records = [record for each in program.units_naming(path[0], unit) for record in each.records.values()]
    fitting = [r for r in records if len(r.fields) >= len(expr.parts) and program.field(r, path[0])]
    return fitting[0] if len(fitting) == 1 else None


def _element(program: Program, container: Expr, path: Path) -> Part | None:
    first, item = container.parts[0], None
    if container.kind == "comprehension" or container.name == "new":
        item = first
    elif container.name in ("full", "full_like"):
        item = container.argument(1, "fill_value")
    elif container.name == "TensorDataset" and len(path) > 1:
        column = _item(container, path[1].strip("[]"))
        return (column, path[2:] or (ELEMENT,)) if column else None
    elif container.name in library.CONTAINERS:
        if library.viewed(first) or program.type_of(first).removesuffix("&").endswith((">", "*")):
            return first, path  # from a range, or from another container
        item = container.argument(1)
    return (item, path[1:]) if item else None


def _item(items: Expr, key: str) -> Expr | None:
    is_shifted = any(part.kind == "pack" for part in items.parts)
    return items.argument(int(key) if key.isdecimal() and not is_shifted else None, key)


def _whole(operands: list[Expr] | tuple[Expr, ...]) -> list[Part]:
    return [(operand, ()) for operand in operands]
