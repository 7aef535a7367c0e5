"""Unpacking a GPU core and checking that it is whole: cuda-gdb aborts on some that are not, with no word."""

import gzip
import lzma
import os
import shutil
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

from tracer.errors import TracerError
from tracer.session.file import MAGIC as SESSION_MAGIC

RUN_INSTEAD = "`tracer run` needs no core, and also works where the driver leaves cores unreadable"
_HOW_TO_DUMP = "a GPU core is written when the program runs with CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1"
_MAX_UNPACKED_BYTES = 256 << 30
_CHUNK_BYTES = 1 << 20
_GZIP, _XZ = b"\x1f\x8b", b"\xfd7zXZ\0"
_ELF_HEADER = struct.Struct("<4s12xHH20xQ12xH2x")
_SECTION_HEADER = struct.Struct("<4xI16xQQ24x")
_ET_CORE, _EM_CUDA = 4, 190
_SHT_NULL, _SHT_NOBITS = 0, 8


def whole_core(path: Path, folder: Path) -> Path:
    """`path` itself, or what it unpacks to in `folder`."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise TracerError(f"{path} is not a regular file", "name the core's own file")
    try:
        core = _unpacked(path, folder)
        with core.open("rb") as file:
            needed, size = _needed_size(file, path), core.stat().st_size
    except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile) as error:
        raise TracerError(f"{path} cannot be unpacked: {error}", "copy it again") from error
    except OSError as error:
        raise TracerError(
            f"cannot read {path}: {error.strerror}", "check the path; unpacking needs room in TMPDIR"
        ) from error
    if size < needed:
        raise TracerError(f"{path} is truncated: it has {size:,} bytes of {needed:,}", RUN_INSTEAD)
    return core


def _unpacked(path: Path, folder: Path) -> Path:
    with path.open("rb") as file:
        magic = file.read(len(_XZ))
    if not magic.startswith((_GZIP, _XZ)):
        return path
    core = folder / "core"
    limit = min(_MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free)
    with (lzma.open if magic == _XZ else gzip.open)(path) as packed, core.open("w+b") as file:
        size = file.write(packed.read(_ELF_HEADER.size))
        # The headers say how much is to come, so a huge core is refused at once, and no excess is unpacked.
        while size < (needed := _needed_size(file, path)):
            if needed > limit:
                raise TracerError(
                    f"{path} would unpack to {needed >> 20:,} MB, and the limit here is {limit >> 20:,} MB",
                    "unpack it yourself, on a disk with room",
                )
            file.seek(size)
            while size < needed:
                if not (chunk := packed.read(_CHUNK_BYTES)):
                    return core
                size += file.write(chunk)
        packed.read(1)  # reaching the end checks the checksum
    return core


def _needed_size(file: BinaryIO, shown: Path) -> int:
    """As far as the part of the core that is there can tell."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    table, count = _section_table(file.read(_ELF_HEADER.size), shown)
    if not count and table + _SECTION_HEADER.size <= size:  # too many for the ELF header's field
        file.seek(table)
        count = _SECTION_HEADER.unpack(file.read(_SECTION_HEADER.size))[2]
    end = table + _SECTION_HEADER.size * max(count, 1)
    if size < end:
        return end
    file.seek(table)
    sections = _SECTION_HEADER.iter_unpack(file.read(end - table))
    return max([end, *(at + length for kind, at, length in sections if kind not in (_SHT_NULL, _SHT_NOBITS))])


def _section_table(header: bytes, shown: Path) -> tuple[int, int]:
    """Its offset, and the number of its entries."""
    if header.startswith(SESSION_MAGIC):
        raise TracerError(f"{shown} is a session, not a core dump", "use `tracer replay`")
    if len(header) < _ELF_HEADER.size or not header.startswith(b"\x7fELF"):
        raise TracerError(f"{shown} is not a core dump, plain or packed with gzip or xz", _HOW_TO_DUMP)
    _, kind, machine, table, count = _ELF_HEADER.unpack(header)
    if kind != _ET_CORE:
        raise TracerError(f"{shown} is a program or a library, not a core dump", _HOW_TO_DUMP)
    if machine != _EM_CUDA:
        raise TracerError(f"{shown} is a core of the host process, which holds no GPU state", _HOW_TO_DUMP)
    if not table:
        raise TracerError(f"{shown} is truncated: it has no section table", RUN_INSTEAD)
    return table, count
