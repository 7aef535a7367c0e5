"""The variables that an expression mentions: those that a lambda captures, and those of a narrow type."""

import re

from tracer.source.model import Expr, Function, Variable
from tracer.source.program import Program, this_of
from tracer.source.storage import Path, is_subscript
from tracer.source.type_names import scalar_size

_NARROW_BYTES = 2


def captures(program: Program, closure: Expr) -> list[Expr]:
    """A mention of each, in the order of the closure's fields: as listed, and then as first used."""
    body = closure.body
    if body is None:
        return []
    first: dict[str, Expr] = {}
    mentions = (
        e for statement in body.statements for e in statement.expressions if e.kind in ("name", "call")
    )
    for expr in sorted(mentions, key=_place_in_text):
        variable = expr.variable
        if variable and variable.name != "this" and _is_captured(variable, body):
            first.setdefault(variable.name, expr)
        elif not expr.receiver and this_of(body) and _needs_this(program, expr):
            first.setdefault("this", expr)
    listed = re.findall(r"\w+", closure.text.partition("]")[0])
    order = [name for name in listed if name in first] + [name for name in first if name not in listed]
    return [first[name] for name in order]


def captured_name(mention: Expr) -> str:
    return mention.variable.name if mention.variable else "this"


def narrow_variables(program: Program, expr: Expr, path: Path) -> list[Variable]:
    """Those of an integer type that cannot count to 100,000."""
    unit, found = expr.function.unit, []
    if unit.language != "cpp":
        return []
    members = [selector for selector in path[-1:] if not is_subscript(selector)]
    for term in expr.walk():
        if term.kind == "name" and (variable := program.variable(term)):
            found.append(variable)
        elif term.kind in ("name", "member"):
            members.append(term.name)
    found += [field for name in members for _, field in program.fields_named(name, unit)]
    return [variable for variable in dict.fromkeys(found) if _is_narrow(program, variable)]


def _is_narrow(program: Program, variable: Variable) -> bool:
    type = program.unaliased(variable.type, variable.function.unit)
    size = scalar_size(type)
    return (
        size is not None
        and not variable.is_reference
        and not (variable.extents and type == "char")  # raw storage
        and size <= _NARROW_BYTES
        and not re.search("bool|half|float|fp8", type)
    )


def _is_captured(variable: Variable, body: Function) -> bool:
    """A constant with a literal for its value is compiled in."""
    value = variable.only_value
    is_compiled_in = variable.is_constant and value is not None and value.kind == "number"
    return variable.function is not body and not is_compiled_in


def _needs_this(program: Program, expr: Expr) -> bool:
    owner = program.owner(expr.function)
    is_member = program.field(owner, expr.name) or program.methods(owner, expr.name)
    return expr.name == "this" or (not expr.variable and bool(is_member))


def _place_in_text(expr: Expr) -> tuple[int, int]:
    """Expressions are numbered as they are evaluated, which puts a call's name after its arguments."""
    statement = expr.statement
    write = next(
        (w for w in expr.function.writes if w.statement is statement and expr in w.target.walk()), None
    )
    start = min(term.order for term in (statement.expressions if write else expr.walk()))
    return start - bool(write), -expr.height
