"""Gives one host line another value, and works out the size and the launch that would follow."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

from tracer.diagnosis.interventions import Interventions
from tracer.diagnosis.requirements import Requirement
from tracer.graph.limits import Limit, conditions, limits
from tracer.graph.model import Provenance
from tracer.graph.scope import Scope
from tracer.graph.terms import nodes_of
from tracer.sass.expression import Argument, Builtin
from tracer.source.quantities import Number, Quantity


@dataclass(frozen=True)
class Trial:
    size: int  # of the room
    changes: dict[Argument, int]  # to the arguments that the access depends on
    repairs: bool  # the whole launch, as far as can be told
    is_just_right: bool  # and leaves no room to spare


class HostTrials:
    def __init__(
        self,
        requirement: Requirement,
        provenance: Provenance,
        scope: Scope | None,
        interventions: Interventions,
    ) -> None:
        self._room, self._access, self._interventions = requirement.room, requirement.access, interventions
        self._solution = provenance.solution
        launch, buffer = scope.launch if scope else None, requirement.buffer
        given = {
            part: q for (event, part), q in provenance.received.items() if launch and event == launch.number
        }
        made = provenance.received.get((buffer.allocation.number, "size")) if buffer else None
        self._size = given.get("shared") if requirement.need == "shared bounds" else made
        self._is_pitched = bool(buffer and buffer.allocation.pitch)
        roots = [self._access.address, *conditions(self._access)] if self._access else []
        self._arguments = {
            node: given[node.offset]
            for root in roots
            for node in nodes_of(root, Argument)
            if node.offset in given
        }
        builtins = {node.name: node for root in roots[:1] for node in nodes_of(root, Builtin)}
        self._blocks = {
            given[f"grid.{axis}"]: builtins[f"blockIdx.{axis}"].value or 0
            for axis in "xyz"
            if f"grid.{axis}" in given
            and f"blockIdx.{axis}" in builtins
            and f"gridDim.{axis}" not in builtins
        }
        self._sizing = _ancestors(filter(None, [self._size]))
        self._working = _ancestors([*self._arguments.values(), *self._blocks])

    @cached_property
    def runs(self) -> dict[Hashable, list[Quantity]]:
        """Of the steps that the size or the launch follow from, by identity."""
        found: dict[Hashable, list[Quantity]] = defaultdict(list)
        for quantity in self._relevant:
            if quantity.step:
                found[quantity.step].append(quantity)
        return dict(found)

    def with_value(self, step: Hashable, number: int, may_wrap: bool = True) -> Trial | None:
        """None if what follows cannot be worked out."""
        room, old = self._room, self._solution.values
        new = self._following(dict.fromkeys(self.runs.get(step, ()), number), may_wrap)
        moved = {quantity: value for quantity, value in new.items() if isinstance(value, int)}
        if room is None or room.needed is None or (self._is_pitched and self._size in new):
            return None
        if any(q in new and q not in moved for q in (self._size, *self._arguments.values(), *self._blocks)):
            return None
        size = room.size + (moved[self._size] - int(old.get(self._size, 0)) if self._size in moved else 0)
        changes = {node: moved[q] for node, q in self._arguments.items() if q in moved}
        if any(moved.get(grid, block + 1) <= block for grid, block in self._blocks.items()):
            return Trial(size, changes, size >= room.size, False)
        if not changes:
            is_enough = size >= room.needed > room.size
            return Trial(size, changes, is_enough, is_enough and size - room.needed < room.element)
        # With more room and more work, this thread is safe but a later one is not.
        repairs = size == room.size and bool(self._interventions.repairs(dict(changes.items())))
        fills = (changes.get(limit.bound, 0) * abs(limit.stride) for limit in self._limits)
        return Trial(size, changes, repairs, repairs and size in fills)

    def _following(
        self, changed: dict[Quantity, Number | None], may_wrap: bool
    ) -> dict[Quantity, Number | None]:
        old = self._solution.values
        for quantity in self._relevant:
            if quantity not in changed and not changed.keys().isdisjoint(quantity.inputs):
                inputs = [changed.get(each, old.get(each)) for each in quantity.inputs]
                value = None if quantity in self._solution.doubted else quantity.computed(inputs, may_wrap)
                if value is None or value != old.get(quantity):
                    changed[quantity] = value
        return changed

    @cached_property
    def _relevant(self) -> list[Quantity]:
        return [q for q in self._solution.quantities if q in self._sizing or q in self._working]

    @cached_property
    def _limits(self) -> list[Limit]:
        return limits(self._access) if self._access else []


def _ancestors(quantities: Iterable[Quantity]) -> set[Quantity]:
    found, pending = set(), list(quantities)
    for quantity in pending:
        if quantity not in found:
            found.add(quantity)
            pending += quantity.inputs
    return found
