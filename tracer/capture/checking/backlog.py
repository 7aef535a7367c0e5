"""The launches that wait to be checked, and the order in which they are."""

from collections import deque
from contextlib import suppress
from pathlib import Path

from tracer import toolchain
from tracer.bounds.judging import Witness, check
from tracer.bounds.launch import Buffer, Pointer, Subject, coordinates
from tracer.bounds.search import Kernel
from tracer.capture.checking.images import is_ptx, module_of
from tracer.capture.checking.results import Result, Stray
from tracer.errors import TracerError
from tracer.recorder.feed import Entry
from tracer.sass.setting import Setting
from tracer.session.bounds import Coverage
from tracer.session.code import Code
from tracer.session.memory import Memory, Snapshot


class _Queue:
    """One kernel's launches. A loop's first and last turns are the likeliest to be wrong, and go first."""

    def __init__(self) -> None:
        self.entries: deque[Entry] = deque()
        self.is_read = False
        self.kernel: Kernel | None = None
        self.banks = Snapshot()
        self.missing_tool: str | None = None
        self.answers: dict[object, Coverage] = {}
        self._takes_latest = True

    def take(self) -> Entry:
        self._takes_latest = not self._takes_latest
        return self.entries.pop() if self._takes_latest else self.entries.popleft()


class Backlog:
    """Kernels take turns, so that one with many launches does not starve the others."""

    def __init__(self) -> None:
        self._queues: dict[tuple[Path | None, str], _Queue] = {}
        self._turns: deque[_Queue] = deque()
        self._first_faults: dict[int, int] = {}  # the entry, by process

    def __bool__(self) -> bool:
        return bool(self._turns)

    def add(self, entry: Entry) -> None:
        queue = self._queues.setdefault((entry.image, entry.kernel), _Queue())
        if not queue.entries:
            self._turns.append(queue)
        queue.entries.append(entry)

    def check_next(self) -> Result:
        queue = self._turns.popleft()
        entry = queue.take()
        if queue.entries:
            self._turns.append(queue)
        if entry.index > self._first_faults.get(entry.pid, entry.index):
            return Result(entry.pid, entry.index, "no-time")
        if not queue.is_read:
            self._read_code(entry)
        if queue.kernel is None:
            return Result(entry.pid, entry.index, "no-code", missing_tool=queue.missing_tool)
        subject = _subject(entry, queue.kernel, queue.banks)
        key = subject.essence(queue.kernel.needs.constants)
        answer = queue.answers.get(key) or check(queue.kernel, subject)
        if not isinstance(answer, Witness):
            queue.answers[key] = answer
            return Result(entry.pid, entry.index, answer)
        self._first_faults[entry.pid] = entry.index
        touch = answer.touch
        block, thread = coordinates(touch.block, entry.grid), coordinates(touch.thread, entry.block)
        return Result(
            entry.pid,
            entry.index,
            "whole",
            Stray(answer.breach, answer.site.pc, block, thread, touch.address),
        )

    def _read_code(self, entry: Entry) -> None:
        """For all the image's kernels that wait, as most of nvdisasm's time goes into starting."""
        queues = {
            name: q for (image, name), q in self._queues.items() if image == entry.image and not q.is_read
        }
        for queue in queues.values():
            queue.is_read = True
        if entry.image is None or not entry.image.exists():
            return
        tools = ["nvdisasm", *["ptxas"] * is_ptx(entry.image)]
        if missing := next((tool for tool in tools if not toolchain.find(tool)), None):
            for queue in queues.values():
                queue.missing_tool = missing
            return
        with suppress(TracerError):
            module = module_of(entry.image, entry.architecture)
            for name in queues.keys() & module.cubin.functions.keys():
                module.want(name)
            code = Code(
                module.cubin.architecture, module.functions(with_lines=False), externals=module.externals
            )
            for function in code.functions:
                if function.symbol in queues:
                    queues[function.symbol].kernel = Kernel(code, function)
                    queues[function.symbol].banks = Snapshot(module.fixed_segments(function.symbol))


def _subject(entry: Entry, kernel: Kernel, banks: Snapshot) -> Subject:
    setting = Setting(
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
    return Subject(setting, tuple(pointers))
