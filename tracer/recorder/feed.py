"""Reads the launches that a process hands to the bounds check, as native/bounds/feed.h lays them out."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from struct import Struct
from typing import NamedTuple

from tracer.recorder import layout
from tracer.session.bounds import Coverage
from tracer.session.places import Dim3

_LENGTH = Struct("<Q")
_KERNEL_CODE = Struct("<3I")
_NEARBY = Struct("<2I")
_LEFT_OUT: tuple[Coverage, ...] = ("library", "no-time", "changed-graph")


class Nearby(NamedTuple):
    offset: int  # of the pointer in the arguments
    is_inside: bool
    start: int
    size: int
    is_freed: bool


@dataclass(frozen=True)
class Entry:
    pid: int
    index: int
    image: Path | None
    architecture: int
    kernel: str
    grid: Dim3
    block: Dim3
    shared_bytes: int
    arguments: bytes
    buffers: tuple[Nearby, ...]
    launch: int  # event numbers
    replay: int | None
    events: tuple[bytes, ...]  # as in the ledger: those two, and the allocations and frees of the buffers


class Feed:
    """One process's, which may still be growing."""

    def __init__(self, folder: Path, pid: int) -> None:
        self._folder, self._pid = folder, pid
        self._position = self._count = 0

    def fresh(self) -> Iterator[Entry]:
        with (self._folder / f"{self._pid}.launches").open("rb") as file:
            file.seek(self._position)
            data = file.read()
        for entry in _pieces(data):
            self._position += _LENGTH.size + len(entry)
            self._count += 1
            yield self._entry(self._count - 1, *_pieces(entry))

    def _entry(
        self, index: int, code: bytes, name: bytes, launch: bytes, replay: bytes, *rest: bytes
    ) -> Entry:
        image, architecture, _ = _KERNEL_CODE.unpack(code)
        _, _, gx, gy, gz, bx, by, bz, shared_bytes, size, _ = layout.LAUNCH.unpack_from(
            launch, layout.EVENT.size
        )
        buffers = []
        for nearby, allocation, free in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            offset, is_inside = _NEARBY.unpack(nearby)
            start, length, *_ = layout.ALLOCATION.unpack_from(allocation, layout.EVENT.size)
            buffers.append(Nearby(offset, bool(is_inside), start, length, bool(free)))
        return Entry(
            self._pid,
            index,
            self._folder / f"{self._pid}.{image}.{architecture}.code" if image else None,
            architecture,
            os.fsdecode(name),
            (gx, gy, gz),
            (bx, by, bz),
            shared_bytes,
            launch[layout.EVENT.size + layout.LAUNCH.size :][:size],
            tuple(buffers),
            _number_of(launch),
            _number_of(replay) if replay else None,
            tuple(filter(None, (launch, replay, *rest[1::3], *rest[2::3]))),
        )


def _number_of(event: bytes) -> int:
    _, _, _, _, number, *_ = layout.EVENT.unpack_from(event)
    return int(number)


def _pieces(data: bytes) -> Iterator[bytes]:
    """The last is left out while it is not whole."""
    start = _LENGTH.size
    while start <= len(data):
        (size,) = _LENGTH.unpack_from(data, start - _LENGTH.size)
        if start + size > len(data):
            return
        yield data[start : start + size]
        start += size + -size % _LENGTH.size + _LENGTH.size


def feeding(folder: Path) -> list[int]:
    """The processes that have launched a kernel of the program's own."""
    return sorted(int(path.stem) for path in folder.glob("*.launches"))


def has_own_code(folder: Path, pid: int) -> bool:
    """A process that has loaded none keeps no tallies."""
    return any((folder / f"{pid}.{name}").exists() for name in ("launches", "tallies"))


def tallies(folder: Path) -> Iterator[tuple[int, dict[Coverage, int], list[int]]]:
    """For each process: the launches that it left out, and how many each entry stands for."""
    for pid in sorted({*feeding(folder), *(int(path.stem) for path in folder.glob("*.tallies"))}):
        counts: list[int] = []
        with suppress(FileNotFoundError):
            counts = [count for (count,) in _LENGTH.iter_unpack((folder / f"{pid}.tallies").read_bytes())]
        left_out, repeats = dict(zip(_LEFT_OUT, counts, strict=False)), counts[len(_LEFT_OUT) :]
        with suppress(FileNotFoundError):  # a process that was killed had not counted its last entries
            entries = sum(1 for _ in _pieces((folder / f"{pid}.launches").read_bytes()))
            repeats += [1] * (entries - len(repeats))
        yield pid, left_out, repeats
