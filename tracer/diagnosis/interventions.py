"""Repairs one value, and evaluates the address and its guards again."""

from collections.abc import Mapping

from tracer.diagnosis.requirements import Requirement
from tracer.graph.limits import conditions
from tracer.graph.model import Provenance
from tracer.graph.pointers import passed_by_parent
from tracer.graph.reach import OPERATORS
from tracer.graph.scope import Term
from tracer.graph.terms import signed
from tracer.sass.expression import Expression, Load, Operation, Sum, Turn

_MAX_DEPTH = 60


class Interventions:
    def __init__(self, requirement: Requirement, provenance: Provenance) -> None:
        self._access, self._room = requirement.access, requirement.room
        self._sources: dict[Expression, Expression] = {}  # of values that came through memory or a launch
        for value in provenance.graph:
            if not isinstance(term := value.subject, Term):
                continue
            writing, passed = provenance.writings.get(value), passed_by_parent(term)
            if writing and writing.store and writing.store.stored:
                self._sources[term.node] = writing.store.stored
            elif passed:
                self._sources[term.node] = passed.node

    def repairs(self, changes: Mapping[Expression, int]) -> bool | None:
        """Whether the access then lies in its room, or no longer runs. None if that cannot be computed."""
        if self._access is None or self._room is None:
            return None
        known: dict[Expression, int | None] = dict(changes)
        for guard in conditions(self._access):
            outcome = self._evaluate(guard, known, 0)
            if outcome is not None and guard.value is not None and bool(outcome) != bool(guard.value):
                return True
        address = self._evaluate(self._access.address, known, 0)
        return None if address is None else self._room.holds(signed(address, self._access.address.bits))

    def shift(self, node: Expression, number: int) -> int | None:
        """How many bytes the address moves when the node has that value."""
        if self._access is None or self._access.address.value is None:
            return None
        address = self._evaluate(self._access.address, {node: number}, 0)
        return None if address is None else address - self._access.address.value

    def _evaluate(self, node: Expression, known: dict[Expression, int | None], depth: int) -> int | None:
        if node not in known:
            known[node] = self._compute(node, known, depth + 1) if depth < _MAX_DEPTH else node.value
        return known[node]

    def _compute(self, node: Expression, known: dict[Expression, int | None], depth: int) -> int | None:
        if source := self._sources.get(node):
            number = self._evaluate(source, known, depth)
            return node.value if number == source.value else number
        operands = () if isinstance(node, Load | Turn) else node.operands
        inputs = [self._evaluate(operand, known, depth) for operand in operands]
        changed = [(new, old.value) for new, old in zip(inputs, operands, strict=True)]
        if all(new == old for new, old in changed):
            return node.value
        numbers = [number for number in inputs if number is not None and abs(number) < 1 << 63]
        if len(numbers) < len(inputs) or node.value is None:
            return None
        if isinstance(node, Sum):
            total = node.constant + sum(c * n for (c, _), n in zip(node.terms, numbers, strict=True))
            return signed(total)
        if isinstance(node, Operation) and node.operator == "select" and changed[0][0] == changed[0][1]:
            return numbers[-1]
        if isinstance(node, Operation) and node.operator in OPERATORS and not node.float_inputs:
            if node.operator in ("<<", ">>") and not 0 <= numbers[-1] < node.bits:
                return None
            return int(OPERATORS[node.operator](*numbers))
        return None
