"""Reads a ledger file, whether its process is running, stopped or dead."""

import os
import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, starmap
from operator import attrgetter
from pathlib import Path

from tracer.errors import LedgerError
from tracer.recorder import layout
from tracer.recorder.records import Decoder
from tracer.session.evidence import HostCrash
from tracer.session.ledger import Ledger
from tracer.session.places import Stack

_RUN_AGAIN = "run the program under tracer again"
_TRIES = 4
_IDENTITY = 16  # the bytes of an event that end with its number


@dataclass(frozen=True)
class Summary:
    """What the header alone says."""

    initialised: bool  # cuInit was called
    init_result: int | None  # None until it has returned
    rank: int | None
    command: list[str]
    device: int | None  # of the last launch
    launches: int
    guarded: int
    unguarded: dict[str, int]
    unquarantined: int
    poison: int | None  # the byte that fresh memory was filled with
    probe_failed: bool  # a fault may have stayed latched
    driver_errors: str  # the first that the driver printed to standard error
    slack_writes: int
    uses_pool: bool  # a framework's caching allocator has asked for memory
    crashed: bool
    fatal_result: int | None  # the first error that ended a context


@dataclass(frozen=True)
class Recording(Summary):
    ledger: Ledger
    crash: HostCrash | None


def ledgers(directory: Path) -> dict[int, Path]:
    """By process id. A process has one once it has used the driver, or crashed."""
    return {int(path.stem): path for path in sorted(directory.glob("*.ledger")) if _is_begun(path)}


def summarise(path: Path) -> Summary:
    return _summary(_header(path, _read(path, layout.HEADER_SIZE)))


def read_ledger(path: Path, kept: Sequence[bytes] = ()) -> Recording:
    """`kept` are copies of events, which the file may no longer hold."""
    data = _read(path)
    header = _header(path, data)
    try:
        if _read(path) == data:
            return _recording(data, header, list(_blocks(data, header)), kept)
        # A busy writer can reuse every block while the reader waits for a processor.
        copies = (_settled(path) for _ in range(_TRIES))
        return _recording(*max(copies, key=lambda copy: len(copy[2])), kept)
    except (struct.error, LookupError, ValueError) as error:
        raise LedgerError(f"the ledger {path} is damaged: {error}", _RUN_AGAIN) from error


def read_stacks(path: Path, references: Iterable[tuple[int, int]]) -> list[Stack]:
    """Those that no event names, each by its native and its Python part."""
    decoder = Decoder(_read(path), [])
    return [decoder.stack(native, python) for native, python in references]


def _is_begun(path: Path) -> bool:
    """False for a file whose process was stopped or killed while creating it."""
    return path.stem.isdecimal() and any(_read(path, len(layout.MAGIC)))


def _read(path: Path, size: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise LedgerError(f"cannot read the ledger {path}: {error.strerror}", _RUN_AGAIN) from error


def _header(path: Path, data: bytes) -> layout.Header:
    if len(data) < layout.HEADER_SIZE or not data.startswith(layout.MAGIC):
        raise LedgerError(f"{path} is not a whole ledger", _RUN_AGAIN)
    header = layout.Header(*layout.HEADER.unpack_from(data))
    if header.version != layout.VERSION:
        raise LedgerError(
            f"{path} is in ledger format {header.version}, and this tracer reads format {layout.VERSION}",
            "reinstall tracer, so that its recorder library is rebuilt",
        )
    return header


def _blocks(data: bytes, header: layout.Header) -> Iterator[tuple[int, int]]:
    """The start and size of each block that holds an event."""
    end = layout.HEADER_SIZE + header.chunks * layout.CHUNK_SIZE
    if end > len(data):
        raise ValueError("it ends early")
    for chunk in range(layout.HEADER_SIZE, end, layout.CHUNK_SIZE):
        (size,) = layout.CHUNK.unpack_from(data, chunk)
        if size:
            starts = range(chunk + layout.CHUNK.size, chunk + layout.CHUNK_SIZE - size + 1, size)
            yield from ((start, size) for start in starts if data[start])


def _settled(path: Path) -> tuple[bytes, layout.Header, list[tuple[int, int]]]:
    """The process is still writing. An event is whole in a copy made between two that both show it."""
    before, data, after = _read(path), _read(path), _read(path)
    header = _header(path, before)
    whole = [
        (start, size)
        for start, size in _blocks(before, header)
        if before[start] == after[start]
        and before[start + 4 : start + _IDENTITY] == after[start + 4 : start + _IDENTITY]
    ]
    return data, header, whole


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("ascii", "replace")


def _known(value: int) -> int | None:
    return None if value == layout.PENDING else value


def _summary(header: layout.Header) -> Summary:
    rank = _text(header.rank)
    command = header.command[: header.command_size].removesuffix(b"\0")
    return Summary(
        initialised=bool(header.initialised),
        init_result=_known(header.init_result),
        rank=int(rank) if rank.isdecimal() else None,
        command=[os.fsdecode(word) for word in command.split(b"\0")] if command else [],
        device=_known(header.device),
        launches=header.launches,
        guarded=header.guarded,
        unguarded={_text(why): count for count, why in layout.TALLY.iter_unpack(header.unguarded) if count},
        unquarantined=header.unquarantined,
        poison=_known(header.poison),
        probe_failed=bool(header.probe_failed),
        driver_errors=header.driver_errors.partition(b"\0")[0].decode(errors="replace"),
        slack_writes=header.slack_writes,
        uses_pool=bool(header.uses_pool),
        crashed=bool(header.crash_signal),
        fatal_result=header.fatal_result or None,
    )


def _last_gap(numbers: Collection[int], count: int) -> int:
    """The last event may be counted and not yet written."""
    return next((number for number in range(count - 1, 0, -1) if number not in numbers), 0)


def _recording(
    data: bytes, header: layout.Header, blocks: list[tuple[int, int]], kept: Sequence[bytes]
) -> Recording:
    summary = _summary(header)
    copies = zip(accumulate(map(len, kept), initial=len(data)), map(len, kept), strict=False)
    api_names = header.api_names.rstrip(b"\0").decode("ascii").split("\0")
    decoder = Decoder(b"".join([data, *kept]), api_names)
    numbered = [block for block in blocks if data[block[0]] != layout.ORDERING_TYPE]
    by_number = {event.number: event for event in starmap(decoder.event, [*copies, *numbered])}
    events = sorted(by_number.values(), key=attrgetter("number"))
    ledger = Ledger(
        events=events,
        orderings=decoder.orderings(start for start, _ in blocks if data[start] == layout.ORDERING_TYPE),
        ordered_from=max(_last_gap(by_number, header.events), header.order_lost_until) + 1,
        unfollowed_order=None
        if header.unfollowed_order == layout.PENDING
        else api_names[header.unfollowed_order],
        stacks=decoder.stacks,
        owners=decoder.owners,
        dropped=max(0, header.events - len(events)),
        launches=summary.launches,
        guarded=summary.guarded,
        unguarded=summary.unguarded,
        unquarantined=summary.unquarantined,
        poison=summary.poison,
        device_limits={
            limit: value for limit, value in enumerate(layout.LIMITS.unpack(header.limits)) if value
        },
    )
    crash = HostCrash(
        header.crash_signal,
        header.crash_address if header.crash_has_address else None,
        decoder.stack(header.crash_stack, header.crash_python),
    )
    return Recording(**vars(summary), ledger=ledger, crash=crash if summary.crashed else None)
