"""Puts numbers on the host's lines, from what the recorded calls received and the frames that were read."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from tracer.graph.model import HostNumber, Provenance, Value
from tracer.graph.records import Records
from tracer.session.ledger import Allocation, Copy, Event, Launch, Memset
from tracer.session.observed import FrameValues
from tracer.session.places import Frame, Stack, is_python_file
from tracer.source import Operand, Step
from tracer.source.activations import Activation, activate
from tracer.source.equations import AXES, Equations
from tracer.source.frames import variables_of
from tracer.source.moments import Moment
from tracer.source.quantities import SIZE, Integer, Number, Quantity, Solution
from tracer.source.spelling import with_values
from tracer.source.storage import ELEMENT, Path, parse_path

_MAX_EVENTS = 48
_MAX_WORDS = 64  # of one launch's arguments
_NO_FLOAT_OR_POINTER = range(1, 1 << 23)
_UNSIGNED = Integer(32, False)

Part = str | int
"""What a call received: "size", "shared", "grid.x" and the like, or the argument at an offset."""


class HostNumbers:
    def __init__(self, records: Records, provenance: Provenance) -> None:
        self._records = records
        self._provenance = provenance
        self._equations = Equations(records.sources.program)
        self._asked: dict[Value, dict[Hashable, Step]] = defaultdict(dict)
        self._frames: list[tuple[Moment, Sequence[FrameValues]]] = []
        self._moments: list[Moment] = []

    def ask(self, value: Value, step: Step) -> None:
        if step.definition and step.asked_in and step.expr:
            self._asked[value].setdefault((_level(step.asked_in), step.definition.path), step)

    def watch(self, stack: Stack, frames: Sequence[FrameValues]) -> None:
        self._frames.append((self._moment(stack), frames))

    def fill(self) -> None:
        """Once the graph is whole, since any call in it may tell of any line."""
        received = {
            (event.number, part): (quantity, number)
            for event, moment in self._stops()
            for part, quantity, number in self._received(event, moment)
        }
        lines = {value: self._runs(steps) for value, steps in self._asked.items()}
        tests = {value: self._tests(steps) for value, steps in self._asked.items()}
        variables = [
            found
            for moment, frames in self._frames
            for found in variables_of(self._equations, moment, frames)
        ]
        read = [(quantity, number) for quantity, number in variables if number is not None]
        solution = Solution(self._equations.quantities, _agreed(received.values()), _agreed(read))
        lost = {quantity for quantity, number in variables if number is None}
        for value, runs in lines.items():
            if not all(_rules_out(each, solution) for each in tests[value]):
                value.number = _number(runs, solution, lost)
        self._provenance.solution = solution
        self._provenance.received = {key: quantity for key, (quantity, _) in received.items()}

    def _moment(self, stack: Stack) -> Moment:
        self._moments.append(Moment(stack, activate(self._records.sources.program, stack)))
        return self._moments[-1]

    def _stops(self) -> Sequence[tuple[Event, Moment]]:
        """A moment for each call in the graph, which knows the stops that may share a loop's turn with it."""
        records, states = self._records, self._records.evidence.observed.states
        subjects = (value.subject for value in self._provenance.graph)
        calls = {e.number: e for e in subjects if isinstance(e, Allocation | Copy | Memset | Launch)}
        events = sorted(list(calls.values())[:_MAX_EVENTS], key=lambda event: event.number)
        stops = [(event, self._moment(records.places.host_stack(event))) for event in events]
        moments = {event.number: moment for event, moment in stops}
        at_the_fault = []
        for state in states:
            if state.event is None:
                stack = tuple(Frame(frame.function, frame.file, frame.line) for frame in state.frames)
                at_the_fault.append(self._moment(stack))
                self._frames.append((at_the_fault[-1], state.frames))
            elif state.event in moments:
                self._frames.append((moments[state.event], state.frames))
        for event, moment in stops:
            alike = self._numbers_by_stack[event.stack]
            again = next(iter(alike[bisect_right(alike, event.number) :]), math.inf)
            moment.is_repeated = len(alike) > 1
            moment.later = [
                m for e, m in stops if event.number < e.number < again and e.thread == event.thread
            ]
            moment.later += at_the_fault if again == math.inf else []
        return stops

    @cached_property
    def _numbers_by_stack(self) -> dict[int | None, list[int]]:
        numbers = defaultdict(list)
        for event in self._records.events:
            numbers[event.stack].append(event.number)
        return numbers

    def _received(self, event: Event, moment: Moment) -> Iterator[tuple[Part, Quantity, int]]:
        if isinstance(event, Launch):
            yield from self._given_to_a_launch(event, moment)
        elif isinstance(event, Allocation):
            made = self._records.sources.allocation(moment.stack)
            if made and made.size and made.size.is_in_bytes:
                yield "size", self._passed(made.size, moment, SIZE), event.width or event.size
        elif isinstance(event, Copy | Memset):
            moved = self._records.sources.copy(moment.stack)
            if moved and moved.size and moved.size.is_in_bytes:
                yield "size", self._passed(moved.size, moment, SIZE), event.size

    def _given_to_a_launch(self, launch: Launch, moment: Moment) -> Iterator[tuple[Part, Quantity, int]]:
        scope = self._records.scope_of(launch, None)
        if (site := scope.site) is None:
            return
        for name, operand, extents in (("grid", site.grid, launch.grid), ("block", site.block, launch.block)):
            if operand is None or site.grid == site.block:  # one structure holds both
                continue
            whole = self._passed(operand, moment)
            is_python = is_python_file(operand.file)
            if whole.type and (whole.origin.operator != "unknown" or not is_python):
                yield f"{name}.x", self._equations.convert(whole, _UNSIGNED), extents[0]
                continue
            for index, axis in enumerate(AXES):
                extent = self._passed(operand, moment, path=(f"[{index}]" if is_python else axis,))
                yield f"{name}.{axis}", extent, extents[index]
        if site.shared:
            yield "shared", self._passed(site.shared, moment, SIZE), launch.shared_bytes
        for offset in list(scope.words(4))[:_MAX_WORDS]:
            slot = scope.slot(offset)
            field, operand = slot.field, scope.operand(slot)
            size = field.size if field else scope.layout[slot.index][1] if scope.layout else 0
            type = Integer(8 * size, field.signed if field else True)
            number = type.wrap(int.from_bytes(launch.arguments[offset : offset + size], "little"))
            if field:
                is_integer = field.offset == slot.offset and not (field.is_float or field.is_pointer)
            else:
                is_integer = not slot.offset and "." not in slot.name and number in _NO_FLOAT_OR_POINTER
            if operand and is_integer and size in (4, 8):
                passed = self._passed(operand, moment, type, parse_path(slot.member))
                yield offset, self._equations.convert(passed, type), number

    def _passed(
        self, operand: Operand, moment: Moment, type: Integer | None = None, path: Path = ()
    ) -> Quantity:
        return self._equations.stored(operand.definition(path), moment, type)

    def _runs(self, steps: dict[Hashable, Step]) -> list[Quantity]:
        """One line of the graph stands for its run before each call that it fed."""
        found = []
        for step in steps.values():
            if (definition := step.definition) and step.asked_in:
                if is_python_file(step.file) and definition.path == (ELEMENT,):
                    definition = replace(definition, path=())  # a scalar beside an array is each element
                found += [self._equations.stored(definition, m) for m in self._moments_in(step.asked_in)]
        return [run for run in dict.fromkeys(found) if run.step == next(iter(steps.values())).identity]

    def _tests(self, steps: dict[Hashable, Step]) -> list[list[tuple[Quantity, bool]]]:
        return [
            self._equations.tests(step.definition, moment)
            for step in steps.values()
            if step.definition and step.asked_in
            for moment in self._moments_in(step.asked_in)
        ]

    def _moments_in(self, activation: Activation) -> list[Moment]:
        """The stops that a slice began at. That of a kernel's line begins in the GPU's frames."""
        for level in activation.outwards():
            if found := self._by_level.get(_level(level)):
                return found
        return self._by_level.setdefault(_level(activation), [Moment()])

    @cached_property
    def _by_level(self) -> dict[Hashable, list[Moment]]:
        innermost: dict[Hashable, list[Moment]] = defaultdict(list)
        for moment in self._moments:
            if moment.activation:
                innermost[_level(moment.activation)].append(moment)
        return dict(innermost)


def _level(activation: Activation) -> Hashable:
    return activation.function, activation.line, activation.calls_outwards


def _agreed(seen: Iterable[tuple[Quantity, Number]]) -> dict[Quantity, Number]:
    numbers: dict[Quantity, set[Number]] = defaultdict(set)
    for quantity, number in seen:
        numbers[quantity].add(number)
    return {quantity: found.pop() for quantity, found in numbers.items() if len(found) == 1}


def _rules_out(tests: list[tuple[Quantity, bool]], solution: Solution) -> bool:
    """A test that varies may have gone the other way in an earlier turn."""
    outcomes = ((solution.values.get(test), holds) for test, holds in tests if not test.varies)
    return any(outcome is not None and bool(outcome) != holds for outcome, holds in outcomes)


def _number(runs: list[Quantity], solution: Solution, lost: set[Quantity]) -> HostNumber | None:
    values = {solution.values.get(run) for run in runs}
    if len(values) != 1:
        return None
    if (value := values.pop()) is None:
        return HostNumber(None) if lost.issuperset(runs) else None
    run = next((run for run in runs if run in solution.seen), runs[0])
    exact = solution.exact(run)
    exact = None if exact == value else exact
    return HostNumber(value, run not in solution.seen, with_values(run, solution, exact is not None), exact)
