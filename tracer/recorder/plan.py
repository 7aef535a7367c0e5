"""A watched rerun's orders and answers, as native/watches/plan.h defines and explains them."""

import enum
from collections.abc import Sequence
from ctypes import Structure, c_uint8, c_uint32, c_uint64, sizeof
from pathlib import Path

MAX_ORDERS, MAX_CHANGES, _MAX_HOPS, _MAX_TRAIL = 256, 1024, 32, 8


class Kind(enum.IntEnum):
    SAVE_FRAMES = 1
    KEEP_BUFFER = 2
    WATCH_BYTES = 3
    FOLLOW_SOURCE = 4
    WAIT_AFTER = 5


def _fields(type: type, names: str) -> list[tuple[str, type]]:
    return [(name, type) for name in names.split()]


class Mark(Structure):
    _fields_ = _fields(c_uint64, "site ordinal earliest_number number thread address")


class Change(Structure):
    _fields_ = _fields(c_uint64, "event offset changed_bytes") + _fields(c_uint8 * 8, "before after")


class Hop(Structure):
    _fields_ = _fields(c_uint64, "key ordinal offset")


class HostStore(Structure):
    _fields_ = _fields(c_uint32, "stack python frames is_copy")


class Order(Structure):
    _fields_ = (
        *_fields(c_uint32, "kind host_writes"),
        *_fields(Mark, "at buffer"),
        *_fields(c_uint64, "offset size element"),
        ("value", c_uint64),
        *_fields(c_uint32, "is_done error"),
        *_fields(c_uint64, "count hop_count"),
        ("hops", Hop * _MAX_HOPS),
        ("trail", HostStore * _MAX_TRAIL),
        ("changes", Change * MAX_CHANGES),
    )

    def latest_changes(self, most: int) -> list[Change]:
        first = max(self.count - min(most, MAX_CHANGES), 0)
        return [self.changes[index % MAX_CHANGES] for index in range(first, self.count)]


def write_plan(folder: Path, orders: Sequence[Order]) -> None:
    (folder / "plan").write_bytes(b"".join(map(bytes, orders)))


def read_answers(folder: Path) -> dict[int, list[Order]]:
    """By process id. An order's key, which names its frames and its kept bytes, is its position from 1."""
    files = {int(path.stem): path.read_bytes() for path in folder.glob("*.answers")}
    return {
        pid: list((Order * (len(data) // sizeof(Order))).from_buffer_copy(data))
        for pid, data in files.items()
    }


def kept_bytes(folder: Path, pid: int, key: int) -> bytes:
    return (folder / f"{pid}.{key}.bytes").read_bytes()
