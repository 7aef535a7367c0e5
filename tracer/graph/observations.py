"""What watched reruns saw of GPU memory, and what the walk wanted to know and they have not said."""

from tracer.session.addresses import Buffer
from tracer.session.evidence import Evidence
from tracer.session.ledger import Copy
from tracer.session.memory import Memory
from tracer.session.observed import DeviceWatch, HostWatch
from tracer.session.questions import Question, WhatInputs, WhoFilled, WhoWrote

_WATCHABLE_SIZES = (1, 2, 4, 8)


class Observations:
    def __init__(self, evidence: Evidence, memory: Memory) -> None:
        observed = evidence.observed
        self._memory = memory
        self._watches = {(w.address, w.size, w.until): w for w in observed.watches}
        self._host_watches = {(w.copy, w.offset, w.size): w for w in observed.host_watches}
        self._kept = {kept.event: memory.before(kept.event, kept.memory) for kept in observed.inputs}
        self.questions: dict[Question, None] = {}  # in the order that they came up

    def watch(
        self, buffer: Buffer | None, address: int, size: int, value: int | None, until: int
    ) -> DeviceWatch | None:
        """One that saw a change. If it ended on another value, it saw another history than the reader's."""
        watch = self._watches.get((address, size, until))
        if watch is None and buffer and buffer.holds(address, size) and size in _WATCHABLE_SIZES:
            self.questions[WhoWrote(buffer.allocation.number, address, size, until, value)] = None
        return watch if watch and watch.changes and (value is None or watch.holds(value)) else None

    def memory_before(self, launch: int) -> Memory:
        """That of the fault, until a rerun has kept the launch's own."""
        if launch not in self._kept:
            self.questions[WhatInputs(launch)] = None
        return self._kept.get(launch, self._memory)

    def has_inputs_of(self, launch: int) -> bool:
        return launch in self._kept

    def host_writers(self, copy: Copy, offset: int, size: int, value: int) -> HostWatch | None:
        watch = self._host_watches.get((copy.number, offset, size))
        if watch is None and size in _WATCHABLE_SIZES and copy.graph is None:
            self.questions[WhoFilled(copy.number, offset, size, value % (1 << 8 * size))] = None
        return watch
