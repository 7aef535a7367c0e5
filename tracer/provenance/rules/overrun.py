"""The facts about an access that left its buffer, which the rules on sizes and on indices share."""

import math
import re
from itertools import combinations

from tracer.graph.limits import Limit, driving_axis, is_checked, limits
from tracer.graph.pointers import Pointer
from tracer.graph.reach import Reach
from tracer.graph.scope import Slot
from tracer.graph.terms import heaviest_path, linear_terms, nodes_of
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.leads import Lead
from tracer.report import quantities
from tracer.sass.expression import Builtin
from tracer.sass.results import Access

_MAX_FACTORS = 12


class Overrun:
    def __init__(self, case: Case, access: Access, pointer: Pointer, base: Term, position: int) -> None:
        self.case, self.access, self.pointer, self.base, self.position = case, access, pointer, base, position
        self.size, self.buffer = pointer.target.size, pointer.target.buffer
        self.name = case.text(base)
        self.path = heaviest_path(tuple((c, part.node) for c, part in pointer.parts))
        self.heaviest = next((part for _, part in pointer.parts if part.node in self.path[:1]), None)
        field = case.formulas(base.scope).field_of(base.node)
        self.declared_element = field.pointee_size if field else None
        self.element = self.declared_element or self._smallest_step()
        self.reach: Reach | None = None
        self.limits: list[Limit] = []
        if base.scope is case.scope:
            self.reach = case.reach_of(access, base.scope, pointer.target.start, self.size)
            self.limits = limits(access)

    @classmethod
    def of(cls, case: Case, access: Access, pointer: Pointer) -> "Overrun | None":
        position = pointer.position
        if pointer.target.kind not in ("live", "outside") or pointer.base is None or position is None:
            return None
        inside = 0 <= position <= pointer.target.size - access.size
        return None if inside else cls(case, access, pointer, pointer.base, position)

    @property
    def allocated_at(self) -> str:
        return f", allocated at {self.case.places.host(self.buffer.allocation)}" if self.buffer else ""

    def counts(self) -> dict[str, int]:
        """The launch's arguments that may be lengths, by name."""
        scope = self.base.scope
        slots = ((scope.slot(offset), value) for offset, value in scope.words(4).items())
        return {slot.name: value for slot, value in slots if value > 1 and _may_be_count(slot)}

    def spelled(self, count: int) -> str | None:
        """`count` as a product of up to four of the launch's integer arguments."""
        named = [(name, value) for name, value in self.counts().items() if count % value == 0][:_MAX_FACTORS]
        for group in (group for length in range(1, 5) for group in combinations(named, length)):
            if math.prod(value for _, value in group) == count:
                return "*".join(name for name, _ in group)
        return next((f"{name}*{name}" for name, value in named if value * value == count), None)

    def facts(self) -> list[str]:
        facts = []
        if self.reach:
            first = ""
            if self.reach.first_bad:
                block, thread = map(quantities.coordinates, self.reach.first_bad)
                first = f"; the first thread outside is {thread} of block {block}"
            span = f"bytes {self.reach.lowest:,} to {self.reach.end:,}"
            span = span if self.reach.is_whole else f"at least {span}"
            facts.append(f"over the whole launch this line spans {span}{first} (inferred)")
        early = self.case.trace.first_overrun if self.case.trace else None
        if early and early.visit is not None and self.access.visit is not None:
            facts.append(
                f"it left the buffer on visit {early.visit + 1:,}, "
                f"and faulted only on visit {self.access.visit + 1:,}"
            )
        return facts

    def unchecked_index(self) -> str | None:
        """The name of the thread's index that drives the address over the end, if nothing compares it."""
        axis = driving_axis(self.access)
        if not isinstance(axis, str) or self.position < 0 or is_checked(self.access, axis):
            return None
        if self.base.scope is not self.case.scope:
            return None
        formulas = self.case.formulas(self.base.scope)
        named = (n for n in formulas.parts(self.access.address) if formulas.variable_name(n))
        name = next((formulas.text(n) for n in named if axis in {b.name for b in nodes_of(n, Builtin)}), None)
        # Re-execution keeps only the last few comparisons, so the source has the last word.
        guards = self.case.sources.guards(self.case.frames)
        checked = any(name in guard.names for guard in guards) if name and "." not in name else bool(guards)
        return None if checked else name or axis

    def size_leads(self) -> list[Lead]:
        return leads.for_size(self.case, self.buffer, self.name) if self.buffer else []

    def allocation_lead(self) -> list[Lead]:
        return [lead for lead in self.size_leads() if not lead.from_source][:1]

    def bound_leads(self) -> list[Lead]:
        bounds = (Term(limit.bound, self.base.scope) for limit in self.limits[:1])
        return [lead for bound in bounds for lead in leads.for_value_argument(self.case, bound)[:2]]

    def index_leads(self) -> list[Lead]:
        heaviest = self.heaviest
        if heaviest and self.case.scope and heaviest.scope is not self.case.scope:
            executed = leads.for_computation(self.case, [heaviest])
            site = self.case.scope.site
            steps = [s for operand in site.arguments for s in operand.flow() if s.computes] if site else []
            mentions = [step for step in steps if re.search(rf"\b{re.escape(self.name)}\b", step.value)]
            return leads.from_steps(mentions[:1], "computed", heaviest.node) + executed
        return leads.for_index(self.case, self.case.frames, self.path, self.name)

    def _smallest_step(self) -> int:
        """It stands in for the element's size, but a vector access takes several elements at a time."""
        steps = [abs(c * inner) for c, part in self.pointer.parts for inner, _ in linear_terms(part.node)]
        size = self.access.size
        return max(min(steps, default=size), size if self.position % size == 0 else 1)


def _may_be_count(slot: Slot) -> bool:
    return slot.field is None or not (slot.field.is_pointer or slot.field.is_float)
