"""Clues that a buffer is too small for an index that is right."""

from tracer.graph.pointers import Pointer
from tracer.provenance import leads
from tracer.provenance.case import Case
from tracer.provenance.rules.judgement import Judgement
from tracer.provenance.rules.overrun import Overrun
from tracer.report import quantities
from tracer.sass.results import Access
from tracer.source import Operand


def wrong_size(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    """The clues that hold even when the index comes from memory."""
    overrun = Overrun.of(case, access, pointer)
    if overrun is None or overrun.position < 0 or not overrun.buffer:
        return None
    if overrun.buffer.allocation.pitch:
        return _width_in_elements(overrun, overrun.buffer.allocation.width)
    site = case.sources.allocation(case.places.host_stack(overrun.buffer.allocation))
    size = site.size if site else None
    return _wrapped(overrun, size) or _bytes_for_elements(overrun, size)


def sized_for_less(overrun: Overrun) -> Judgement | None:
    """The kernel keeps to its own bounds and tiles a range exactly, and the buffer ignores them."""
    reach, size, element = overrun.reach, overrun.size, overrun.element
    if overrun.position < 0 or reach is None or reach.lowest < 0 or not overrun.buffer:
        return None
    count = -(-reach.end // element)
    needed, had = overrun.spelled(count), overrun.spelled(size // element) if size % element == 0 else None
    if needed and not had and size % count == 0 and (size // count in (1, 2, 4, 8) or size % element):
        verdict = too_small(
            overrun, f"it holds `{needed}` elements of {size // count} bytes, and the kernel's take {element}"
        )
        verdict.remedy = "give `sizeof` the type that the kernel reads, and not a pointer or a narrower type"
        return verdict
    if needed:
        room = f"`{had}`" if had else f"{size // element:,}"
        return too_small(
            overrun, f"the kernel covers exactly `{needed}` elements, and there is room for {room}"
        )
    follows = any(overrun.spelled(n) for n in (size // element, size // element - 1, size) if n > 1)
    if overrun.limits and not overrun.unchecked_index() and reach.end > 2 * size and not follows:
        clue = "the kernel keeps to its own bounds checks, and the size follows from none of its arguments"
        return too_small(overrun, clue)
    return None


def too_small(overrun: Overrun, clue: str) -> Judgement:
    reach, sized = overrun.reach, overrun.size_leads()
    needed = reach.end if reach else overrun.position + overrun.access.size
    return Judgement(
        cause="allocation-too-small",
        adjective="out-of-bounds",
        summary=f"`{overrun.name}` has {quantities.exact_amount(overrun.size)}{overrun.allocated_at}, "
        "and the index "
        f"needs {'' if reach and reach.is_whole else 'at least '}{quantities.exact_amount(needed)}",
        evidence=[clue, *overrun.facts()],
        leads=sized[:2] + (overrun.bound_leads()[:1] or overrun.index_leads()[:1]) + sized[2:],
        remedy=f"size `{overrun.name}` from the same values that the kernel is given",
    )


def _wrapped(overrun: Overrun, size: Operand | None) -> Judgement | None:
    """The size that the source spells, or that the kernel needs, is the real one plus a multiple of 2^32."""
    spelled = size.exact(overrun.base.scope.passed_numbers()) if size else None
    reach = overrun.reach
    tiled = (
        reach.end
        if reach and reach.lowest < overrun.size and overrun.spelled(reach.end // overrun.element)
        else None
    )
    for meant in (spelled, tiled):
        if meant and meant > overrun.position and (meant - overrun.size) % (1 << 32) == 0:
            verdict = too_small(overrun, f"{meant:,} bytes wrap to {overrun.size:,} in 32-bit arithmetic")
            steps = [step for step in size.flow() if step.computes] if size else []
            allocation = overrun.buffer.allocation if overrun.buffer else None
            verdict.leads = leads.from_steps(steps[:1], "sized", allocation) + verdict.leads
            verdict.firm = True
            verdict.remedy = "keep the size in `size_t` all the way, from its first factor to the allocation"
            return verdict
    return None


def _width_in_elements(overrun: Overrun, width: int) -> Judgement | None:
    element = overrun.element
    if element == 1 or not any(
        limit.stride == element and limit.bound.value == width for limit in overrun.limits
    ):
        return None
    verdict = too_small(
        overrun, f"its rows were asked for as {width:,} bytes wide, and hold that many elements"
    )
    verdict.firm = True
    verdict.remedy = f"give the width in bytes: multiply it by the element's size ({element} bytes)"
    return verdict


def _bytes_for_elements(overrun: Overrun, size: Operand | None) -> Judgement | None:
    """The buffer has as many bytes as it should have elements."""
    element, had, reach = overrun.element, overrun.size, overrun.reach
    if element == 1 or (size and (size.mentions_sizeof or any(s.mentions_sizeof for s in size.flow()))):
        return None
    count = overrun.spelled(had)
    needs_that_many = bool(reach and -element < reach.end - had * element <= 0)
    fits_the_count = count and overrun.position < had * element and not overrun.spelled(had // element)
    if not needs_that_many and not fits_the_count:
        return None
    named = f" `{count}`" if count else ""
    verdict = too_small(
        overrun, f"its size in bytes equals the element count{named}, and each element takes {element} bytes"
    )
    verdict.firm = True
    verdict.remedy = f"multiply the size by the element's size ({element} bytes)"
    return verdict
