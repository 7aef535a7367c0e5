"""Evidence from a GPU core dump. It has no ledger, and memory that it lacks may well have been mapped."""

import gzip
import lzma
import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tracer.capture.options import Capture
from tracer.capture.snapshot import page_reader, take_snapshot
from tracer.capture.sources import add_sources
from tracer.debugger import targets
from tracer.errors import DebuggerError, TracerError
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory

MAX_UNPACKED_BYTES = 64 << 30
_CHUNK_BYTES = 4 << 20
_ELF_HEADER = struct.Struct("<4s12xHH20xQ10xHH2x")
_ET_CORE, _EM_CUDA = 4, 190
_HOW_TO_DUMP = "a GPU core is written when the program runs with CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1"
_RUN_INSTEAD = "`tracer run` needs no core, and also works where the driver leaves cores unreadable"


@contextmanager
def open_core(path: Path, source_folders: Sequence[Path] = ()) -> Iterator[Capture]:
    with ExitStack() as cleanup:
        try:
            core = _unpacked(path, Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tracer-"))))
            _check_whole(core, path)
            written = path.stat().st_mtime
        except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile) as error:
            raise TracerError(f"{path} cannot be unpacked: {error}", "copy it again") from error
        except OSError as error:
            raise TracerError(
                f"cannot read {path}: {error.strerror}", "check the path; unpacking needs room in TMPDIR"
            ) from error
        gpu = targets.start_opening_core(core)
        cleanup.callback(gpu.channel.close)
        evidence = Evidence(outcome="gpu-fault", method="core", time=written)
        try:
            targets.wait_until_open(gpu)
            take_snapshot(gpu, evidence)
        except DebuggerError as error:
            problem = targets.complaint(gpu) or error.problem
            if evidence.stop is None:
                remedy = f"try another release of cuda-gdb; {_RUN_INSTEAD}"
                raise DebuggerError(f"{path} could not be read: {problem}", remedy) from error
            evidence.gaps.append(f"the rest of the core: {problem}")
        add_sources(evidence, source_folders)
        yield Capture(evidence, Memory(evidence.memory, page_reader(gpu, live=False)), gpu)


def _unpacked(path: Path, folder: Path) -> Path:
    with path.open("rb") as file:
        magic = file.read(6)
    if not magic.startswith((b"\x1f\x8b", b"\xfd7zXZ\0")):
        return path
    core = folder / "core"
    limit = min(MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free)
    with (gzip.open if magic[0] == 0x1F else lzma.open)(path) as packed, core.open("wb") as file:
        header = packed.read(_ELF_HEADER.size)
        # The section table comes last, so the header gives the size before anything is unpacked.
        size = _declared_size(header, path)
        if size > limit:
            raise TracerError(
                f"{path} would unpack to {size >> 20:,} MB, and the limit here is {limit >> 20:,} MB",
                "unpack it yourself, on a disk with room",
            )
        file.write(header)
        while file.tell() < limit and (chunk := packed.read(_CHUNK_BYTES)):
            file.write(chunk)
    return core


def _check_whole(core: Path, shown: Path) -> None:
    """cuda-gdb aborts on some truncated cores, with no word of why."""
    with core.open("rb") as file:
        needed = _declared_size(file.read(_ELF_HEADER.size), shown)
    size = core.stat().st_size
    if size < needed or not needed:
        whole = f" of {needed:,}" if needed else ", and no section table"
        raise TracerError(f"{shown} is truncated: it has {size:,} bytes{whole}", _RUN_INSTEAD)


def _declared_size(header: bytes, shown: Path) -> int:
    if len(header) < _ELF_HEADER.size or not header.startswith(b"\x7fELF"):
        is_session = header.startswith(b"\x89TRACER")
        raise TracerError(
            f"{shown} is not a core dump",
            "it is a session: use `tracer replay`" if is_session else _HOW_TO_DUMP,
        )
    _, kind, machine, table, entry_size, entries = _ELF_HEADER.unpack(header)
    if kind != _ET_CORE:
        raise TracerError(f"{shown} is a program or a library, not a core dump", _HOW_TO_DUMP)
    if machine != _EM_CUDA:
        raise TracerError(f"{shown} is a core of the host process, which holds no GPU state", _HOW_TO_DUMP)
    return int(table + entry_size * entries)
