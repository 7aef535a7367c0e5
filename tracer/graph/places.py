"""Finding the user's own line in a stack, on the device and on the host."""

import re
from functools import cache
from itertools import takewhile
from pathlib import PurePath

from msgspec.structs import replace

from tracer.graph.compiled import CompiledCode
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Event, Launch
from tracer.session.places import Frame, Place, Stack, is_pool, is_users
from tracer.source import Sources
from tracer.source.type_names import name_in_symbol, short_name

_RUNTIME_FUNCTION = re.compile(r"cu[A-Z]|cuda[A-Z]|_*(lib)?cudart|__(wrapper__)?device_stub")
_DRIVER_LIBRARY = re.compile(r"libcuda(rt)?\.|libsanitizer")
_OPERATOR = re.compile(r"at::_ops::(\w+)::call|^(cu(?:blas|fft|sparse|solver|dnn|rand)[A-Z]\w+?)(?:_v\d)?$")


def place_of(frame: Frame) -> Place:
    function = short_name(frame.function) if frame.function else None
    if frame.file and frame.line:
        return Place(frame.file, frame.line, function)
    module = PurePath(frame.module).name if frame.module else None
    return Place(
        function=f"{function} in {module}" if function and module else function or module, offset=frame.offset
    )


def users_frames(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if frame.line and is_users(frame.file))


class Places:
    def __init__(self, evidence: Evidence, sources: Sources) -> None:
        self._evidence = evidence
        self._sources = sources
        self._stacks: dict[tuple[int | None, int | None], Stack] = {}
        self._host_stacks: dict[tuple[int | None, int | None, str | None], Stack] = {}
        self._lines = cache(lambda file: evidence.sources.get(file, "").split("\n"))
        self.compiled = CompiledCode(evidence, self.line_text)

    def device_stack(self, pc: int, callers: tuple[int, ...] = ()) -> Stack:
        """`callers` are the calls that were open. Code with no lines gives functions and offsets."""
        return tuple(frame for address in (pc, *callers) for frame in map(_tidy, self._chain(address)))

    def device(self, pc: int, callers: tuple[int, ...] = ()) -> Place:
        stack = self.device_stack(pc, callers)
        return place_of(next(iter(users_frames(stack) or stack), Frame()))

    def host_stack(self, event: Event) -> Stack:
        """Without the driver, the runtime and nvcc's launch stub, which stands at the kernel's own line."""
        key = (event.stack, event.owners, event.kernel if isinstance(event, Launch) else None)
        if key not in self._host_stacks:
            self._host_stacks[key] = self._without_plumbing(event)
        return self._host_stacks[key]

    def _without_plumbing(self, event: Event) -> Stack:
        stack = self._recorded_stack(event)
        shown_from = 0
        for index, frame in enumerate(stack):
            if frame.language == "python":
                break
            if _DRIVER_LIBRARY.match(PurePath(frame.module or "").name) or _is_plumbing(frame, event):
                shown_from = index + 1
            elif is_users(frame.file) or _OPERATOR.search(frame.function or ""):
                break
        return self.compiled.restored(event, stack[shown_from:])

    def python_stack(self, event: Event) -> Stack:
        return tuple(frame for frame in self.host_stack(event) if frame.language == "python")

    def host(self, event: Event) -> Place:
        stack = self.host_stack(event)
        return place_of(next(iter(users_frames(stack) or self.python_stack(event) or stack), Frame()))

    def library_call(self, event: Event) -> str | None:
        """The PyTorch operator or the library function that the user called."""
        stack = self.host_stack(event)
        names = [found for frame in stack if (found := _OPERATOR.search(frame.function or ""))]
        if not names:
            return _algorithm(stack)
        outermost = names[-1]
        return outermost[2] or "aten::" + re.sub(
            r"_(Tensor|Scalar|device|dim|dtype|int|other|self)\w*?(?=(_out)?$)", "", outermost[1]
        )

    def runtime_call(self, event: Event) -> str:
        """The CUDA function that the program called, such as cudaMemcpy, or else the driver's."""
        stack = self._recorded_stack(event)
        names = [short_name(frame.function) for frame in stack if frame.function and not is_users(frame.file)]
        return next((name for name in reversed(names) if re.fullmatch(r"cuda[A-Z]\w+", name)), event.api)

    def is_pool_block(self, allocation: Allocation) -> bool:
        """Whether a framework's caching allocator asked for it, to hand out in pieces."""
        is_piece = (
            allocation.kind == "tensor" or self._evidence.pools_off or self._evidence.memcheck == "tensors"
        )
        return not is_piece and any(map(is_pool, self.host_stack(allocation)))

    def line_text(self, place: Place | Frame) -> str:
        return "".join(self._lines(place.file)[place.line - 1 : place.line]) if place.line else ""

    def _recorded_stack(self, event: Event) -> Stack:
        ledger, key = self._evidence.ledger, (event.stack, event.owners)
        if ledger and key not in self._stacks:
            self._stacks[key] = tuple(map(self._corrected, ledger.stack_of(event)))
        return self._stacks.get(key, ())

    def _corrected(self, frame: Frame) -> Frame:
        if not frame.file or not frame.line or frame.file in self._evidence.sources:
            return frame
        # nvcc credits some inline functions to its own temporary file, though with their real lines.
        if frame.file.endswith(".cudafe1.cpp") and frame.function:
            name = short_name(frame.function).rpartition("::")[2]
            return replace(frame, file=self._sources.file_defining(name, frame.line) or frame.file)
        # An installed package's debug information names files on the machine that built it.
        is_installed = frame.module and not is_users(frame.module) and is_users(frame.file)
        return replace(frame, file=None, line=None) if is_installed else frame

    def _chain(self, pc: int) -> Stack:
        code = self._evidence.code
        function = code.function_at(pc)
        if function is None:
            return (Frame(function=code.externals.get(pc), offset=None if pc in code.externals else pc),)
        chain = code.chain_at(pc)
        if not chain or not chain[0].line:
            start = max((address for address in function.entries if address <= pc), default=function.address)
            return (Frame(function=function.entries.get(start, function.name), offset=pc - start),)
        compiled_from = chain[-1].file
        if compiled_from not in self._evidence.sources and (
            found := self._sources.locate_embedded(function.symbol)
        ):
            file, first_line = found
            return tuple(
                replace(frame, file=file, line=first_line + frame.line - 1)
                if frame.file == compiled_from and frame.line
                else frame
                for frame in chain
            )
        return chain


def _algorithm(stack: Stack) -> str | None:
    """The function of cub or thrust that the user's innermost frame called."""
    called = list(takewhile(lambda frame: not is_users(frame.file), stack))[-1:]
    names = (short_name(frame.function or "") for frame in called)
    return next(
        (name for name in names if name.startswith(("cub::", "thrust::")) and "vector" not in name), None
    )


def _tidy(frame: Frame) -> Frame:
    """nvcc puts what has internal linkage in a namespace named after the file."""
    return (
        replace(frame, function=re.sub(r"_INTERNAL_\w+::", "", frame.function)) if frame.function else frame
    )


def _is_plumbing(frame: Frame, event: Event) -> bool:
    name = short_name(frame.function or "").rpartition("::")[2]
    if isinstance(event, Launch) and name == name_in_symbol(event.kernel):
        return True
    return bool(_RUNTIME_FUNCTION.match(name)) and (name.startswith("_") or not is_users(frame.file))
