"""The variables of the user's host frames, from the snapshots that the recorder saved of a thread."""

import re
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from tracer.binaries.symbols import has_lines, symbolise
from tracer.capture.host.declarations import Declarations, Scope
from tracer.capture.host.sources import MAX_FILE_BYTES, source_text
from tracer.debugger import host_files, host_frames
from tracer.debugger.channel import Channel, RefusedError
from tracer.errors import DebuggerError, describe
from tracer.recorder.thread_snapshots import (
    AT_FAULT,
    PAGE,
    CodeMapping,
    ThreadSnapshot,
    read_snapshot,
    snapshot_paths,
)
from tracer.session.evidence import Evidence
from tracer.session.observed import FrameValues, HostState
from tracer.session.places import Frame, Stack, is_users

_MAX_FRAMES = 24  # of the user's, in one snapshot
_MAX_MODULE_BYTES = 512 << 20
_SECONDS = 10.0  # after which no further native frame is read
_LATE_SECONDS = 1.0  # by which the report of a fault may be put off
_POLL_SECONDS = 0.02
# These may have been built with debug information, in a folder that looks like a user's.
_NOT_USERS = re.compile(
    r"/(lib)?python[\d.]*[dt]?(\.so[^/]*)?$|/lib-dynload/|/lib(tracer_recorder|cuda|torch\w*|c10\w*)\.so"
)


def read_frames(folder: Path, pid: int) -> dict[int, tuple[FrameValues, ...]]:
    """By the snapshots' keys: the user's native frames, innermost first, and then the Python ones."""
    return _Reading().frames({key: read_snapshot(path) for key, path in snapshot_paths(folder, pid).items()})


class FramesAtFault:
    """Reads the snapshot of a fault on a thread of its own. It may be saved after the notice."""

    def __init__(self, folder: Path, pid: int) -> None:
        self._reading = _Reading()
        self._frames: tuple[FrameValues, ...] = ()
        self._problem: str | None = None
        self._is_due = threading.Event()
        self._thread = threading.Thread(target=self._read, args=(folder, pid), daemon=True)
        self._thread.start()

    def _read(self, folder: Path, pid: int) -> None:
        try:
            while AT_FAULT not in snapshot_paths(folder, pid) and not self._is_due.wait(_POLL_SECONDS):
                pass
            if path := snapshot_paths(folder, pid).get(AT_FAULT):
                self._frames = self._reading.frames({AT_FAULT: read_snapshot(path)})[AT_FAULT]
        except Exception as error:  # nothing here may cost the report
            self._problem = describe(error)

    def add_to(self, evidence: Evidence) -> None:
        self._is_due.set()
        self._thread.join(max(_LATE_SECONDS, self._reading.started + 2 * _LATE_SECONDS - time.monotonic()))
        frames, problem = self._frames, self._problem
        if self._thread.is_alive():
            self._reading.give_up(problem := "they took too long to read")
            self._thread.join(_LATE_SECONDS / 4)
        if frames:
            evidence.observed.states.append(HostState(None, frames))
        stacks = evidence.ledger.stacks.values() if evidence.ledger else ()
        if problem and any(is_users(frame.file) for stack in stacks for frame in stack):
            evidence.gaps.append(f"the host's variables: {problem}")


@dataclass(frozen=True)
class _Module:
    path: str
    bias: int
    may_be_users: bool


class _Reading:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self._channel: Channel | None = None
        self._is_given_up = False
        self._known: dict[Hashable, object] = {}
        self._module_of = cache(_module_of)
        self._declarations = cache(_declarations)
        self._scope_at = cache(self._find_scope)

    def give_up(self, reason: str) -> None:
        self._is_given_up = True
        if self._channel:
            self._channel.give_up(reason)

    def frames(self, snapshots: dict[int, ThreadSnapshot]) -> dict[int, tuple[FrameValues, ...]]:
        native = self._native_frames(snapshots)
        return {
            key: (
                *native.get(key, ()),
                *[frame for frame in snapshot.python if is_users(frame.file)][:_MAX_FRAMES],
            )
            for key, snapshot in snapshots.items()
        }

    def _native_frames(self, snapshots: dict[int, ThreadSnapshot]) -> dict[int, list[FrameValues]]:
        places = {key: dict(self._code_addresses(snapshot)) for key, snapshot in snapshots.items()}
        modules = {address: module for found in places.values() for address, module in found.items()}
        chains = symbolise(
            {at: (Frame(module=m.path, offset=at - m.bias),) for at, m in modules.items() if m.may_be_users}
        )
        chains = {at: chain for at, chain in chains.items() if any(is_users(frame.file) for frame in chain)}
        if not chains:
            return {}
        users = {modules[address] for address in chains}
        links = {f"module{index}": module for index, module in enumerate(users)}
        self._channel = Channel(
            host_frames.SETTINGS, {name: Path(module.path) for name, module in links.items()}, hurried=True
        )
        with closing(self._channel) as channel:
            if self._is_given_up:
                return {}
            try:
                links |= _write_unwind_files(set(modules.values()) - users, channel.folder)
                channel.wait_until_ready()
                for name, module in links.items():
                    host_frames.load_module(channel, name, module.bias)
                return {
                    key: list(self._read_snapshot(channel, key, snapshot, chains))
                    for key, snapshot in snapshots.items()
                    if not chains.keys().isdisjoint(places[key])
                }
            except OSError as error:
                raise DebuggerError(f"cannot give cuda-gdb a snapshot: {describe(error)}") from error

    def _code_addresses(self, snapshot: ThreadSnapshot) -> Iterator[tuple[int, _Module]]:
        """Every place at which a frame could be: the PC, and the calls before the stack's words."""
        if snapshot.pages:
            words = np.unique(np.frombuffer(snapshot.stack + (snapshot.pc + 1).to_bytes(8, "little"), "<u8"))
            bounds = np.array([(mapping.start, mapping.end) for mapping in snapshot.code], "<u8")
            for mapping, (first, end) in zip(snapshot.code, words.searchsorted(bounds, "right"), strict=True):
                if first < end and (module := self._module_of(mapping)):
                    yield from ((int(word) - 1, module) for word in words[first:end])

    def _read_snapshot(
        self, channel: Channel, key: int, snapshot: ThreadSnapshot, chains: dict[int, Stack]
    ) -> Iterator[FrameValues]:
        core = channel.folder / f"core{key}"
        core.write_bytes(host_files.core_file(snapshot.registers, snapshot.floats, snapshot.pages))
        pcs = host_frames.open_core(channel, core.name)
        core.unlink()
        for level, frame in list(_users_frames(pcs, chains))[:_MAX_FRAMES]:
            if time.monotonic() > self.started + _SECONDS:
                return
            scope = self._scope_at(frame.file, frame.line)
            reader = host_frames.FrameReader(channel, self._known, level, (pcs[level], frame), snapshot)
            with suppress(RefusedError):
                variables = reader.read(scope.initialised, scope.statics, scope.others)
                yield FrameValues(frame.function, frame.file or "", frame.line or 0, variables)

    def _find_scope(self, file: str, line: int) -> Scope:
        """With no source, no local is known to be initialised, and only arguments are read."""
        declarations = self._declarations(file)
        return declarations.scope_at(line) if declarations else Scope()


def _users_frames(pcs: list[int], chains: dict[int, Stack]) -> Iterator[tuple[int, Frame]]:
    """gdb's levels, with the names and lines that the ledger's stacks have."""
    for pc, group in groupby(range(len(pcs)), pcs.__getitem__):
        levels = list(group)
        chain = chains.get(pc - 1 if levels[0] else pc)
        if chain and len(levels) % len(chain) == 0:  # a recursive call repeats it
            frames = zip(levels, chain * (len(levels) // len(chain)), strict=True)
            yield from ((level, frame) for level, frame in frames if is_users(frame.file))


def _module_of(mapping: CodeMapping) -> _Module | None:
    path = Path(mapping.path)
    with suppress(OSError, ELFError), path.open("rb") as file:
        elf = ELFFile(file)
        for segment in elf.iter_segments("PT_LOAD"):
            start, size = segment["p_offset"], segment["p_filesz"]
            if segment["p_flags"] & 1 and start - start % PAGE <= mapping.offset < start + size:
                bias = mapping.start - mapping.offset + start - segment["p_vaddr"]
                is_readable = path.stat().st_size <= _MAX_MODULE_BYTES and not _NOT_USERS.search(mapping.path)
                return _Module(mapping.path, bias, is_readable and has_lines(path, elf))
    return None


def _write_unwind_files(modules: set[_Module], folder: Path) -> dict[str, _Module]:
    """Smallest first, as gdb reads one table after another until it has found a frame's."""
    sizes = {}
    for index, module in enumerate(modules):
        with suppress(ELFError), open(module.path, "rb") as file:
            if content := host_files.unwind_file(ELFFile(file)):
                sizes[f"unwind{index}", module] = (folder / f"unwind{index}").write_bytes(content)
    return dict(sorted(sizes, key=sizes.__getitem__))


def _declarations(file: str) -> Declarations | None:
    with suppress(OSError):
        if Path(file).is_file() and Path(file).stat().st_size <= MAX_FILE_BYTES:
            return Declarations(source_text(Path(file)))
    return None
