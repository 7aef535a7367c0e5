"""Questions asked after the report: about a register, an address, or all the allocations."""

from tracer import sass
from tracer.errors import TracerError
from tracer.graph.pointers import classify
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.report import quantities
from tracer.report.finding import Branch
from tracer.report.narration import Narrator
from tracer.report.phrases import Phrases
from tracer.report.views import touches
from tracer.session.addresses import Buffer
from tracer.session.places import Dim3

_FREES_LISTED = 10
_EVENTS_LISTED = 20


def register(stopped: Stopped, number: int, block: Dim3, thread: Dim3) -> list[Branch]:
    warps = stopped.evidence.stop.warps if stopped.evidence.stop else []
    lanes = ((i, lane) for i, warp in enumerate(warps) if warp.block == block for lane in warp.lanes)
    index, lane = next(((i, lane) for i, lane in lanes if lane.thread == thread), (0, None))
    if lane is None or stopped.scope is None:
        raise TracerError("this thread's warp is not one of the faulting warps that were captured")
    if 4 * number >= len(lane.registers):
        raise TracerError(f"the kernel has only R0 to R{len(lane.registers) // 4 - 1}")
    node = sass.trace_register(
        stopped.evidence, stopped.records.memory, stopped.addresses, index, lane.index, number
    )
    held = int.from_bytes(lane.registers[4 * number : 4 * number + 4], "little")
    return [
        Narrator(Phrases(stopped)).value_story(
            f"R{number} = {held:#x} =", Term(node, stopped.scope), node.certainty
        )
    ]


def address(stopped: Stopped, value: int) -> list[Branch]:
    target, phrases = classify(stopped.records, value, stopped.moment), Phrases(stopped)
    if target.buffer is None:
        owner = {
            "live": "is in a __device__ variable",
            "host": f"is in host {target.region}",
            "null": "is null, or just above it",
            "poison": "is the poison that tracer fills fresh memory with",
        }
        return [Branch(f"{value:#x} {owner.get(target.kind, 'is in no buffer that was recorded')}")]
    buffer = target.buffer
    history = [event for event in stopped.records.events if touches(event, buffer)]
    shown = history[:1] + history[1:][-_EVENTS_LISTED:]
    where = "outside" if target.kind == "outside" else "inside"
    return [
        Branch(
            f"{value:#x} is at byte {value - buffer.start:,}, {where} {_described(stopped, buffer)}",
            children=tuple(Branch(phrases.event(event), phrases.called_at(event)) for event in shown),
        )
    ]


def allocations(stopped: Stopped) -> list[Branch]:
    phrases = Phrases(stopped)
    buffers = [*stopped.addresses.live, *stopped.addresses.freed[-_FREES_LISTED:]]
    return [
        Branch(_described(stopped, buffer), phrases.called_at(buffer.allocation)) for buffer in buffers
    ] or [Branch("no allocation was recorded")]


def _described(stopped: Stopped, buffer: Buffer) -> str:
    name, start = stopped.records.host_names.of_buffer(buffer), quantities.pointer(buffer.start)
    text = f"{start}, {quantities.counted(buffer.size, 'byte')}" + ("" if name == start else f", `{name}`")
    return text + (f", freed at {stopped.records.places.host(buffer.freed)}" if buffer.freed else "")
