"""Slips in tests and clamps."""

from collections.abc import Iterator

from tracer.diagnosis.slips.names import is_axis, is_last, name_of
from tracer.diagnosis.slips.slip import Slip
from tracer.source.model import Expr

_LIMITING = ("%", "/", "<", "<=", ">", ">=")


def slips(expressions: list[Expr]) -> Iterator[Slip]:
    yield from _tests(expressions)
    yield from _clamps(expressions)
    yield from _axes(expressions)


def admitting_its_bound(condition: Expr, holds: bool) -> Expr | None:
    """`<=` where the thread goes on, or `>` where it leaves, unless the bound is a valid value itself."""
    tests = (e for e in condition.walk() if e.kind == "operation" and e.name == ("<=" if holds else ">"))
    return next((t for t in tests if not any(p.text == "0" or is_last(name_of(p)) for p in t.parts)), None)


def _tests(expressions: list[Expr]) -> Iterator[Slip]:
    function = expressions[0].function
    conditions = [(b.condition, b.is_loop or not b.leaves_by) for b in function.blocks if not b.is_else]
    conditions += [
        (value, True) for value in (*function.returns, *(write.value for write in function.writes))
    ]
    for condition, holds in conditions:
        if condition and condition in expressions and (test := admitting_its_bound(condition, holds)):
            yield Slip("inclusive test", (test.text,))


def _clamps(expressions: list[Expr]) -> Iterator[Slip]:
    calls = [expr for expr in expressions[0].statement.expressions if expr.kind == "call"]
    floors = [call for call in calls if call.name == "max" and any(part.text == "0" for part in call.parts)]
    ceilings = [call for call in calls if call.name == "min" and len(call.parts) == 2]
    for floor in (floor for floor in floors if floor in expressions):
        # `max(centre - radius, 0)` starts a range, whose other end has the ceiling.
        subtracted = (term.parts[-1] for term in floor.walk() if term.name == "-" and term.parts)
        starts_a_range = any(term.kind != "number" for term in subtracted)
        if not starts_a_range and not any(expr.name == "min" for expr in (*calls, *expressions)):
            yield Slip("half a clamp", (floor.text,))
        for ceiling in (call for call in ceilings if call.parts[0] is floor):
            if ceiling.parts[1].kind != "operation" and name_of(ceiling.parts[1]):
                yield Slip("clamp to the length", (ceiling.text,))


def _axes(expressions: list[Expr]) -> Iterator[Slip]:
    treated: dict[str, set[str]] = {
        e.text: set() for e in expressions if e.kind == "name" and is_axis(e.name)
    }
    operations = [e for e in expressions if e.kind == "operation" and e.name in _LIMITING and e.parts]
    for operation in operations:
        treated.get(operation.parts[0].uncast().text, set()).add(operation.name)
    bounds = {part.uncast().text for operation in operations for part in operation.parts[1:]}
    indices = {name: operators for name, operators in treated.items() if name not in bounds}
    if len({frozenset(operators) for operators in indices.values()}) > 1:
        yield Slip("uneven axes", (min(indices, key=lambda name: len(indices[name])),))
