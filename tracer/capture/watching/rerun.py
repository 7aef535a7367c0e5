"""One watched rerun. Its answers join the first run's evidence, under that run's numbers and addresses."""

import errno
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tracer import recorder
from tracer.binaries.symbols import symbolise
from tracer.capture.gathering import add_device_facts
from tracer.capture.gpu import launched_code
from tracer.capture.gpu.device_facts import DeviceQuery
from tracer.capture.host.notebooks import with_cell_names
from tracer.capture.host.sources import add_sources
from tracer.capture.host.variables import read_frames
from tracer.capture.watching.orders import orders_for
from tracer.capture.watching.relocation import KeptPages, Relocation
from tracer.errors import TracerError
from tracer.recorder import plan
from tracer.recorder.plan import Hop, Order
from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Launch, Ledger
from tracer.session.memory import Memory, Snapshot
from tracer.session.observed import (
    Change,
    DeviceWatch,
    FrameValues,
    HostState,
    HostStore,
    HostWatch,
    KeptInputs,
)
from tracer.session.questions import Question, WhatInputs, WhatVariables, WhoFilled, WhoWrote
from tracer.session.sites import Sites

_NO_WATCHPOINT = {
    errno.EPERM: "this machine forbids ptrace, which sets the watchpoint",
    errno.ENOTSUP: "this machine has no hardware watchpoint that tracer can use",
    errno.E2BIG: "the bytes were written too often to follow",
}
_NOT_ON_THE_HEAP = "its source is on a stack or in mapped memory, which are not watched"
_NO_STORE = (
    "no store was seen: a system call, the driver or another thread wrote it, or the rerun's heap differed"
)


class Rerun:
    """`memory` and `located` last from one rerun to the next, and each adds to them."""

    follows_operators = False

    def __init__(
        self,
        evidence: Evidence,
        memory: Memory,
        questions: Sequence[Question],
        located: dict[WhoFilled, list[Hop]],
    ) -> None:
        self._evidence, self._memory, self._located = evidence, memory, located
        self._sites = Sites(evidence.ledger or Ledger())
        self._orders = orders_for(questions, self._sites, AddressMap(evidence), located)
        self.follows_host_bytes = any(isinstance(question, WhoFilled) for question in questions)
        self.answered: Counter[type[Question]] = Counter()
        self.problems: list[str] = []

    def prepare(self, folder: Path) -> None:
        plan.write_plan(folder, [order for _, order in self._orders])

    def collect(self, folder: Path) -> None:
        ledgers, rank = recorder.ledgers(folder), self._evidence.process.rank
        answers = {
            pid: orders
            for pid, orders in plan.read_answers(folder).items()
            if orders and pid in ledgers and recorder.summarise(ledgers[pid]).rank == rank
        }
        if not answers:
            self.problems.append("it made no CUDA call")
            return
        pid = max(answers, key=lambda pid: sum(order.is_done for order in answers[pid]))
        self._folder, self._pid, self._path = folder, pid, ledgers[pid]
        self._ledger = recorder.read_ledger(self._path).ledger
        self._own = Sites(self._ledger)
        self._firsts = self._sites.counterparts(self._own)
        self._frames = cache(self._read_frames)
        for key, ((question, _), answer) in enumerate(zip(self._orders, answers[pid], strict=True), 1):
            if self._took_the_same_path(question, answer):
                self._take(question, answer, key)
            else:
                self.problems.append("it took another path, so the first run's evidence stands")
        self._add_writers_code()
        self._evidence.observed = with_cell_names(self._evidence.observed, self._evidence)
        add_sources(self._evidence)

    def _add_writers_code(self) -> None:
        """A run with no fault had no debugger to see its kernels."""
        evidence = self._evidence
        changes = [watch.changes[-1] for watch in evidence.observed.watches if watch.changes]
        launches = [
            e for change in changes if isinstance(e := self._sites.events.get(change.event or 0), Launch)
        ]
        if launches and evidence.outcome == "no-fault-seen" and not evidence.code.functions:
            add_device_facts(evidence, DeviceQuery())
            launched_code.add_code(evidence, max(launches, key=lambda launch: launch.number).kernel)

    def _took_the_same_path(self, question: Question, answer: Order) -> bool:
        def is_found(mark: plan.Mark) -> bool:
            first = self._firsts.get(mark.number)
            if first is None:  # only a ledger that has dropped it can have no counterpart
                return bool(mark.number) and mark.number not in self._own.events
            own = self._own.events[mark.number]
            return not isinstance(first, Allocation) or (
                isinstance(own, Allocation) and own.size == first.size
            )

        return all(is_found(mark) for mark in (answer.at, answer.buffer) if mark.site)

    def _take(self, question: Question, answer: Order, key: int) -> None:
        observed = self._evidence.observed
        match question:
            case WhatVariables(event) if frames := self._frames().get(key):
                observed.states.append(HostState(event, frames))
                self.answered[WhatVariables] += 1
            case WhatInputs(launch) if answer.is_done:
                self._keep(launch, answer, plan.kept_bytes(self._folder, self._pid, key))
            case WhoWrote():
                self._take_watch(question, answer)
            case WhoFilled():
                self._take_source(question, answer)

    def _relocation(self, moment: int) -> Relocation:
        """Of the buffers that had been made by then."""
        pairs = ((self._own.events[number], first) for number, first in sorted(self._firsts.items()))
        return Relocation(
            (own, first)
            for own, first in pairs
            if isinstance(own, Allocation) and isinstance(first, Allocation)
            if own.kind != "tensor" and (not moment or own.number < moment)
        )

    def _keep(self, launch: int, answer: Order, data: bytes) -> None:
        pages, buffer = self._memory.kept.get(launch), self._firsts.get(answer.buffer.number)
        if not isinstance(pages, KeptPages):
            pages = self._memory.kept[launch] = KeptPages(
                self._relocation(answer.at.number), self._memory.page
            )
            self._evidence.observed.inputs.append(KeptInputs(launch, Snapshot()))
            self.answered[WhatInputs] += 1
        if isinstance(buffer, Allocation):
            pages.buffers[buffer.address] = data

    def _take_watch(self, question: WhoWrote, answer: Order) -> None:
        if answer.error:
            self.problems.append(f"the driver refused to read some watched bytes (error {answer.error})")
            return
        moved = self._relocation(answer.at.number).moved if question.size == 8 else bytes
        watch = DeviceWatch(
            buffer=question.buffer, address=question.address, size=question.size, until=question.until
        )
        watch.count, watch.value = answer.count, moved(answer.value.to_bytes(8, "little")[: question.size])
        changes = answer.latest_changes(1 if question.until else plan.MAX_CHANGES)
        calls = [self._own.events.get(change.event) for change in changes]
        dropped = {call.stack for call in calls if call and call.number not in self._firsts}
        stacks = symbolise({key: stack for key, stack in self._ledger.stacks.items() if key in dropped})
        for change, call in zip(changes, calls, strict=True):
            first = self._firsts.get(change.event)
            watch.changes.append(
                Change(
                    event=first.number if first else None,
                    name=call.kernel if isinstance(call, Launch) else call.api if call else "",
                    stack=stacks.get(call.stack or 0, ()) if call and not first else (),
                    address=question.address + change.offset,
                    before=moved(bytes(change.before)[: answer.element]),
                    after=moved(bytes(change.after)[: answer.element]),
                    changed_bytes=change.changed_bytes,
                )
            )
        self._evidence.observed.watches.append(watch)
        self.answered[WhoWrote] += question.value is None or watch.holds(question.value)

    def _take_source(self, question: WhoFilled, answer: Order) -> None:
        if question not in self._located and answer.hop_count:
            self._located[question] = answer.hops[: answer.hop_count]
            return
        trail = answer.trail[: answer.count][::-1]
        stacks = symbolise(
            dict(enumerate(recorder.read_stacks(self._path, [(s.stack, s.python) for s in trail])))
        )
        stores = [
            HostStore(
                stacks[index],
                self._frames().get(store.frames, ()) if store.frames else (),
                bool(store.is_copy),
            )
            for index, store in enumerate(trail)
        ]
        problem = _NO_WATCHPOINT.get(answer.error) or (_NO_STORE if answer.hop_count else _NOT_ON_THE_HEAP)
        value = int.from_bytes(question.value.to_bytes(question.size, "little"), "little", signed=True)
        watch = HostWatch(
            copy=question.copy, offset=question.offset, size=question.size, value=value, stores=stores
        )
        if stores:
            self.answered[WhoFilled] += 1
        else:
            watch.problem = problem
            self.problems.append(f"the host's writer is unknown, as {problem}")
        self._evidence.observed.host_watches.append(watch)
        self._located.pop(question, None)

    def _read_frames(self) -> dict[int, tuple[FrameValues, ...]]:
        try:
            return read_frames(self._folder, self._pid)
        except TracerError as error:
            self.problems.append(f"the host's variables are unknown, as {error.problem}")
            return {}
