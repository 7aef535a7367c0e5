"""An index left its buffer. Too small a buffer leaves the same evidence, so clues rank the lines."""

import re

from tracer.graph.limits import conditions, inequalities
from tracer.graph.places import users_frames
from tracer.graph.pointers import Pointer
from tracer.graph.terms import factors, linear_terms, nodes_of
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.leads import Lead
from tracer.provenance.rules.judgement import Judgement
from tracer.provenance.rules.overrun import Overrun
from tracer.provenance.rules.sizes import sized_for_less
from tracer.report import quantities
from tracer.report.finding import Place
from tracer.sass.expression import Argument, Expression
from tracer.sass.results import Access


def out_of_range(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    overrun = Overrun.of(case, access, pointer)
    if overrun is None:
        return None
    clues = (
        _pitch_in_elements,
        _passed_outside,
        _inclusive_check,
        _swapped_dimensions,
        sized_for_less,
        _computed_by_parent,
        _offset_argument,
        _unchecked_thread,
    )
    return next(filter(None, (clue(overrun) for clue in clues)), None) or _bad_index(overrun)


def _bad_index(
    overrun: Overrun,
    clue: str | None = None,
    first: list[Lead] | None = None,
    remedy: str = "check the index against the buffer's length",
    firm: bool = False,
) -> Judgement:
    case, position, size, element = overrun.case, overrun.position, overrun.size, overrun.element
    index, bounds, allocation = overrun.index_leads(), overrun.bound_leads(), overrun.allocation_lead()
    fault = leads.at_fault(case, "indexed the buffer")
    # Further than a constant in the subscript could take it, the dimensions are the likelier mistake.
    far = (overrun.reach.end if overrun.reach else position) - size > 4 * element
    ranked = index[:1] + fault + allocation if index or not far else bounds[:1] + fault + allocation
    if far and overrun.spelled(size // element):  # the size agrees with the launch
        ranked = index[:2] + ranked
    ranked += overrun.size_leads()[:2] + bounds + index[1:]
    if not users_frames(case.frames):
        ranked = (
            leads.at_launch(overrun.base.scope, "gave the kernel its sizes") + overrun.size_leads() + ranked
        )
    firm |= position < 0
    past = position - size
    distance = f"{quantities.amount(past)} past the end" if past > 0 else "just past the end"
    if position < 0:
        distance = f"{quantities.amount(-position)} before the buffer"
    where, room = f"byte {position:,}", quantities.exact_amount(size)
    if overrun.declared_element:
        where, room = (
            f"element {position // element:,}",
            f"{quantities.counted(size // element, 'element')} in {room}",
        )
    return Judgement(
        cause="index-out-of-range",
        adjective="out-of-bounds",
        firm=firm,
        summary=f"{where} of `{overrun.name}` is {distance}; it has {room}{overrun.allocated_at}",
        evidence=[
            *([clue] if clue else []),
            *overrun.facts(),
            *([] if firm else ["if the index is right, the buffer is too small"]),
        ],
        leads=(first or []) + ranked,
        remedy=remedy,
    )


def _pitch_in_elements(overrun: Overrun) -> Judgement | None:
    pitch, element = overrun.buffer.allocation.pitch if overrun.buffer else 0, overrun.element
    scaled = [
        Term(node, part.scope)
        for c, part in overrun.pointer.parts
        for inner, term in linear_terms(part.node)
        for node in nodes_of(term, Argument)
        if pitch and node.value == pitch and abs(c * inner) % element == 0 and element > 1
    ]
    if not scaled:
        return None
    return _bad_index(
        overrun,
        f"`{overrun.case.text(scaled[0])}` is the pitch, in bytes, but it steps a pointer to "
        f"{element}-byte elements, so rows lie {element} times too far apart",
        overrun.index_leads()[:2],
        "step a `char*` by the pitch, then cast the row to the element's type",
        firm=True,
    )


def _passed_outside(overrun: Overrun) -> Judgement | None:
    """The host had already moved the pointer, by more than the kernel's own offset."""
    base, name, offset = overrun.base, overrun.name, overrun.pointer.offset or 0
    moved = overrun.position - offset
    if not isinstance(base.node, Argument) or not moved:
        return None
    if overrun.pointer.target.kind != "outside" and offset >= overrun.size:
        return None
    computed = [step for step in leads.argument_steps(base) if step.computes]
    launch = leads.at_launch(base.scope, f"passed `{name}` at byte {moved:,} of its buffer")
    host = leads.from_steps(computed, "moved", base.node)[:1] + launch
    is_hosts_doing = overrun.position >= 0 or moved < 0
    clue = f"`{name}` was already at byte {moved:,} of its buffer when it was passed"
    verdict = _bad_index(overrun, clue, host if is_hosts_doing else None)
    verdict.leads += host
    return verdict


def _inclusive_check(overrun: Overrun) -> Judgement | None:
    """A `<=` where the index is its bound, and the access is less than one of its steps too far."""
    case = overrun.case
    if not 0 <= overrun.position - overrun.size < max(overrun.size // 2, overrun.element):
        return None
    if not any(map(_at_its_bound, conditions(overrun.access))):
        return None
    from_one = {
        step.name for step in case.sources.feeding(case.frames) if re.search(r"\+ *1$|^1\b", step.value)
    }
    for guard in case.sources.guards(case.frames):
        admits_equal = re.search(r"<=" if guard.holds else r"(?<![->])>(?![=>])", guard.text)
        if admits_equal and from_one.isdisjoint(guard.names):
            check = Lead(Place(guard.file, guard.line), "admits the index one past the end", from_source=True)
            return _bad_index(
                overrun,
                f"the check `{guard.text}` lets through the index one past the end",
                [check, *leads.at_fault(case, "indexed the buffer"), *overrun.allocation_lead()],
                "make the comparison strict",
            )
    return None


def _swapped_dimensions(overrun: Overrun) -> Judgement | None:
    """The buffer has as many rows as another argument says, and its size agrees with the launch otherwise."""
    case, scope = overrun.case, overrun.base.scope
    limit = next(iter(overrun.limits), None)
    if limit is None or limit.stride <= 0 or overrun.size % limit.stride or (limit.bound.value or 0) < 2:
        return None
    room, bound, length = overrun.size // limit.stride, Term(limit.bound, scope), limit.bound.value or 0
    other = next((name for name, value in overrun.counts().items() if value == room < length), None)
    buffers = (case.addresses.live_at(word) for word in scope.words(8).values())
    rows_are_that_long = limit.stride % (length * overrun.element) == 0
    if not other or not (rows_are_that_long or any(b and b.size == length * limit.stride for b in buffers)):
        return None
    name, fault = case.text(bound), leads.at_fault(case, "indexed the buffer")
    steps_by_bound = any(
        isinstance(node, Argument) and node.offset == limit.bound.offset
        for _, node in factors(overrun.access.address)
    )
    checked = leads.at_node(case, limit.condition, f"checks the index against `{name}`")
    steps = [step for step in leads.argument_steps(bound)[:1] if not step.literal]
    passed = leads.from_steps(steps, "set", limit.bound)
    launch = leads.at_launch(scope, f"passed `{name}` = {length:,}")
    indexed = overrun.index_leads()[:1] or fault
    return _bad_index(
        overrun,
        f"the index runs up to `{name}` = {length:,}, but there is room for {room:,}, which is `{other}`: "
        "the two may be swapped",
        indexed + passed + launch + checked if steps_by_bound else passed + launch + checked + indexed,
        "use the dimensions in the order that the buffer was allocated for",
    )


def _computed_by_parent(overrun: Overrun) -> Judgement | None:
    if not overrun.heaviest or overrun.heaviest.scope is overrun.case.scope:
        return None
    return _bad_index(
        overrun,
        f"the pointer was computed in the parent kernel `{overrun.heaviest.scope.name}` (inferred)",
        remedy="check the offset that the parent adds before it launches the child",
    )


def _offset_argument(overrun: Overrun) -> Judgement | None:
    """An argument puts even the launch's first access outside."""
    leaf, reach = overrun.path[-1] if overrun.path else None, overrun.reach
    if not isinstance(leaf, Argument) or not reach or (reach.lowest < overrun.size and reach.end > 0):
        return None
    case, term = overrun.case, Term(leaf, overrun.base.scope)
    passed, name = leads.for_value_argument(case, term), case.text(term)
    return _bad_index(
        overrun,
        f"`{name}` = {quantities.number(leaf.value)} alone takes it out of the buffer",
        passed[:2] + (overrun.index_leads()[:1] or leads.at_fault(case, "indexed the buffer")),
        f"check the value passed for `{name}`, and its unit",
    )


def _unchecked_thread(overrun: Overrun) -> Judgement | None:
    name, case = overrun.unchecked_index(), overrun.case
    if name is None:
        return None
    guards = [guard for guard in case.sources.guards(case.frames) if not guard.is_loop]
    partial = [Lead(Place(g.file, g.line), f"does not check `{name}`", from_source=True) for g in guards[:1]]
    return _bad_index(
        overrun,
        f"nothing compares `{name}` with a length",
        (partial or overrun.index_leads()[:1])
        + leads.at_fault(case, "indexed the buffer")
        + leads.for_thread_index(case, case.frames, name)[:1]
        + leads.at_launch(overrun.base.scope, "chose the grid"),
        "return early from the threads whose index is past the end: a grid is rounded up to whole blocks",
    )


def _at_its_bound(condition: Expression) -> bool:
    sides = [[operand.value for operand in node.inputs] for node in inequalities(condition)]
    return any(left is not None and right is not None and abs(left - right) <= 1 for left, right in sides)
