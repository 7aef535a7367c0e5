"""The detail behind a verdict: lanes, registers, code, neighbouring buffers and a timeline."""

import re
import struct

from tracer.provenance import wording
from tracer.provenance.case import Case, Term
from tracer.provenance.finding import Extent, Instruction, LaneView, Moment, MomentKind
from tracer.provenance.narration import Narrator
from tracer.provenance.pointers import Pointer, classify
from tracer.provenance.rules.ledger import pointer_arguments
from tracer.provenance.terms import walk
from tracer.sass.expression import Argument, Load
from tracer.session.addresses import Buffer
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import WARP_SIZE
from tracer.session.history import aligned_words
from tracer.session.ledger import Allocation, Copy, Event, Free, GraphLaunch, Launch, Limit, Memset

_LISTED_BEFORE, _LISTED_AFTER = 12, 4
_NEIGHBOURS = 2
_MAX_MOMENTS = 40
_KINDS: dict[type[Event], MomentKind] = {
    Allocation: "allocation",
    Free: "free",
    Copy: "copy",
    Memset: "memset",
    Launch: "launch",
    GraphLaunch: "launch",
    Limit: "limit",
}


def traced_value(case: Case) -> Term | None:
    """The faulting address, or the condition that failed an assertion."""
    trace = case.trace
    root = trace and (trace.access.address if trace.access else trace.assertion and trace.assertion.condition)
    return Term(root, case.scope) if root and case.scope else None


def instruction_at(case: Case, pc: int) -> Instruction | None:
    function = case.evidence.code.function_at(pc)
    if function is None:
        return None
    faulting = case.site is not None and pc == case.site[0]
    return Instruction(
        pc - function.address, function.instructions[function.index_of(pc)], case.places.device(pc), faulting
    )


def listing(case: Case) -> tuple[Instruction, ...]:
    function = case.evidence.code.function_at(case.site[0]) if case.site else None
    if function is None or case.site is None:
        return ()
    pcs = (case.site[0] + INSTRUCTION_SIZE * step for step in range(-_LISTED_BEFORE, _LISTED_AFTER + 1))
    return tuple(
        filter(None, (instruction_at(case, pc) for pc in pcs if function.address <= pc < function.end))
    )


def registers(case: Case) -> dict[str, int]:
    """Of the guilty lane, or with none known, of the first that was running."""
    stop, found = case.evidence.stop, case.trace and (case.trace.access or case.trace.assertion)
    lanes = stop.warps[0].lanes if stop and stop.warps else []
    lane = next((lane for lane in lanes if (lane.index == found.lane if found else lane.active)), None)
    words = struct.iter_unpack("<I", lane.registers[: len(lane.registers) // 4 * 4]) if lane else ()
    return {f"R{index}": word for index, (word,) in enumerate(words)}


def registers_named(case: Case, pcs: tuple[int, ...]) -> dict[str, int]:
    """Those that the instructions mention, if they are the stopped kernel's."""
    function = case.scope.function if case.scope else None
    texts = (
        case.evidence.code.text_at(pc) or ""
        for pc in pcs
        if function and function.address <= pc < function.end
    )
    names = {
        f"R{int(number) + half}"
        for text in texts
        for number, pair in re.findall(r"\bR(\d+)(\.64)?", text)
        for half in range(1 + bool(pair))
    }
    return {name: value for name, value in registers(case).items() if name in names} if names else {}


def lanes(case: Case) -> tuple[LaneView, ...]:
    stop, trace = case.evidence.stop, case.trace
    if not stop or not stop.warps or not trace or not trace.guilty:
        return ()
    threads = {lane.index: lane.thread for lane in stop.warps[0].lanes}

    def view(index: int) -> LaneView:
        address, thread = trace.addresses.get(index), threads.get(index)
        if index in trace.guilty:
            return LaneView(index, "guilty", thread, address)
        if index in trace.addresses:
            return LaneView(index, "innocent", thread, address)
        return LaneView(index, "inactive" if thread else "exited", thread)

    return tuple(map(view, range(WARP_SIZE)))


def extents(case: Case, pointer: Pointer | None) -> tuple[Extent, ...]:
    if pointer is None or pointer.base is None or pointer.target.kind not in ("live", "freed", "outside"):
        return ()
    target = pointer.target
    others = [
        buffer
        for buffer in case.addresses.live
        if buffer.end <= target.start or buffer.start >= target.start + target.size
    ]
    address = target.start + (pointer.position or 0)
    near = {
        buffer.start: buffer
        for centre in (target.start, address)
        for buffer in sorted(others, key=lambda buffer: abs(buffer.start - centre))[:_NEIGHBOURS]
    }
    return (
        Extent(case.text(pointer.base), target.start, target.size, "base", target.kind == "freed"),
        *(
            Extent(case.buffer_name(buffer), buffer.start, buffer.size, "neighbour")
            for buffer in near.values()
        ),
    )


def timeline(case: Case) -> tuple[Moment, ...]:
    buffers, narrator = _involved(case), Narrator(case)
    faulting = case.scope
    while faulting and faulting.parent:
        faulting = faulting.parent
    moments = []
    for event in case.events:
        touched = tuple(name for name, buffer in buffers.items() if touches(event, buffer))
        is_fault = faulting is not None and event.number == faulting.moment
        if touched or is_fault or isinstance(event, Limit) or event is case.surfacing_call:
            moments.append((event, touched, is_fault))
    kept = moments[-_MAX_MOMENTS:]
    kept = [m for m in moments[:-_MAX_MOMENTS] if isinstance(m[0], Allocation | Free) or m[2]] + kept
    return tuple(
        Moment(
            event.number,
            "fault" if is_fault else _KINDS.get(type(event), "wait"),
            narrator.event(event),
            case.places.host(event),
            touched,
        )
        for event, touched, is_fault in kept
    )


def checks(case: Case) -> tuple[str, ...]:
    trace, stop = case.trace, case.evidence.stop
    lines = [f"{seen.by}: {seen.text}" for seen in stop.observations] if stop else []
    if trace and trace.method == "re-executed":
        lines.append(
            f"re-executed {wording.counted(trace.instructions, 'warp instruction')}; {trace.registers_matched:,} "
            f"register values matched the GPU's and {trace.registers_differing:,} did not"
        )
    elif trace and trace.method == "recomputed":
        lines.append("recomputed backwards from the registers that survived")
    return (*lines, *(trace.obstacles if trace else ()))


def _involved(case: Case) -> dict[str, Buffer]:
    if root := traced_value(case):
        scope = root.scope
        terms = [Term(n, scope) for n in walk(root.node) if isinstance(n, Argument | Load) and n.bits == 64]
        terms += pointer_arguments(scope.parent) if scope.parent else []
    else:
        terms = [term for suspect in case.suspects[-1:] for term in pointer_arguments(suspect)]
    targets = ((term, classify(case, term.node.value, case.addresses)) for term in terms[:16])
    return {case.text(term): target.buffer for term, target in targets if target.buffer}


def touches(event: Event, buffer: Buffer) -> bool:
    if event.number < buffer.allocation.number and buffer.allocation.kind != "symbol":
        return False
    match event:
        case Allocation():
            return event is buffer.allocation
        case Free():
            return event.address == buffer.start
        case Copy():
            return buffer.holds(event.destination) or buffer.holds(event.source)
        case Memset():
            return buffer.holds(event.destination)
        case Launch():
            return any(map(buffer.holds, aligned_words(event.arguments)))
    return False
