"""Puts the user's lines back into the stacks of the calls that torch.compile generated."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec.structs import replace

from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.compiled import Check, CompiledCall
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Event
from tracer.session.places import Frame, Stack, is_generated

_HEAD_OF_FUNCTION = re.compile(r"\s*(@|(async )?def )")
_RESUMED = re.compile(r"torch_dynamo_resume_in_(.+)_at_\d+")


class CompiledCode:
    def __init__(self, evidence: Evidence, line_text: Callable[[Frame], str]) -> None:
        self._evidence, self._line_text = evidence, line_text

    def candidates(self, event: Event) -> tuple[Stack, ...]:
        """The operators that the call may stand for: those whose assertion failed, or all that were fused."""
        call = None if event.stack is None else self._evidence.compiled.get(event.stack)
        if call is None:
            return ()
        failed = self._failed_check(call) if not isinstance(event, Allocation) else None
        return failed.stacks if failed and failed.stacks else call.stacks

    def restored(self, event: Event, stack: Stack) -> Stack:
        if not any("/torch/_dynamo/" in (frame.file or "") or is_generated(frame.file) for frame in stack):
            return stack
        at = max((index + 1 for index, frame in enumerate(stack) if is_generated(frame.file)), default=0)
        candidates = self.candidates(event)
        inside = candidates[-1] if candidates else ()
        if len({each[0].owner for each in candidates}) > 1:
            inside = (replace(inside[0], owner=None), *inside[1:])
        return tuple(self._without_stand_ins((*stack[:at], *inside, *stack[at:])))

    def _without_stand_ins(self, stack: Stack) -> Iterator[Frame]:
        """Dynamo replaces a function with code that calls its graph, and after a graph break, the rest.

        Only the innermost of these frames stands at a line that ran.
        """
        replaced = None
        for frame in stack:
            resumed = _RESUMED.fullmatch(frame.function or "")
            function = frame.file, resumed[1] if resumed else frame.function
            if frame.language == "python" and not frame.inlined and function == replaced:
                replaced = function if resumed else None
            elif frame.inlined or not _HEAD_OF_FUNCTION.match(self._line_text(frame)):
                replaced = function if resumed or frame.inlined else replaced
                yield replace(frame, function=resumed[1]) if resumed else frame

    def _failed_check(self, call: CompiledCall) -> Check | None:
        printed = self._evidence.assertion
        stopped_at = [check for check in call.checks if (call.kernel, check.line) in self._calling_lines]
        quoted = (check for check in call.checks if printed and check.message == printed.condition)
        return next(iter(stopped_at or quoted), None)

    @cached_property
    def _calling_lines(self) -> set[tuple[str | None, int | None]]:
        """A warp whose assertion failed stands just after the call that reports it, or inside that call."""
        stop = self._evidence.stop
        if not stop or not stop.warps or "assert" not in stop.exception.lower():
            return set()
        warp = stop.warps[0]
        returns = {*(lane.pc for lane in warp.lanes if lane.active), *warp.callers}
        chains = (self._evidence.code.chain_at(pc - INSTRUCTION_SIZE) for pc in returns)
        return {(frame.function, frame.line) for chain in chains for frame in chain}
