"""An access left its buffer. Too small a buffer and too large an index look alike, so clues decide."""

import math
import re
from itertools import combinations

from tracer.provenance import leads, wording
from tracer.provenance.case import Case, Term
from tracer.provenance.finding import Place
from tracer.provenance.leads import Lead
from tracer.provenance.pointers import Pointer
from tracer.provenance.reach import Reach, reach_of
from tracer.provenance.rules.judgement import Judgement
from tracer.provenance.scope import Slot
from tracer.provenance.terms import heaviest_path, linear_terms, nodes_of, walk
from tracer.sass.expression import Argument, Builtin, Expression, Operation, Turn
from tracer.sass.results import Access

_MAX_FACTORS = 12


def bytes_for_elements(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    """The buffer has as many bytes as it should have elements."""
    overrun = _Overrun.of(case, access, pointer)
    if overrun is None or overrun.position < 0 or overrun.element == 1 or not pointer.target.buffer:
        return None
    size, buffer = pointer.target.size, pointer.target.buffer
    site = case.sources.allocation(case.places.host_stack(buffer.allocation))
    if site and site.size and (site.size.mentions_sizeof or any(s.mentions_sizeof for s in site.size.flow())):
        return None
    count = overrun.spelled(size)
    needs_that_many = bool(
        overrun.reach and -overrun.element < overrun.reach.end - size * overrun.element <= 0
    )
    if not needs_that_many and (
        count is None
        or overrun.position >= size * overrun.element
        or overrun.spelled(size // overrun.element)
    ):
        return None
    verdict = overrun.too_small(
        f"its size in bytes equals the element count{f' `{count}`' if count else ''}, "
        f"and each element takes {overrun.element} bytes"
    )
    verdict.firm = True
    verdict.remedy = f"multiply the size by the element's size ({overrun.element} bytes)"
    return verdict


def out_of_range(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    overrun = _Overrun.of(case, access, pointer)
    if overrun is None:
        return None
    return (
        overrun.pitch_in_elements()
        or overrun.passed_outside()
        or overrun.sized_for_less()
        or overrun.bad_index()
    )


class _Overrun:
    def __init__(self, case: Case, access: Access, pointer: Pointer, base: Term, position: int) -> None:
        self.case, self.access, self.pointer, self.base, self.position = case, access, pointer, base, position
        self.size = pointer.target.size
        self.name = case.text(base)
        field = case.formulas(base.scope).field_of(base.node)
        strides = [abs(c * inner) for c, part in pointer.parts for inner, _ in linear_terms(part.node)]
        self.element = (
            field.pointee_size
            if field and field.pointee_size
            else max(min(strides, default=access.size), access.size if position % access.size == 0 else 1)
        )
        self.path = heaviest_path(tuple((c, part.node) for c, part in pointer.parts))
        self.heaviest = next((part for _, part in pointer.parts if part.node in self.path[:1]), None)
        self.reach: Reach | None = None
        if base.scope is case.scope:
            self.reach = reach_of(access, base.scope, pointer.target.start, self.size)

    @classmethod
    def of(cls, case: Case, access: Access, pointer: Pointer) -> "_Overrun | None":
        position = pointer.position
        if pointer.target.kind not in ("live", "outside") or pointer.base is None or position is None:
            return None
        inside = 0 <= position <= pointer.target.size - access.size
        return None if inside else cls(case, access, pointer, pointer.base, position)

    def spelled(self, count: int) -> str | None:
        """`count` as a product of up to three of the launch's integer arguments."""
        scope = self.base.scope
        factors = {
            scope.slot(offset).name: value
            for offset, value in scope.words(4).items()
            if 1 < value <= count and count % value == 0 and _may_be_count(scope.slot(offset))
        }
        named = list(factors.items())[:_MAX_FACTORS]
        for group in (group for length in (1, 2, 3) for group in combinations(named, length)):
            if math.prod(value for _, value in group) == count:
                return "*".join(name for name, _ in group)
        return next((f"{name}*{name}" for name, value in named if value * value == count), None)

    def too_small(self, clue: str) -> Judgement:
        needed = self.reach.end if self.reach else self.position + self.access.size
        return Judgement(
            cause="allocation-too-small",
            adjective="out-of-bounds",
            summary=f"`{self.name}` has {wording.exact_amount(self.size)}{self._allocated_at()}, "
            "and the index "
            f"needs {'' if self.reach else 'at least '}{wording.exact_amount(needed)}",
            evidence=[clue, *self._facts()],
            leads=self._size_leads()[:2]
            + self._index_leads()[:1]
            + self._bound_leads()
            + self._size_leads()[2:],
            remedy=f"size `{self.name}` from the same values that the kernel is given",
        )

    def sized_for_less(self) -> Judgement | None:
        """The kernel keeps to its own bounds and tiles a range exactly, and the buffer ignores them."""
        reach, elements = self.reach, self.size // self.element
        if self.position < 0 or reach is None or reach.lowest < 0 or not self.pointer.target.buffer:
            return None
        if self._inclusive_guard() or reach.end % self.element:
            return None
        needed = self.spelled(reach.end // self.element)
        ratio = reach.end // self.size if self.size and reach.end % self.size == 0 else 0
        if needed and ratio in (2, 4, 8) and ratio <= self.element and not self.spelled(elements):
            return self.too_small(
                f"it holds `{needed}` elements of {self.element // ratio} bytes, "
                f"and the kernel's take {self.element}"
            )
        if needed:
            had = self.spelled(elements)
            room = f"`{had}`" if had else f"{elements:,}"
            return self.too_small(
                f"the kernel covers exactly `{needed}` elements, and there is room for {room}"
            )
        bounded = self._bounds() and not self._unbounded_axes()
        if bounded and reach.end > 2 * self.size and not self._size_follows_arguments():
            return self.too_small(
                "the kernel keeps to its own bounds checks, and the size follows from none of its arguments"
            )
        return None

    def pitch_in_elements(self) -> Judgement | None:
        buffer = self.pointer.target.buffer
        pitch = buffer.allocation.pitch if buffer else 0
        scaled = [
            (abs(c * inner), Term(node, part.scope))
            for c, part in self.pointer.parts
            for inner, term in linear_terms(part.node)
            for node in nodes_of(term, Argument)
            if pitch and node.value == pitch and abs(c * inner) % self.element == 0 and self.element > 1
        ]
        if not scaled:
            return None
        verdict = self.bad_index()
        verdict.firm = True
        verdict.evidence.insert(
            0,
            f"`{self.case.text(scaled[0][1])}` is the pitch, in bytes, but it steps a pointer to "
            f"{self.element}-byte elements, so rows lie {self.element} times too far apart",
        )
        verdict.leads = self._index_leads() + verdict.leads
        verdict.remedy = "step a `char*` by the pitch, then cast the row to the element's type"
        return verdict

    def passed_outside(self) -> Judgement | None:
        """The host had already moved the pointer, by more than the kernel's own offset."""
        moved = self.position - (self.pointer.offset or 0)
        if not isinstance(self.base.node, Argument) or not moved:
            return None
        if self.pointer.target.kind != "outside" and (self.pointer.offset or 0) >= self.size:
            return None
        verdict = self.bad_index()
        verdict.evidence.insert(
            0, f"`{self.name}` was already at byte {moved:,} of its buffer when it was passed"
        )
        computed = [step for step in leads.argument_steps(self.base) if step.computes]
        launch = leads.at_launch(self.base.scope, f"passed `{self.name}` at byte {moved:,} of its buffer")
        host = leads.from_steps(computed, "moved", self.base.node)[:1] + launch
        verdict.leads = (host + verdict.leads) if self.position >= 0 or moved < 0 else (verdict.leads + host)
        return verdict

    def bad_index(self) -> Judgement:
        index, sized, bounds = self._index_leads(), self._size_leads(), self._bound_leads()
        fault = leads.at_fault(self.case, "indexed the buffer")
        evidence, remedy = self._facts(), "check the index against the buffer's length"
        ranked = index[:1] + fault + sized[:1] + bounds + index[1:] + sized[1:]
        firm = self.position < 0
        if guard := self._inclusive_guard():
            evidence.insert(0, f"the check `{guard[1]}` lets through the index one past the end")
            ranked, remedy = [guard[0], *ranked], "make the comparison strict"
        elif self.heaviest and self.heaviest.scope is not self.case.scope:
            evidence.insert(
                0, f"the pointer was computed in the parent kernel `{self.heaviest.scope.name}` (inferred)"
            )
            remedy = "check the offset that the parent adds before it launches the child"
        elif offset := self._offset_argument():
            evidence.insert(
                0, f"`{self.case.text(offset)}` = {offset.node.value:,} alone takes it out of the buffer"
            )
            passed = leads.for_value_argument(self.case, offset)
            ranked = passed[:1] + index[:1] + fault + passed[1:] + ranked
            remedy = f"check the value passed for `{self.case.text(offset)}`, and its unit"
        elif axes := self._unbounded_axes():
            evidence.insert(0, f"nothing compares the index from {wording.listed(axes)} with a length")
            numbering = leads.for_thread_index(self.case, self.case.frames)[:1]
            launch = leads.at_launch(self.base.scope, "chose the grid")
            ranked = index[:1] + fault + numbering + launch + ranked
            remedy = (
                "return early from the threads whose index is past the end: "
                "a grid is rounded up to whole blocks"
            )
        elif bounds and not index and self._overshoots_by_rows():
            ranked = bounds[:1] + fault + sized[:1] + ranked
            remedy = (
                "check that the dimensions passed are those that the buffer was allocated for, "
                "in the same order"
            )
        if self.position >= 0 and not firm:
            evidence.append("if the index is right, the buffer is too small")
        if not any(frame.line for frame in self.case.frames):
            ranked = leads.at_launch(self.base.scope, "gave the kernel its sizes") + sized + ranked
        return Judgement(
            cause="index-out-of-range",
            adjective="out-of-bounds",
            firm=firm,
            summary=f"element {self.position // self.element:,} of `{self.name}` is "
            f"{self._distance()}; it has "
            f"{wording.counted(self.size // self.element, 'element')} in {wording.exact_amount(self.size)}"
            f"{self._allocated_at()}",
            evidence=evidence,
            leads=ranked,
            remedy=remedy,
        )

    def _distance(self) -> str:
        if self.position < 0:
            return f"{wording.amount(-self.position)} before the buffer"
        past = self.position - self.size
        return f"{wording.amount(past)} past the end" if past > 0 else "just past the end"

    def _allocated_at(self) -> str:
        buffer = self.pointer.target.buffer
        return f", allocated at {self.case.places.host(buffer.allocation)}" if buffer else ""

    def _facts(self) -> list[str]:
        facts = []
        if self.reach:
            first = ""
            if self.reach.first_bad:
                block, thread = map(wording.coordinates, self.reach.first_bad)
                first = f"; the first thread outside is {thread} of block {block}"
            facts.append(
                f"over the whole launch this line spans bytes {self.reach.lowest:,} to "
                f"{self.reach.end:,}{first} (inferred)"
            )
        early = self.case.trace.first_overrun if self.case.trace else None
        if early and early.visit is not None and self.access.visit is not None:
            facts.append(
                f"it left the buffer on visit {early.visit + 1:,}, "
                f"and faulted only on visit {self.access.visit + 1:,}"
            )
        return facts

    def _size_leads(self) -> list[Lead]:
        buffer = self.pointer.target.buffer
        return leads.for_size(self.case, buffer, self.name) if buffer else []

    def _index_leads(self) -> list[Lead]:
        heaviest = self.heaviest
        if heaviest and self.case.scope and heaviest.scope is not self.case.scope:
            executed = leads.for_computation(self.case, [heaviest])
            site = self.case.scope.site
            steps = [s for operand in site.arguments for s in operand.flow() if s.computes] if site else []
            mentions = [step for step in steps if re.search(rf"\b{re.escape(self.name)}\b", step.value)]
            return leads.from_steps(mentions[:1], "computed", heaviest.node) + executed
        return leads.for_index(self.case, self.case.frames, self.path)

    def _offset_argument(self) -> Term | None:
        """The argument that puts even the launch's first access outside."""
        leaf = self.path[-1] if self.path else None
        if not isinstance(leaf, Argument) or not self.heaviest or not self.reach or leaf.value is None:
            return None
        outside = self.reach.lowest >= self.size or self.reach.end <= 0
        return Term(leaf, self.heaviest.scope) if outside else None

    def _conditions(self) -> list[Expression]:
        loops = (turn.condition for turn in nodes_of(self.access.address, Turn))
        return [*filter(None, loops), *self.access.guards]

    def _bounds(self) -> list[Term]:
        """The arguments that limit the index's largest term."""
        leaf = _identity(self.path[-1]) if self.path else None
        return [
            Term(argument, self.case.scope)
            for condition in self._conditions()
            if self.case.scope and any(_identity(node) == leaf for node in walk(condition, into_loads=False))
            for argument in nodes_of(condition, Argument)
        ]

    def _bound_leads(self) -> list[Lead]:
        return [
            lead for bound in self._bounds()[:1] for lead in leads.for_value_argument(self.case, bound)[:2]
        ]

    def _unbounded_axes(self) -> list[str]:
        """The thread indices that step over the end by less than the grid's own rounding, unchecked."""
        checked = {n.name for condition in self._conditions() for n in nodes_of(condition, Builtin)}
        used = {n.name for n in nodes_of(self.access.address, Builtin)}
        unchecked = [
            f"`blockIdx.{a}`" for a in "xyz" if {f"blockIdx.{a}", f"threadIdx.{a}"} <= used - checked
        ]
        return unchecked if self.position >= 0 and not self.case.sources.guards(self.case.frames) else []

    def _inclusive_guard(self) -> tuple[Lead, str] | None:
        """A `<=` where the index is its bound, and the access is less than one of its steps too far."""
        if not 0 <= self.position - self.size < max(self.size // 2, self.element):
            return None
        for guard in self.case.sources.guards(self.case.frames):
            admits_equal = re.search(r"<=" if guard.holds else r"(?<![->])>(?![=>])", guard.text)
            if admits_equal and any(_at_its_bound(condition) for condition in self._conditions()):
                place = Place(guard.file, guard.line)
                return Lead(place, "admits the index one past the end", from_source=True), guard.text
        return None

    def _overshoots_by_rows(self) -> bool:
        """Further than a constant in the subscript could take it."""
        end = self.reach.end if self.reach else self.position
        return end - self.size > 4 * self.element

    def _size_follows_arguments(self) -> bool:
        elements = self.size // self.element
        return any(self.spelled(count) for count in (elements, elements - 1, self.size) if count > 1)


def _identity(leaf: Expression) -> object:
    """Two nodes may stand for one built-in or one loop."""
    if isinstance(leaf, Builtin):
        return leaf.name[-1]
    return Turn if isinstance(leaf, Turn) else leaf


def _at_its_bound(condition: Expression) -> bool:
    comparisons = (node for node in nodes_of(condition, Operation) if node.operator in ("<", "<=", ">", ">="))
    sides = [[operand.value for operand in node.inputs] for node in comparisons]
    return any(left is not None and right is not None and abs(left - right) <= 1 for left, right in sides)


def _may_be_count(slot: Slot) -> bool:
    return slot.field is None or not (slot.field.is_pointer or slot.field.is_float)
