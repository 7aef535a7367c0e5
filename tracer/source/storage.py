"""Names for the storage that an expression denotes: a variable, then members and subscripts."""

import re
from typing import NamedTuple

from tracer.source.library import VIEW_MEMBERS, viewed
from tracer.source.model import Expr, Variable
from tracer.source.program import Program, this_of

Path = tuple[str, ...]
"""Each selector is a member's name, "[3]", or ELEMENT for a subscript that is not constant."""

ELEMENT = "[]"
MAX_PATH = 8


class Storage(NamedTuple):
    variable: Variable
    path: Path


def parse_path(member: str) -> Path:
    """Reads "rows[2].data"."""
    return tuple(re.findall(r"\[\d*\]|\w+", member))


def is_subscript(selector: str) -> bool:
    return selector.startswith("[")


def wants_elements(path: Path) -> bool:
    return bool(path) and is_subscript(path[0])


def agree(one: Path, other: Path) -> bool:
    """Whether the shorter path may lead to the storage of the longer."""
    return all(
        a == b or (ELEMENT in (a, b) and is_subscript(a) and is_subscript(b))
        for a, b in zip(one, other, strict=False)
    )


def peel(expr: Expr, path: Path) -> tuple[Expr, Path]:
    """Moves selections from the expression into the path: `a.b[i]` with () is `a` with ("b", "[]")."""
    while inner := expr.receiver or next(iter(expr.parts), None):
        if expr.receiver and expr.name in ("at", "front", "back"):
            path = (ELEMENT, *path)
        elif expr.kind == "member":
            is_view = expr.name in VIEW_MEMBERS and expr.function.unit.language == "python"
            path = path if is_view and wants_elements(path) else (expr.name, *path)
        elif expr.kind == "index":
            path = (_selector(expr), *path)
        elif expr.kind == "address" and wants_elements(path):
            path = path[1:]
            if inner.kind == "index":  # &v[0] points to all of v
                inner, path = inner.parts[0], (ELEMENT, *path)
        elif expr.kind not in ("cast", "slice", "pack"):
            is_offset = expr.kind == "operation" and expr.name in ("+", "-") and wants_elements(path)
            if not is_offset or expr.function.unit.language == "python":
                break
            path = (ELEMENT, *path[1:])
        expr = inner
    return expr, path


def storage_of(program: Program, expr: Expr, path: Path = ()) -> Storage | None:
    expr, path = peel(expr, path)
    if expr.kind == "call" and wants_elements(path) and (operand := viewed(expr)):
        return storage_of(program, operand, path)
    if expr.kind != "name":
        return None
    if variable := program.variable(expr):
        return Storage(variable, path)
    this = this_of(expr.function)
    if this and expr.function.unit.language == "cpp":
        return Storage(this, (expr.name, *path))
    if expr.function.unit.language == "python" and path:  # a name in another module
        variable = program.global_variable(path[0], expr.function.unit)
        if variable and variable.function.unit.file.endswith(f"{expr.name}.py"):
            return Storage(variable, path[1:])
    return None


def aliases(program: Program, storage: Storage | None) -> list[Storage]:
    """The same storage, also as named through the references and the pointers that are set only once."""
    found: list[Storage] = []
    while storage and storage not in found and len(found) < 4:
        found.append(storage)
        variable, path = storage
        is_pointer = wants_elements(path) and variable.type.endswith(("*", "auto"))
        target = (
            variable.writes[0].value if variable.is_reference and variable.writes else variable.only_value
        )
        storage = (
            storage_of(program, target, path) if target and (variable.is_reference or is_pointer) else None
        )
    return found


def _selector(index: Expr) -> str:
    subscript = index.parts[1] if len(index.parts) == 2 else None
    if subscript and subscript.kind == "number" and subscript.name.isdigit():
        return f"[{subscript.name}]"
    if (
        subscript
        and subscript.kind == "literal"
        and (key := re.fullmatch(r"""['"](\w+)['"]""", subscript.text))
    ):
        return f"[{key[1]}]"
    return ELEMENT
