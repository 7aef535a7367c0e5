"""What went well beside the fault: earlier launches, and the launch's other buffers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.requirements import Room
from tracer.diagnosis.scene import Scene
from tracer.diagnosis.sizes import spelled
from tracer.graph.stopped import Stopped
from tracer.graph.terms import nodes_of
from tracer.sass.expression import Argument, Expression, Load
from tracer.session.history import aligned_words
from tracer.session.ledger import Copy, Launch
from tracer.source import Step

Line = tuple[str | None, int | None]
Circumstance = Literal[
    "it is before the start",
    "it is one step past the end",
    "it is far past the end",
    "it is beyond any one step",  # which is no longer than the buffer
    "the size follows from the arguments",
    "a sibling has the same size",
    "a copy filled it exactly",
    "it served a launch that went well",
    "the pointer is its buffer's start",
]
_RECENT_LAUNCHES = 200
_FAR = 1024  # times the size
_FAR_FOR_AN_INDEX = 4
_STEP = 4  # elements
_WRAPPER = 3  # different callers


def passing_lines(stopped: Stopped) -> set[Line]:
    """The device lines of other kernels that ran before, and the lines that launched them."""
    faulting, lines = {scope.symbol for scope in stopped.suspects}, set[Line]()
    passed = [launch for launch in _earlier_launches(stopped) if launch.kernel not in faulting]
    for launch in {(launch.kernel, launch.stack): launch for launch in passed}.values():
        lines |= {(frame.file, frame.line) for frame in stopped.records.places.host_stack(launch)}
    symbols = {launch.kernel for launch in passed}
    functions = (function for function in stopped.evidence.code.functions if function.symbol in symbols)
    return lines | {(frame.file, frame.line) for f in functions for chain in f.chains for frame in chain}


def helper_lines(scene: Scene) -> set[Line]:
    """Those in a host function that the source calls from many places."""
    calls = Counter(
        call.name for function in scene.stopped.records.sources.program.functions for call in function.calls
    )
    steps = (step for value, step in scene.all(Step) if not value.is_on_device)
    return {
        (step.file, step.line)
        for step in steps
        if step.expr and step.expr.function.name and calls[step.expr.function.name] >= _WRAPPER
    }


def wrapper_lines(stopped: Stopped) -> set[Line]:
    """Those that many unrelated recorded calls pass through."""
    callers: dict[Line, set[object]] = defaultdict(set)
    for stack in stopped.evidence.ledger.stacks.values() if stopped.evidence.ledger else ():
        lines = [(frame.file, frame.line) for frame in stack if frame.line]
        for depth, line in enumerate(lines):
            callers[line].add(tuple(lines[depth + 1 :]))
    return {line for line, above in callers.items() if len(above) >= _WRAPPER}


def circumstances(scene: Scene, stray: Anomaly | None) -> Iterator[Circumstance]:
    """A stray read is the first overrun, so its distance counts, and not that of the fault."""
    stopped, room, scope = scene.stopped, scene.requirement.room, scene.stopped.scope
    if (fault := stopped.evidence.operators) and fault.valid and fault.element:
        yield from _of_index(fault.furthest or fault.element.value or 0, fault.valid[1])
    elif scene.requirement.need == "assertion" and stopped.root:
        yield from _of_assertion(stopped.root.node)
    base = scene.requirement.base
    if room and base and base.node.value == room.start and not stray:
        yield "the pointer is its buffer's start"
    if room and stray:
        room = Room(start=0, position=stray.numbers[0], size=stray.numbers[1], element=4)
    if room is None or room.position is None or room.needed is None or scope is None:
        return
    if room.position < 0:
        yield "it is before the start"
    elif room.needed - room.size <= _STEP * max(room.element, room.access.size if room.access else 1):
        yield "it is one step past the end"
    elif room.needed > _FAR * room.size:
        yield "it is far past the end"
    if room.position > 2 * room.size:
        yield "it is beyond any one step"
    if room.size % room.element == 0 and spelled(room.size // room.element, scope):
        yield "the size follows from the arguments"
    given = [stopped.addresses.live_at(word) for word in scope.words(8).values()]
    sizes = {buffer.size for buffer in given if buffer and buffer.start != room.start}
    if room.size in sizes:
        yield "a sibling has the same size"
    copies = (event for event in stopped.records.events if isinstance(event, Copy))
    if any(copy.destination == room.start and copy.size == room.size for copy in copies):
        yield "a copy filled it exactly"
    earlier = (word for launch in _earlier_launches(stopped) for word in aligned_words(launch.arguments))
    if not scene.is_in_an_arena and any(0 <= word - room.start < room.size for word in earlier):
        yield "it served a launch that went well"


def _of_index(furthest: float, length: int) -> Iterator[Circumstance]:
    if furthest < 0:
        yield "it is before the start"
    elif furthest == length:
        yield "it is one step past the end"
    elif furthest >= _FAR_FOR_AN_INDEX * length:
        yield "it is far past the end"


def _of_assertion(condition: Expression) -> Iterator[Circumstance]:
    """A comparison of a loaded index with its bound says how far off it was."""
    indices = [node.value for node in nodes_of(condition, Load) if node.value is not None]
    bounds = [node.value for node in nodes_of(condition, Argument) if node.value]
    if any(index < 0 for index in indices):
        yield "it is before the start"
    elif any(index in bounds for index in indices):
        yield "it is one step past the end"


def _earlier_launches(stopped: Stopped) -> list[Launch]:
    first = stopped.suspects[0] if stopped.suspects else None
    fault = (first.moment or 0, first.launch.number if first.launch else 0) if first else (0, 0)
    launches = (
        event
        for event, replay in stopped.records.executed
        if isinstance(event, Launch) and ((replay or event).number, event.number) < fault
    )
    return list(islice(launches, _RECENT_LAUNCHES))
