"""Tells one lane's visit as an access or an assertion, in expressions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from tracer.sass.emulate.device_runtime import FIRST_ARGUMENT
from tracer.sass.emulate.history import Branch
from tracer.sass.emulate.launch_state import LaunchState
from tracer.sass.emulate.runner import Runner
from tracer.sass.emulate.slicing import Node, Slicer
from tracer.sass.expression import Expression, Operation, Sum
from tracer.sass.folding import Explainer, Support
from tracer.sass.recover.visits import Visit
from tracer.sass.results import Access, FailedAssertion
from tracer.session.addresses import AddressMap
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.memory import GLOBAL, PAGE_SIZE

_MAX_GUARDS = 4
_MAX_TEXT = 1024


class AccessDescriber:
    def __init__(self, runner: Runner, slicer: Slicer, visit: Visit, lane: int) -> None:
        self._runner = runner
        self._slicer = slicer
        self._launch_state = runner.machine.launch_state
        self._visit = visit
        self._lane = lane

    @cached_property
    def _tests(self) -> list[tuple[Node, bool]]:
        slicer, lane = self._slicer, self._lane
        return [(slicer.node(test, lane), True) for test in self._visit.enabling] + [
            (slicer.node(branch.condition, lane), bool(branch.taken >> lane & 1))
            for branch in self._deciding_branches()
            if branch.condition
        ]

    @property
    def nodes(self) -> list[Node]:
        """All that the account will mention, for the solver to fill in first."""
        stored = [self._slicer.node(word, self._lane) for word in self._visit.stored]
        return stored + [test for test, _ in self._tests]

    @property
    def outcomes(self) -> list[tuple[Node, int]]:
        """The tests that led here, with the values that they must have had."""
        return [(test, int(holds)) for test, holds in self._tests]

    def _explainer(self, support: Support) -> Explainer:
        visit = self._visit
        return Explainer(self._runner, self._slicer, support, visit.time, (visit.pc, *visit.frame.calls))

    def outline(self, explainer: Explainer | None = None) -> Access:
        """The access with its address alone, which is much less to fold."""
        visit, lane = self._visit, self._lane
        assert visit.transfer is not None and visit.address is not None
        explainer, address = explainer or self._explainer(Support()), self._slicer.node(visit.address, lane)
        space = explainer.space_of(address) if visit.transfer.space == "generic" else visit.transfer.space
        return Access(
            pc=visit.pc,
            kind=visit.transfer.kind,
            space=space,
            size=visit.transfer.size,
            block=self._launch_state.block_index,
            thread=self._launch_state.thread(lane),
            lane=lane,
            address=explainer.address(address, space),
            callers=visit.frame.calls,
        )

    def access(self, support: Support, visits: Iterable[Visit] | None, stored: range | None = None) -> Access:
        """`visits` is None when the run skipped some. `stored` picks bytes out of a wide store."""
        visit, lane, explainer = self._visit, self._lane, self._explainer(support)
        outline = self.outline(explainer)
        stored = stored or range(8 if outline.size == 8 else 4)
        words = visit.stored[stored.start // 4 : (stored.stop + 3) // 4][:2]
        alike = [
            v
            for v in visits or ()
            if (v.pc, v.transfer) == (visit.pc, visit.transfer) and v.lanes >> lane & 1
        ]
        return replace(
            outline,
            stored=explainer.value(*(self._slicer.node(word, lane) for word in words)) if words else None,
            visit=alike.index(visit) if visit in alike else None,
            guards=self._guards(explainer),
        )

    def assertion(self, support: Support) -> FailedAssertion:
        message, message_high, file, file_high, line = (
            self._slicer.node(register, self._lane).value
            for register in self._visit.registers[FIRST_ARGUMENT:][:5]
        )
        explainer = self._explainer(support)
        return FailedAssertion(
            pc=self._visit.pc,
            thread=self._launch_state.thread(self._lane),
            lane=self._lane,
            condition=explainer.condition(*self._tests[0]) if self._tests else None,
            message=self._text(message, message_high),
            file=self._text(file, file_high),
            line=line,
            callers=self._visit.frame.calls,
        )

    def _guards(self, explainer: Explainer) -> tuple[Expression, ...]:
        conditions = [explainer.condition(test, holds) for test, holds in self._tests]
        return tuple(part for condition in conditions for part in _conjuncts(condition))[:_MAX_GUARDS]

    def _deciding_branches(self) -> Sequence[Branch]:
        """The latest branches whose other way would not have come here, or not in this turn."""
        visit, program = self._visit, self._runner.machine.program
        places = frozenset((visit.pc, *visit.frame.calls))
        seen, deciding = set(), []
        for branch in reversed(self._runner.branches):
            if (
                branch.time > visit.time
                or not branch.condition
                or not branch.lanes >> self._lane & 1
                or branch.pc in seen
            ):
                continue
            seen.add(branch.pc)
            flow = program.flow(branch.pc)
            if flow and flow.decides(
                branch.pc,
                branch.target if branch.taken >> self._lane & 1 else branch.pc + INSTRUCTION_SIZE,
                places,
            ):
                deciding.append(branch)
            if len(deciding) == _MAX_GUARDS or len(seen) > 16 * _MAX_GUARDS:
                break
        return deciding

    def _text(self, low: int | None, high: int | None) -> str | None:
        if low is None or high is None:
            return None
        address, text = low | high << 32, b""
        while b"\0" not in text and len(text) < _MAX_TEXT:
            at = address + len(text)
            data = self._launch_state.memory.read(GLOBAL, at, PAGE_SIZE - at % PAGE_SIZE)
            if not isinstance(data, bytes):
                return None
            text += data
        return text.partition(b"\0")[0][:_MAX_TEXT].decode(errors="replace")


def base_of(address: Expression) -> Expression:
    return address.terms[0][1] if isinstance(address, Sum) and address.terms else address


def extent_of(access: Access, launch_state: LaunchState, addresses: AddressMap) -> range | None:
    """The addresses of the buffer that an access's base pointer belongs to."""
    if access.space == "local":
        return range(launch_state.stack_top)
    if access.space == "shared":
        return range(launch_state.shared_end) if launch_state.shared_end else None
    base = base_of(access.address)
    buffer = addresses.live_at(base.value) if base.value else None
    return range(buffer.start, buffer.end) if buffer else None


def _conjuncts(condition: Expression) -> list[Expression]:
    if isinstance(condition, Operation) and condition.operator == "&&":
        return [part for operand in condition.inputs for part in _conjuncts(operand)]
    return [condition] if condition.operands else []
