"""Reads the snapshots that native/snapshots/frames.c saves of a thread."""

import math
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from tracer.errors import LedgerError
from tracer.session.observed import FrameValues

AT_FAULT = 0
PAGE = 4096

_HEAD = struct.Struct("<4Q216s512s")
_RECORD = struct.Struct("<c3xIQ")  # native/snapshots/python_locals.c
_KEY = re.compile(r"\w+(\.\w+)*(\[\d]|\.size\(\))?")  # a dictionary's keys may be any text
_PC, _SP = 16, 19  # among the registers
_FILE_MAPPING = re.compile(rb"^(\w+)-(\w+) .(..). (\w+) \S+ \d+ +(/.*)$", re.M)


@dataclass(frozen=True)
class CodeMapping:
    start: int
    end: int
    offset: int  # in the file
    path: str


@dataclass(frozen=True)
class ThreadSnapshot:
    registers: bytes  # these two as an x86-64 core has them
    floats: bytes | None
    pages: dict[int, memoryview]  # empty where native frames are not saved
    code: list[CodeMapping]
    data: list[range]  # the writable parts of files
    python: tuple[FrameValues, ...]  # innermost first, the user's or not

    @property
    def pc(self) -> int:
        return int(memoryview(self.registers).cast("Q")[_PC])

    @property
    def stack(self) -> bytes:
        sp = memoryview(self.registers).cast("Q")[_SP]
        first = end = sp - sp % PAGE
        while end in self.pages:
            end += PAGE
        return b"".join(self.pages[page] for page in range(first, end, PAGE))[sp % PAGE // 8 * 8 :]

    def holds(self, address: int) -> bool:
        return address - address % PAGE in self.pages

    def read(self, address: int, size: int) -> bytes:
        """A page that was not saved reads as zeros."""
        pages = range(address - address % PAGE, address + size, PAGE)
        return b"".join(self.pages.get(page, bytes(PAGE)) for page in pages)[address % PAGE :][:size]

    def lacks_data_at(self, address: int) -> bool:
        """There a debugger would read the module's file, and so give a variable's initial value."""
        return not self.holds(address) and any(address in span for span in self.data)


def snapshot_paths(folder: Path, pid: int) -> dict[int, Path]:
    """By key."""
    return dict(sorted((int(path.name.split(".")[1]), path) for path in folder.glob(f"{pid}.*.frames")))


def read_snapshot(path: Path) -> ThreadSnapshot:
    try:
        data = memoryview(path.read_bytes())
        maps_size, count, python_size, has_floats, registers, floats = _HEAD.unpack_from(data)
        addresses = struct.unpack_from(f"<{count}Q", data, _HEAD.size + maps_size)
        first_page = _HEAD.size + maps_size + 8 * count
        if len(data) != first_page + count * PAGE + python_size:
            raise ValueError("it has the wrong size")
        python = _python_frames(data[len(data) - python_size :])
    except (OSError, ValueError, OverflowError, LookupError, struct.error) as error:
        raise LedgerError(f"cannot read the snapshot {path.name}: {error}") from error
    mappings = _FILE_MAPPING.findall(data[_HEAD.size : _HEAD.size + maps_size])
    return ThreadSnapshot(
        registers,
        floats if has_floats else None,
        {address: data[first_page + i * PAGE :][:PAGE] for i, address in enumerate(addresses)},
        [
            CodeMapping(int(start, 16), int(end, 16), int(offset, 16), os.fsdecode(name))
            for start, end, mode, offset, name in mappings
            if mode.endswith(b"x")
        ],
        [range(int(start, 16), int(end, 16)) for start, end, mode, _, _ in mappings if mode.startswith(b"w")],
        python,
    )


def _python_frames(data: memoryview) -> tuple[FrameValues, ...]:
    frames: list[FrameValues] = []
    file, line, at = "", 0, 0
    while at < len(data):
        kind, length, value = _RECORD.unpack_from(data, at)
        at += _RECORD.size + 4 * length
        # A path may hold surrogates. A name that another thread freed meanwhile is garbage, and no key.
        text = str(data[at - 4 * length : at], "utf-32-le", "surrogatepass" if kind == b"L" else "replace")
        if kind == b"L":
            file, line = text, value
        elif kind == b"N":
            frames.append(FrameValues(text, file, line))
        elif _KEY.fullmatch(text):
            (real,) = struct.unpack("<d", value.to_bytes(8, "little"))
            number = {b"+": value, b"-": -value, b"f": real}[kind]
            if math.isfinite(number) and (kind != b"-" or value <= 1 << 63):  # a session holds 64 bits
                frames[-1].variables.setdefault(text, number)
    return tuple(frames)
