"""Operands in the wrong order."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, pairwise

from tracer.diagnosis.slips.names import likeness, name_of
from tracer.diagnosis.slips.slip import Slip
from tracer.source.model import Expr, Function
from tracer.source.program import Program

_CONFIGURATION = ["grid", "block", "shared_bytes"]
_VECTOR = re.compile(r"dim3|(make_)?(u?int|float|double|u?short)[234]")
_CLEARLY = 0.3  # more alike


class Orders:
    def __init__(self, program: Program) -> None:
        self._program = program

    def slips(self, expr: Expr) -> Iterator[Slip]:
        if expr.kind in ("call", "list") and len(expr.parts) > 1:
            yield from _crossed(expr.positional, self._parameter_names(expr))
        if expr.configuration and expr.function.unit.language == "cpp":
            yield from _crossed(list(expr.configuration), _CONFIGURATION)
        for kind, first, second in _pairs(expr):
            against, alike = self._counts[kind, second, first], self._counts[kind, first, second]
            if against > alike:
                yield Slip("unusual order", (first, second))
            elif against == alike and self._counts[f"{expr.name}()", second, first]:
                yield Slip("mixed order", (first, second))

    def _parameter_names(self, call: Expr) -> list[str]:
        """Of the function or the struct. Where there are several, of the one that the names fit best."""
        program, unit = self._program, call.function.unit
        if _VECTOR.fullmatch(call.name):
            return ["x", "y", "z"]
        records = [program.record(call.name, unit)] if call.name else []
        if call.kind == "list" and not call.name and unit.language == "cpp":
            records = [
                record
                for each in dict.fromkeys(f.unit for f in self._functions)
                for record in each.records.values()
            ]
        fitting = [[parameter.name for parameter in callee.parameters] for callee in program.callees(call)]
        fitting = fitting or [
            [f.name for f in r.fields] for r in records if r and len(r.fields) == len(call.parts)
        ]
        given = [name_of(part) for part in call.parts]
        return max(fitting, key=lambda names: sum(likeness(a, b) for a in given for b in names), default=[])

    @cached_property
    def _functions(self) -> list[Function]:
        return self._program.functions

    @cached_property
    def _counts(self) -> Counter[tuple[str, str, str]]:
        statements = (statement for function in self._functions for statement in function.statements)
        pairs = [(expr.name, pair) for s in statements for expr in s.expressions for pair in _pairs(expr)]
        in_calls = ((f"{name}()", first, second) for name, (_, first, second) in pairs if name)
        return Counter(pair for _, pair in pairs) + Counter(in_calls)


def _crossed(arguments: list[Expr], parameters: list[str]) -> Iterator[Slip]:
    for (one, first), (other, second) in combinations(zip(arguments, parameters, strict=False), 2):
        a, b = name_of(one), name_of(other)
        straight = likeness(a, first), likeness(b, second)
        if (
            a
            and b
            and max(straight) < 1
            and likeness(a, second) + likeness(b, first) > sum(straight) + _CLEARLY
        ):
            yield Slip("crossed names", (one.text, first, other.text, second))


def _pairs(expr: Expr) -> Iterator[tuple[str, str, str]]:
    is_division = expr.kind == "operation" and expr.name in ("/", "//", "%")
    is_copy = "emcpy" in expr.name  # which goes both ways
    if is_division or (
        expr.kind in ("call", "list") and expr.name not in ("min", "max", "swap") and not is_copy
    ):
        for operands in (expr.positional, expr.configuration or ()):
            names = pairwise(map(name_of, operands))
            yield from (("/" if is_division else ",", a, b) for a, b in names if a and b and a != b)
