"""The launches that wait to be checked, and the order in which they are."""

import os
from collections import deque
from collections.abc import Iterator
from itertools import tee
from pathlib import Path

from tracer.bounds.judging import Witness, check
from tracer.bounds.launch import Buffer, Pointer, Subject, coordinates
from tracer.bounds.search import Kernel
from tracer.capture.checking.listings import Key, Listing, key_of
from tracer.capture.checking.results import Result, Stray
from tracer.recorder.feed import Entry
from tracer.sass.emulate.launch_state import LaunchState
from tracer.session.bounds import Coverage
from tracer.session.code import Code
from tracer.session.memory import Memory, Snapshot


class _Queue:
    """One kernel's launches. A loop's first and last turns are the likeliest to be wrong, and go first."""

    def __init__(self, key: Key) -> None:
        self.key = key
        self.entries: deque[Entry] = deque()
        self.kernel: Kernel | None = None
        self.checks: dict[object, Iterator[Witness | Coverage]] = {}  # shared by launches that reach alike
        self._takes_latest = True

    def take(self) -> Entry:
        self._takes_latest = not self._takes_latest
        return self.entries.pop() if self._takes_latest else self.entries.popleft()


class Backlog:
    """Every launch has a first look before any has a second. Kernels take turns, so that none is starved."""

    def __init__(self) -> None:
        self._queues: dict[tuple[Path | None, str], _Queue] = {}
        self._listings: dict[Key, Listing] = {}
        self._unread: list[_Queue] = []
        self._turns: deque[_Queue] = deque()
        self._begun: deque[tuple[Entry, Iterator[Witness | Coverage]]] = deque()
        self._first_faults: dict[int, int] = {}  # the entry, by process

    def __bool__(self) -> bool:
        """Whether there is work to do now."""
        return bool(self._turns or self._begun)

    @property
    def awaits_code(self) -> bool:
        return bool(self._unread)

    def add(self, entry: Entry) -> None:
        if (entry.image, entry.kernel) not in self._queues:
            self._queues[entry.image, entry.kernel] = _Queue(key_of(entry))
        queue = self._queues[entry.image, entry.kernel]
        if not queue.entries:
            (self._turns if queue.key in self._listings else self._unread).append(queue)
        queue.entries.append(entry)

    def receive(self, listing: Listing) -> None:
        """Short kernels go first: when time runs out, more have been looked at."""
        self._listings.update(dict.fromkeys(listing.keys, listing))
        lengths = {f.symbol: len(f.instructions) for f in listing.code.functions} if listing.code else {}
        ready = [queue for queue in self._unread if queue.key in self._listings]
        self._unread = [queue for queue in self._unread if queue.key not in self._listings]
        self._turns.extend(sorted(ready, key=lambda queue: lengths.get(queue.entries[0].kernel, 0)))

    def keep_share(self, share: int, shares: int) -> None:
        for queue in (*self._turns, *self._unread):
            queue.entries = deque(entry for entry in queue.entries if entry.index % shares == share)
        self._unread = [queue for queue in self._unread if queue.entries]
        self._turns = deque(queue for queue in self._turns if queue.entries)
        self._begun = deque(pair for pair in self._begun if pair[0].index % shares == share)

    def advance(self) -> Result | None:
        """A launch's later result replaces its earlier one."""
        entry, answers = self._begin() if self._turns else self._begun.popleft()
        is_moot = entry.index > self._first_faults.get(entry.pid, entry.index)
        answer = None if is_moot else next(answers, None)
        if answer is None:
            return None
        if not isinstance(answer, Witness):
            self._begun.append((entry, answers))
            missing_tool = self._listings[self._queues[entry.image, entry.kernel].key].missing_tool
            return Result(entry.pid, entry.index, answer, missing_tool=missing_tool)
        self._first_faults[entry.pid] = entry.index
        touch = answer.touch
        block, thread = coordinates(touch.block, entry.grid), coordinates(touch.thread, entry.block)
        stray = Stray(answer.breach, answer.site.is_read, answer.site.pc, block, thread, touch.address)
        return Result(entry.pid, entry.index, "whole", stray)

    def _begin(self) -> tuple[Entry, Iterator[Witness | Coverage]]:
        queue = self._turns.popleft()
        entry = queue.take()
        if queue.entries:
            self._turns.append(queue)
        return entry, self._answers(entry, queue)

    def _answers(self, entry: Entry, queue: _Queue) -> Iterator[Witness | Coverage]:
        try:
            listing = self._listings[queue.key]
            queue.kernel = queue.kernel or _kernel_in(listing.code, entry.kernel)
            if queue.kernel is None:
                yield "no-code"
                return
            subject = _subject(entry, queue.kernel, listing.banks[entry.kernel])
            key = subject.essence(queue.kernel.needs.constants)
            is_first = key not in queue.checks
            if is_first:
                queue.checks[key] = check(queue.kernel, subject)
            queue.checks[key], answers = tee(queue.checks[key])
            for answer in answers:
                has_other_addresses = isinstance(answer, Witness) and not is_first
                yield from check(queue.kernel, subject) if has_other_addresses else [answer]
        except Exception:  # odd code in one kernel must not end the check of the others
            if os.environ.get("TRACER_DEBUG"):
                raise
            yield "no-code"


def _kernel_in(code: Code | None, symbol: str) -> Kernel | None:
    return next((Kernel(code, f) for f in code.functions if f.symbol == symbol), None) if code else None


def _subject(entry: Entry, kernel: Kernel, banks: Snapshot) -> Subject:
    launch_state = LaunchState(
        code=kernel.code,
        memory=Memory(banks),
        kernel=kernel.function,
        grid=entry.grid,
        block=entry.block,
        block_index=(0, 0, 0),
        first_thread=0,
        arguments=entry.arguments,
        shared_bytes=entry.shared_bytes,
    )
    pointers = []
    for offset in dict.fromkeys(nearby.offset for nearby in entry.buffers):
        around = [
            (n.is_inside, Buffer(n.start, n.size, n.is_freed)) for n in entry.buffers if n.offset == offset
        ]
        inside = next((buffer for is_inside, buffer in around if is_inside), None)
        pointers.append(
            Pointer(offset, inside, tuple(buffer for is_inside, buffer in around if not is_inside))
        )
    return Subject(launch_state, tuple(pointers))
