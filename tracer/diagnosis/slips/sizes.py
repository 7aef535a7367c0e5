"""Slips in counts of bytes."""

import re
from collections.abc import Iterator

from tracer.diagnosis.slips.slip import Slip
from tracer.source import library
from tracer.source.model import Expr
from tracer.source.program import Program
from tracer.source.type_names import bare_name, builtin_size


def slips(program: Program, expressions: list[Expr], element: int) -> Iterator[Slip]:
    if expressions[0].function.unit.language != "cpp":
        return
    for expr in (expr for expr in expressions if expr.kind == "sizeof" and not expr.name.startswith("*")):
        if (size := builtin_size(expr.name)) and not _is_held_nearby(program, expr):
            yield Slip("narrow sizeof" if size < element else "foreign sizeof", (expr.text,))
    for count, is_named in _byte_counts(expressions):
        if count.kind == "sizeof" and (is_named or re.fullmatch(r"[A-Z]\w?", count.name)):
            yield Slip("sizeof alone", (count.text,))
        is_scaled = any(
            t.kind == "sizeof" or re.search("(?i)byte|pitch|size_?of", t.name) for t in count.walk()
        )
        if not is_scaled and count.kind != "number":
            yield Slip("bytes without sizeof", (count.text,))


def _is_held_nearby(program: Program, sizeof: Expr) -> bool:
    """Whether the statement's pointers have that type; or if their types are unknown, any in the function."""
    function, name = sizeof.function, bare_name(sizeof.name)
    operands = [expr for expr in sizeof.statement.expressions if expr.kind in ("name", "member")]
    types = [program.type_of(operand) for operand in operands]
    types += [
        f.type for e in operands if e.kind == "member" for _, f in program.fields_named(e.name, function.unit)
    ]
    types += [e.name for e in sizeof.statement.expressions if e.kind == "cast" and "void" not in e.name]
    if not any(type.endswith("*") and builtin_size(type[:-1].strip()) for type in types):
        owner = program.owner(function)
        variables = (*function.all_variables, *(owner.fields if owner else ()))
        types += [variable.type + "[" * bool(variable.extents) for variable in variables]
    pattern = rf"\b{name}\s*\*\s*[*>[]" if sizeof.name.endswith("*") else rf"\b{name}\s*(const\s*)?[*>,[]"
    return any(re.search(pattern, type) for type in types)


def _byte_counts(expressions: list[Expr]) -> list[tuple[Expr, bool]]:
    """Each with whether a name says that it is one, and not its place in a call."""
    function = expressions[0].function
    named = [write.value for write in function.writes if "byte" in write.target.name.lower()]
    named += function.returns if "byte" in function.name.lower() else []
    calls = [expr for expr in expressions if expr.kind == "call"]
    passed = [transfer.size for call in calls if (transfer := library.transfer(call))]
    passed += [library.allocated_size(call) for call in calls if library.allocates_by_status(call)]
    return [(count, count in named) for count in (*named, *passed) if count and count in expressions]
