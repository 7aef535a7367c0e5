"""The detail behind a verdict: lanes, registers, code and neighbouring buffers."""

import heapq
import re
import struct

from tracer.graph.pointers import Pointer
from tracer.graph.scope import Scope
from tracer.graph.stopped import Stopped
from tracer.report import quantities
from tracer.report.finding import Extent, Instruction, LaneView
from tracer.report.phrases import Phrases
from tracer.sass.expression import Builtin
from tracer.session.addresses import Buffer
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import WARP_SIZE
from tracer.session.history import aligned_words
from tracer.session.ledger import Allocation, Copy, Event, Free, Launch, Memset, TensorMap

_LISTED_BEFORE, _LISTED_AFTER = 12, 4
_NEIGHBOURS = 2


def instruction_at(stopped: Stopped, pc: int) -> Instruction | None:
    function = stopped.evidence.code.function_at(pc)
    if function is None:
        return None
    faulting = stopped.site is not None and pc == stopped.site[0]
    return Instruction(
        pc - function.address,
        function.instructions[function.index_of(pc)],
        stopped.records.places.device(pc),
        faulting,
    )


def listing(stopped: Stopped) -> tuple[Instruction, ...]:
    function = stopped.evidence.code.function_at(stopped.site[0]) if stopped.site else None
    if function is None or stopped.site is None:
        return ()
    pcs = (stopped.site[0] + INSTRUCTION_SIZE * step for step in range(-_LISTED_BEFORE, _LISTED_AFTER + 1))
    return tuple(
        filter(None, (instruction_at(stopped, pc) for pc in pcs if function.address <= pc < function.end))
    )


def registers(stopped: Stopped) -> dict[str, int]:
    """Of the guilty lane, or with none known, of the first that was running."""
    stop, found = stopped.evidence.stop, stopped.trace and (stopped.trace.access or stopped.trace.assertion)
    lanes = stop.warps[0].lanes if stop and stop.warps else []
    lane = next((lane for lane in lanes if (lane.index == found.lane if found else lane.active)), None)
    words = struct.iter_unpack("<I", lane.registers[: len(lane.registers) // 4 * 4]) if lane else ()
    return {f"R{index}": word for index, (word,) in enumerate(words)}


def registers_named(stopped: Stopped, pcs: tuple[int, ...]) -> dict[str, int]:
    """Those that the instructions mention, if they are the stopped kernel's."""
    function = stopped.scope.function if stopped.scope else None
    texts = (
        stopped.evidence.code.text_at(pc) or ""
        for pc in pcs
        if function and function.address <= pc < function.end
    )
    names = {
        f"R{int(number) + half}"
        for text in texts
        for number, pair in re.findall(r"\bR(\d+)(\.64)?", text)
        for half in range(1 + bool(pair))
    }
    return {name: value for name, value in registers(stopped).items() if name in names} if names else {}


def lanes(stopped: Stopped) -> tuple[LaneView, ...]:
    stop, trace = stopped.evidence.stop, stopped.trace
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


def extents(phrases: Phrases, pointer: Pointer | None) -> tuple[Extent, ...]:
    stopped = phrases.stopped
    if pointer is None or pointer.base is None:
        return ()
    target = pointer.target
    if isinstance(pointer.base.node, Builtin):
        return _private_extent(stopped, pointer.base.node, pointer.base.scope)
    if target.kind == "host" and target.size:
        return (Extent(f"host {target.region}", target.start, target.size, "base"),)
    if target.kind not in ("live", "freed", "outside"):
        return ()
    others = [
        buffer
        for buffer in stopped.addresses.live
        if buffer.end <= target.start or buffer.start >= target.start + target.size
    ]
    near = {
        buffer.start: buffer
        for centre in (target.start, target.start + (pointer.position or 0))
        for buffer in heapq.nsmallest(_NEIGHBOURS, others, key=lambda buffer: abs(buffer.start - centre))
    }
    passed = {term.node.value: phrases.text(term) for term in pointer.base.scope.pointers()}
    return (
        Extent(phrases.text(pointer.base), target.start, target.size, "base", target.kind == "freed"),
        *(
            Extent(
                passed.get(start) or stopped.records.host_names.of_buffer(buffer),
                start,
                buffer.size,
                "neighbour",
            )
            for start, buffer in near.items()
        ),
    )


def _private_extent(stopped: Stopped, base: Builtin, scope: Scope) -> tuple[Extent, ...]:
    """The block's shared memory, or the kernel's own frame in the thread's local memory."""
    function, start = scope.function, base.value
    if function is None or start is None:
        return ()
    if base.name == "shared" and scope.launch:
        size = max(function.static_shared - start, 0) + scope.launch.shared_bytes
        return (Extent("shared memory", start, size, "base"),)
    if base.name == "stack" and function.frame_size and stopped.site and not stopped.site[1]:
        return (Extent("local frame", start - function.frame_size, function.frame_size, "base"),)
    return ()


def described(phrases: Phrases, event: Event) -> str:
    """An event as the graph and the timeline name it, where no story gives it a context."""
    stopped = phrases.stopped
    text = phrases.event(event)
    if isinstance(event, Allocation) and not event.result:  # to the byte, as one too few may be the bug
        text = f"{event.kind} allocation of {quantities.counted(event.size, 'byte')}".removeprefix("device ")
    elif isinstance(event, Free) and not event.api.startswith("cu"):
        text = "tensor returned to its pool"
    elif isinstance(event, Launch) and (through := stopped.records.places.library_call(event)):
        text = f"{through} launches {stopped.records.scope_of(event, None).name}"
    return text if event.graph is None else f"{text}, captured into a graph"


def checks(stopped: Stopped) -> tuple[str, ...]:
    trace, stop = stopped.trace, stopped.evidence.stop
    lines = [f"{seen.by}: {seen.text}" for seen in stop.observations] if stop else []
    if trace and trace.method == "re-executed":
        compared = "it left no register that could be compared with the GPU's"
        if trace.registers_matched or trace.registers_differing:
            compared = (
                f"{trace.registers_matched:,} register values matched the GPU's "
                f"and {trace.registers_differing:,} did not"
            )
        lines.append(f"re-executed {quantities.counted(trace.instructions, 'warp instruction')}; {compared}")
    elif trace and trace.method == "recomputed":
        lines.append("recomputed backwards from the registers that survived")
    return (*lines, *(trace.obstacles if trace else ()))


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
        case TensorMap():
            return buffer.holds(event.address)
        case Launch():
            return any(map(buffer.holds, aligned_words(event.arguments)))
    return False
