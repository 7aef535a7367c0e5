"""The tensor maps that a launch can reach, and whether each stays inside its buffer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tracer.graph.descriptor_bytes import decoded
from tracer.graph.pointers import Target, classify
from tracer.graph.records import Records
from tracer.graph.scope import Scope
from tracer.graph.stopped import SUSPECTS_EXAMINED, Stopped
from tracer.session.history import aligned_words
from tracer.session.ledger import TensorMap, TensorShape
from tracer.session.memory import GLOBAL, PAGE_SIZE, Space

_SIZE, _ALIGNMENT = 128, 64
_POINTERS_SEARCHED = 16
_TENSOR_COPY = re.compile(r"\bUTMA(?:LDG|STG|REDG)\.(?P<rank>\d)D\S* \[UR\d+\], \[UR(?P<map>\d+)\]")
# CUTLASS and Triton clear this bit after encoding, to avoid a fault in drivers up to 13.1.
_CLEARED_BY_LIBRARIES = 1 << 64 + 21


@dataclass(frozen=True)
class Location:
    """`at` is an offset among the arguments or in a constant bank, or else an address."""

    space: Literal["argument", "constant", "global"]
    at: int


@dataclass(frozen=True, kw_only=True)
class Descriptor:
    scope: Scope
    location: Location
    address: int
    shape: TensorShape
    target: Target
    made: TensorMap | None  # the last call that changed it; with none, it was read from its bytes
    encoded: TensorMap | None  # the same, unless its address was replaced
    is_named: bool  # by the faulting instruction's registers, as they were at the stop

    @property
    def end(self) -> int:
        return self.address + self.shape.extent

    @property
    def is_sound(self) -> bool:
        """The copy engine clips every tile to the sizes, so no coordinate can make a sound map fault."""
        target = self.target
        return target.kind == "unknown" or (target.kind == "live" and self.end <= target.start + target.size)

    @property
    def overlong_axis(self) -> int | None:
        """The first axis along which one step leaves the buffer, and is too long to be data and padding."""
        shape, room = self.shape, self.target.start + self.target.size - self.address
        for axis in range(1, len(shape.sizes)) if self.target.kind == "live" else ():
            if shape.sizes[axis] > 1 and shape.strides[axis - 1] >= room >= 2 * shape.extent_below(axis):
                return axis
        return None


def is_tensor_copy(stopped: Stopped) -> bool:
    return _faulting_copy(stopped) is not None


def descriptors_of(stopped: Stopped) -> list[Descriptor]:
    """Those of the launches that may have faulted. The one that the faulting instruction names is first."""
    found = (d for scope in stopped.suspects[-SUSPECTS_EXAMINED:] for d in _of_launch(stopped, scope))
    return sorted(found, key=lambda descriptor: not descriptor.is_named)


def blamed_descriptor(stopped: Stopped) -> Descriptor | None:
    """A map may span more than its buffer on purpose, so it counts only if the fault may be a tensor copy."""
    copy = _faulting_copy(stopped)
    if copy is None and (stopped.site or stopped.slack_write or stopped.evidence.assertion):
        return None
    found = descriptors_of(stopped)
    if found and found[0].is_named and found[0].is_sound:
        found[0] = _at_the_end(stopped.records, found[0])
    unsound = (descriptor for descriptor in found if not descriptor.is_sound)
    return next((d for d in unsound if copy is None or len(d.shape.sizes) == int(copy["rank"])), None)


def _at_the_end(records: Records, descriptor: Descriptor) -> Descriptor:
    """Its buffer may have gone while the kernel was queued or running."""
    target = descriptor.target
    for buffer in records.addresses_at(None).freed:
        if target.buffer and buffer.allocation is target.buffer.allocation:
            return replace(descriptor, target=replace(target, kind="freed", buffer=buffer))
    return descriptor


def _faulting_copy(stopped: Stopped) -> re.Match[str] | None:
    return _TENSOR_COPY.search(stopped.evidence.code.text_at(stopped.site[0]) or "") if stopped.site else None


def _of_launch(stopped: Stopped, scope: Scope) -> Iterator[Descriptor]:
    records, named = stopped.records, _named_location(stopped, scope)
    maps = {e.number: e for e in records.events if isinstance(e, TensorMap) and e.shape}
    # A graph's arguments were fixed when it was captured, and what is in memory may be newer.
    sent = scope.launch.number if scope.launch else scope.moment or 0
    passed = {_key(event.descriptor): event for event in maps.values() if event.number < sent}
    stored = {_key(event.descriptor): event for event in maps.values() if event.number < (scope.moment or 0)}
    candidates = dict(_candidates(records, scope)) if maps else {}
    if named and (data := _bytes_at(records, scope, named)):
        candidates[named] = data
    for location, data in candidates.items():
        made = (passed if location.space == "argument" else stored).get(_key(data))
        described = (made.address, made.shape) if made and made.shape else None
        if described is None and location == named:
            described = decoded(data, records.evidence.code.architecture)
        if described:
            yield Descriptor(
                scope=scope,
                location=location,
                address=described[0],
                shape=described[1],
                target=classify(records, described[0], scope.moment),
                made=made,
                encoded=made and maps.get(made.encoding or made.number),
                is_named=location == named,
            )


def _key(descriptor: bytes) -> int:
    return int.from_bytes(descriptor, "little") & ~_CLEARED_BY_LIBRARIES


def _candidates(records: Records, scope: Scope) -> Iterator[tuple[Location, bytes]]:
    """The arguments, `__constant__` memory, and the page's worth that each pointer argument points at."""
    for offset, data in _windows(scope.arguments, 8):
        yield Location("argument", offset), data
    for segment in records.evidence.memory.segments:
        if segment.space.kind == "constant" and segment.space.bank:
            for offset, data in _windows(segment.data, _ALIGNMENT):
                yield Location("constant", segment.address + offset), data
    addresses = records.addresses_at(scope.moment)
    words = dict.fromkeys(word for word in scope.words(8).values() if word % _ALIGNMENT == 0)
    pointers = [(word, buffer) for word in words if (buffer := addresses.live_at(word))]
    for pointer, buffer in pointers[:_POINTERS_SEARCHED]:
        read = records.memory.read(GLOBAL, pointer, min(PAGE_SIZE, buffer.end - pointer))
        for offset, data in _windows(read if isinstance(read, bytes) else b"", _ALIGNMENT):
            yield Location("global", pointer + offset), data


def _windows(data: bytes, step: int) -> Iterator[tuple[int, bytes]]:
    return ((start, data[start : start + _SIZE]) for start in range(0, len(data) - _SIZE + 1, step))


def _named_location(stopped: Stopped, scope: Scope) -> Location | None:
    copy, stop = _faulting_copy(stopped), stopped.evidence.stop
    if copy is None or stop is None or not stop.warps or scope.function is None:
        return None
    start = 4 * int(copy["map"])
    address = int.from_bytes(stop.warps[0].uniform_registers[start : start + 8], "little")
    if not address or address % _ALIGNMENT:
        return None
    # Before the arguments, the driver leaves the address by which a kernel can point at them.
    bank = Space("constant", grid=stop.warps[0].grid)
    header = stopped.records.memory.read(bank, 0, scope.function.parameter_base)
    offsets = [address - word for word in aligned_words(header if isinstance(header, bytes) else b"")]
    inside = [offset for offset in offsets if 0 <= offset <= len(scope.arguments) - _SIZE]
    return Location("argument", min(inside)) if inside else Location("global", address)


def _bytes_at(records: Records, scope: Scope, location: Location) -> bytes | None:
    if location.space == "argument":
        return scope.arguments[location.at : location.at + _SIZE]
    read = records.memory.read(GLOBAL, location.at, _SIZE)
    return read if isinstance(read, bytes) else None
