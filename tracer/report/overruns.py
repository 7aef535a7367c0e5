"""Summaries of an access that left its buffer, its shared memory or its frame."""

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.reads import first_writing
from tracer.diagnosis.requirements import Requirement, Room
from tracer.graph.scope import Term
from tracer.graph.terms import read_by
from tracer.graph.writers import is_poison
from tracer.graph.writing import Writing
from tracer.report import quantities
from tracer.report.clues import stray_place
from tracer.report.phrases import Phrases
from tracer.report.summary import Summary
from tracer.sass.expression import Argument, Expression, Operation
from tracer.source import ArrayDeclaration


def too_small(phrases: Phrases, requirement: Requirement, room: Room) -> Summary:
    if room.needed is None or room.position is None or room.position < 0 or not requirement.base:
        return out_of_range(phrases, requirement, room)
    holder = f"`{phrases.text(requirement.base)}`"
    holder = (
        f"the allocation that {holder} points into" if _is_a_piece(phrases, requirement, room) else holder
    )
    return Summary(
        f"{holder} has {quantities.exact_amount(room.size)}{_allocated_at(phrases, requirement)}, and the "
        "index needs "
        f"{_at_least(room)}{quantities.exact_amount(room.needed)}",
        _spans(phrases, room),
    )


def out_of_range(phrases: Phrases, requirement: Requirement, room: Room) -> Summary:
    base, position, size = requirement.base, room.position, quantities.exact_amount(room.size)
    if base is None:
        return _slack_write(phrases)
    name = f"`{phrases.text(base)}`"
    if position is None:
        return Summary(
            f"{name} points into a live buffer of {size}, so the index left it; "
            "its value could not be recovered"
        )
    past = position - room.size
    distance = f"{quantities.amount(past)} past the end" if past > 0 else "just past the end"
    if position < 0:
        distance = f"{quantities.amount(-position)} before the buffer"
    where = f"byte {position:,} of {name}"
    if _is_a_piece(phrases, requirement, room):
        where = f"byte {position:,} of the allocation that {name} points into"
    elif room.is_element_declared:
        where = f"element {position // room.element:,} of {name}"
        size = f"{quantities.counted(room.size // room.element, 'element')} in {size}"
    return Summary(
        f"{where} is {distance}; it has {size}{_allocated_at(phrases, requirement)}", _spans(phrases, room)
    )


def stray_read(phrases: Phrases, read: Anomaly, term: Term) -> Summary:
    place = stray_place(read, phrases.text(term))
    return Summary(f"{place}, and the faulting index was made from what lay there")


def overflow(phrases: Phrases, requirement: Requirement, wrap: Anomaly, term: Term) -> Summary:
    (exact, used), pointer = wrap.numbers, requirement.pointer
    if isinstance(term.node, Argument):
        text = f"`{phrases.text(term)}` should be {exact:,}, which wrapped to {used:,} on the host"
    else:
        sign = "unsigned " if used > 0 and (exact < 0 or used >> 31) else ""
        spelled = phrases.formulas(term.scope).definition(term.node)
        text = f"`{spelled}` is {exact:,}, which wraps to {used:,} in {sign}{term.node.bits}-bit arithmetic"
    evidence = ["without the wrap, the access would lie inside the buffer or not be made"] * (
        wrap.kind == "wrap" and exact >= 0
    )
    if term.scope is not phrases.stopped.scope:
        evidence.append(f"`{term.scope.name}` computed it (inferred)")
    if pointer and pointer.base and pointer.offset is not None:
        side = "before" if pointer.offset < 0 else "past"
        evidence.append(
            f"the access lands {quantities.amount(abs(pointer.offset))} {side} `{phrases.text(pointer.base)}`"
        )
    remedy = "do the arithmetic in 64 bits, from its first operand on"
    if exact < 0 < used:
        remedy = "compare before subtracting, or use a signed type: an unsigned difference is never negative"
    return Summary(text, evidence, remedy)


def bad_index(
    phrases: Phrases, requirement: Requirement, read: Anomaly, term: Term, writing: Writing | None
) -> Summary:
    number, *count = read.numbers
    text = f"an index loaded from `{phrases.text(term)}` is {quantities.number(number)}"
    if is_float := phrases.formulas(term.scope).is_float(term.node):
        real = quantities.real(number, term.node.bits)
        text = f"the index is made from `{phrases.text(term)}`, which is {real}"
    room, base = requirement.room, requirement.base
    if read.kind == "index past its row":
        text += ", which is past the end of its row"
    elif count and room and room.access and base and not _is_a_piece(phrases, requirement, room):
        unit = "element" if count[0] * room.access.size >= room.size else "row"
        text += f"; `{phrases.text(base)}` has room for {quantities.counted(count[0], unit)}"
    evidence = _compared_with_nan(phrases, writing)
    evidence += [] if is_float else _other_reading(term.node, count[0] if count else 0)
    if read.kind == "index past the end":
        evidence.append("if that value is meant to be valid, the buffer is too small")
    return Summary(text, evidence)


def unwritten(phrases: Phrases, term: Term, writing: Writing | None, role: str) -> Summary:
    node = term.node
    is_poisoned = is_poison(phrases.stopped.evidence, node.value, node.bits)
    if read_by(node) is not node:
        return Summary(f"the {role} comes from `{phrases.text(term)}`, a counter that no recorded call set")
    evidence = []
    if node.value is not None:
        held = "still holds the poison that tracer fills fresh memory with" if is_poisoned else "holds"
        evidence = [
            f"it {held}: {node.value % (1 << node.bits):#x}",
            *([] if is_poisoned else _other_reading(node, 0)),
        ]
    skipping = [f"`{k.scope.name}`" for k in (first_writing(writing).skipped if writing else ()) if k.scope]
    if kernels := list(dict.fromkeys(skipping)):
        verb = "store" if kernels[1:] else "stores"
        evidence.append(f"{quantities.listed(kernels)} {verb} to this buffer, but not to every element")
    if is_poisoned:
        evidence.append(
            "without tracer it holds whatever was there before, often zero, so the program may seem to work"
        )
    state = "was never written" if is_poisoned else "may never have been written"
    return Summary(f"the {role} loaded from `{phrases.text(term)}` {state}", evidence)


def in_shared_memory(phrases: Phrases, room: Room | None, is_too_small: bool) -> Summary:
    stopped = phrases.stopped
    array = next((a for a in stopped.records.sources.arrays_at(stopped.frames) if a.is_shared), None)
    evidence = [_capacity(array)] if array and not array.is_extern else []
    if room is None or room.position is None:
        return Summary("the access is at an unknown byte of the block's shared memory", evidence)
    dynamic = stopped.scope.launch.shared_bytes if stopped.scope and stopped.scope.launch else 0
    if is_too_small and room.needed and room.position >= 0 and (array.is_extern if array else dynamic):
        return Summary(
            f"the launch asked for {quantities.counted(dynamic, 'byte')} of dynamic shared memory, "
            "and this line needs "
            f"{_at_least(room)}{room.needed - room.size + dynamic:,}"
        )
    size = quantities.counted(room.size, "byte")
    return Summary(
        f"the access is at byte {room.position:,} of the block's shared memory, which has {size}", evidence
    )


def in_local_memory(phrases: Phrases, room: Room) -> Summary:
    stopped = phrases.stopped
    array = next((a for a in stopped.records.sources.arrays_at(stopped.frames) if not a.is_shared), None)
    at = "an unknown byte" if room.position is None else f"byte {room.position:,}"
    text = f"the access is at {at} of a frame of {quantities.counted(room.size, 'byte')} in local memory"
    return Summary(
        f"{_capacity(array)}, and {text}" if array else text, _earlier_visit(phrases, room, "frame")
    )


def _slack_write(phrases: Phrases) -> Summary:
    assert phrases.stopped.slack_write
    write, buffer = phrases.stopped.slack_write
    past = write.offset - buffer.size
    side = f"{quantities.counted(past, 'byte') if past else 'just'} past the end"
    if write.offset < 0:
        side = f"{quantities.counted(-write.offset, 'byte')} before the start"
    name = phrases.stopped.records.host_names.of_buffer(buffer)
    return Summary(
        f"something wrote {side} of `{name}`, which has {quantities.exact_amount(buffer.size)}",
        [f"the padding there no longer holds tracer's poison, but {write.data[:16].hex(' ')}"],
        "run again with --memcheck=sanitizer to stop at the store itself",
    )


def _is_a_piece(phrases: Phrases, requirement: Requirement, room: Room) -> bool:
    """Whether the allocation is an arena, so that its size is not that of the pointer's own array."""
    base, buffer = requirement.base, requirement.buffer
    if base is None or buffer is None or (requirement.pointer and requirement.pointer.target.is_pooled):
        return False
    inside = {term.node.value for term in base.scope.pointers() if buffer.holds(term.node.value or 0)}
    return bool((inside | {base.node.value}) - {room.start}) or phrases.stopped.records.places.is_pool_block(
        buffer.allocation
    )


def _at_least(room: Room) -> str:
    return "" if room.reach and room.reach.is_whole else "at least "


def _allocated_at(phrases: Phrases, requirement: Requirement) -> str:
    buffer = requirement.buffer
    if requirement.pointer and requirement.pointer.target.is_pooled:
        return " (inferred from the array that is there now)"
    return f", allocated at {phrases.stopped.records.places.host(buffer.allocation)}" if buffer else ""


def _spans(phrases: Phrases, room: Room) -> list[str]:
    facts = _earlier_visit(phrases, room, "buffer")
    if (reach := room.reach) is None:
        return facts
    span = f"{'' if reach.is_whole else 'at least '}bytes {reach.lowest:,} to {reach.end:,}"
    if reach.first_bad:
        block, thread = map(quantities.coordinates, reach.first_bad)
        span += f"; the first thread outside is {thread} of block {block}"
    return [f"over the whole launch this line spans {span} (inferred)", *facts]


def _earlier_visit(phrases: Phrases, room: Room, what: str) -> list[str]:
    early = phrases.stopped.trace.first_overrun if phrases.stopped.trace else None
    if not early or early.visit is None or not room.access or room.access.visit is None:
        return []
    return [
        f"it left the {what} on visit {early.visit + 1:,}, "
        f"and faulted only on visit {room.access.visit + 1:,}"
    ]


def _capacity(array: ArrayDeclaration) -> str:
    extent = (
        quantities.counted(array.extent, "element") if array.extent else f"`{array.extent_text}` elements"
    )
    return f"`{array.name}` has room for {extent}"


def _compared_with_nan(phrases: Phrases, writing: Writing | None) -> list[str]:
    """A search for a best value keeps its initial answer when every candidate is NaN."""
    stored = writing.store.stored if writing and writing.store else None
    if not isinstance(stored, Operation) or stored.operator != "select":
        return []
    test = stored.inputs[0]
    if not isinstance(test, Operation) or not test.float_inputs or not test.pcs:
        return []
    if all(quantities.real(operand.value, operand.bits) != "nan" for operand in test.inputs):
        return []
    return [
        "it was chosen by a comparison with NaN "
        f"at {phrases.stopped.records.places.device(test.pcs[0])} (inferred)"
    ]


def _other_reading(load: Expression, count: int) -> list[str]:
    """Bytes written as one type and read as another."""
    bits = (load.value or 0) % (1 << load.bits)
    low, high = bits & 0xFFFFFFFF, bits >> 32
    if high and max(low, high) < count and (low or high == 1):
        return [f"read as two 32-bit numbers it is {low} and {high}, both in range: the types may differ"]
    real = float(quantities.real(bits, load.bits)) if load.bits in (32, 64) else 0
    if 1e-3 <= abs(real) <= 1e6:
        return [f"read as a floating-point number it is {real:g}: the bytes may be of another type"]
    return []
