"""Memory as a re-executed warp sees it: its own stores, over what was there when the GPU stopped."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from tracer.sass.emulate.history import Definition
from tracer.sass.emulate.launch_state import WINDOW_SIZE, LaunchState
from tracer.sass.expression import SpaceName
from tracer.sass.isa.lanes import EVERY_LANE, LANE_NUMBERS, flags_of, lanes_of, mask_of
from tracer.sass.isa.primitives import Lanes
from tracer.sass.isa.terms import Cell, MemorySpace, to_signed
from tracer.session.device import WARP_SIZE
from tracer.session.memory import PAGE_SIZE, Absent, Space

MAX_PAGES = 768
THRIFTY_PAGES = 24
_MAX_REMEMBERED_WORDS = 400_000
_MAX_SHARED_BYTES = 1 << 18
_LOCAL_LANE_SHIFT = 32  # each lane has its own local memory

Source = tuple[Definition, int, int]  # a stored value, its lane, and the first byte that is meant
_Word = Source | list[Source | None]  # whole, or byte by byte


@dataclass(eq=False, slots=True)
class Reading:
    """How one word of a load was served."""

    spaces: list[tuple[SpaceName, int]]  # each with its lanes
    value: Lanes
    unknown: int = 0
    own_lanes: tuple[int, ...] = ()  # that read their warp's own store
    sources: tuple[Source, ...] = ()  # one for each of those
    word_before: Definition | None = None  # of the same load

    def source(self, lane: int) -> Source | None:
        return self.sources[self.own_lanes.index(lane)] if lane in self.own_lanes else None


class Storage:
    """`thrifty` spares pages that only feed floats. `distrustful` takes no loaded value on faith. `yielding`
    supposes that after a barrier other warps have overwritten what this one put in shared memory. `settled`
    supposes that global and shared memory already hold its stores, and those of all other warps since."""

    def __init__(
        self,
        launch_state: LaunchState,
        *,
        thrifty: bool = False,
        distrustful: bool = False,
        yielding: bool = False,
        settled: bool = False,
        max_pages: int = MAX_PAGES,
        after: "Storage | None" = None,
    ) -> None:
        """The pages that `after` used count against the limit too."""
        self._launch_state = launch_state
        self._thrifty = thrifty
        self.distrustful = distrustful
        self._yielding = yielding
        self._settled = settled
        self._max_pages = max_pages
        self._pages: dict[int, Lanes | Absent] = after._pages if after else {}
        self._held: int = after._held if after else 0
        self._stored: dict[str, dict[int, _Word]] = {"global": {}, "shared": {}, "local": {}}
        self.withheld = False  # thrift left a load unknown
        self.missing = False  # a load met a page that the session lacks, or the limit on pages
        self.exposed = False  # the warp's stores lay in shared memory at a barrier

    def join_block_of(self, other: "Storage") -> None:
        """From now on, each of the two warps sees what the other stores."""
        self._stored |= {space: other._stored[space] for space in ("global", "shared")}

    def pass_barrier(self) -> None:
        self.exposed |= bool(self._stored["shared"])
        if self._yielding:
            self._stored["shared"].clear()

    def resolve(self, space: MemorySpace, address: Lanes, mask: int) -> list[tuple[SpaceName, Lanes, int]]:
        """Each space that the lanes address, with the addresses in its own terms."""
        if space != "generic":
            return [(space, address, mask)]
        parts: list[tuple[SpaceName, Lanes, int]] = []
        name: SpaceName
        for name in ("local", "shared"):
            offset = address - np.uint64(self._launch_state.windows[name])
            inside = offset < WINDOW_SIZE
            if lanes := mask_of(inside) & mask:
                parts.append((name, offset.astype(np.uint32), lanes))
                mask &= ~lanes
        return [*parts, ("global", address, mask)] if mask else parts

    def load(
        self,
        space: MemorySpace,
        address: Lanes,
        mask: int,
        cells: Sequence[Cell],
        pc: int,
        bulk: bool = False,
    ) -> list[Reading]:
        parts = self.resolve(space, address, mask) if mask else []
        spaces = [(name, lanes) for name, _, lanes in parts]
        readings = [Reading(spaces, np.zeros(WARP_SIZE, np.uint32)) for _ in cells]
        for name, at, lanes in parts:
            for cell, reading in zip(cells, readings, strict=True):
                if name == "constant":
                    self._read_constant(at, lanes, cell, reading, pc)
                    continue
                here = at + at.dtype.type(cell.offset) if cell.offset else at
                rest = self._read_own(name, here, lanes, cell, reading)
                if rest and name == "global":
                    self._read_global(here, rest, cell, reading, bulk)
                elif rest:
                    (self._read_shared if name == "shared" else self._read_local)(here, rest, cell, reading)
                if self.distrustful:
                    reading.unknown |= rest
        return readings

    def store(
        self, space: MemorySpace, address: Lanes, mask: int, size: int, words: list[Definition]
    ) -> None:
        for name, at, lanes in self.resolve(space, address, mask):
            if self._settled and name != "local":
                continue
            stored, keys = self._stored[name], _keys(name, at, lanes)
            if len(stored) > _MAX_REMEMBERED_WORDS:
                stored.clear()  # memory at the stop holds these values too, if not their history
            if size < 4:
                for lane, key in zip(lanes_of(lanes), keys, strict=True):
                    _store_bytes(stored, key, size, words[0], lane)
                continue
            for index, word in enumerate(words):
                shifted = [key + 4 * index for key in keys] if index else keys
                stored.update(zip(shifted, zip(repeat(word), lanes_of(lanes), repeat(0)), strict=True))

    def page(self, address: int, limit: int = MAX_PAGES) -> Lanes | Absent | None:
        """None once `limit` pages are in use. Pages that were already in the session count too, so that a
        replay stops where the live run did."""
        page = self._pages.get(address)
        if page is None and self._held < min(limit, self._max_pages) and len(self._pages) < 4 * MAX_PAGES:
            data = self._launch_state.memory.page(address)
            page = self._pages[address] = np.frombuffer(data, np.uint32) if isinstance(data, bytes) else data
            self._held += isinstance(data, bytes)
        return page

    def _read_own(self, space: str, at: Lanes, mask: int, cell: Cell, reading: Reading) -> int:
        """Serves the lanes that read what the warp stored, and returns the others."""
        stored = self._stored[space]
        if not stored:
            return mask
        lanes, keys = lanes_of(mask), _keys(space, at, mask)
        if cell.size == 4 and (rest := _read_words(stored, keys, mask, reading)) is not None:
            return rest
        for lane, key in zip(lanes, keys, strict=True):
            word = stored.get(key & ~3)
            if word is None:
                continue
            source = _source_of(word, key & 3, cell.size)
            if source is None:
                continue  # of mixed origin, so memory at the stop is the best guide
            mask ^= 1 << lane
            reading.own_lanes += (lane,)
            reading.sources += (source,)
            definition, its_lane, byte = source
            value = definition.value[its_lane]
            reading.value[lane] = (
                value if cell.size == 4 and not byte else _narrow(int(value) >> 8 * byte, cell)
            )
            reading.unknown |= (definition.unknown >> its_lane & 1) << lane
        return mask

    def _read_global(self, at: Lanes, mask: int, cell: Cell, reading: Reading, bulk: bool) -> None:
        spare = bulk and self._thrifty
        starts = (at & ~np.uint64(PAGE_SIZE - 1)).tolist()
        by_page: dict[int, int] = {}
        if starts.count(starts[0]) == WARP_SIZE:
            by_page[starts[0]] = mask
        else:
            for lane in lanes_of(mask):
                by_page[starts[lane]] = by_page.get(starts[lane], 0) | 1 << lane
        indices = (at.view(np.int64) & PAGE_SIZE - 1) >> 2
        words = np.zeros(WARP_SIZE, np.uint32)
        for start, lanes in by_page.items():
            page = self.page(start, THRIFTY_PAGES if spare else MAX_PAGES)
            if page is None or isinstance(page, Absent):
                mask &= ~lanes
                reading.unknown |= lanes
                self.withheld |= page is None and spare
                self.missing |= page is Absent.NOT_CAPTURED or (page is None and not spare)
            elif lanes & lanes - 1:
                np.copyto(words, page.take(indices), where=flags_of(lanes))
            else:  # a scattered read has a page for each lane
                lane = lanes.bit_length() - 1
                words[lane] = page[indices[lane]]
        if mask:
            np.copyto(reading.value, _cut_out(words, at, cell), where=flags_of(mask))

    @cached_property
    def _shared(self) -> Lanes:
        """As it was captured, in words."""
        warp, memory = self._launch_state.warp, self._launch_state.memory
        space = Space("shared", warp=warp or 0)
        sizes = range(0 if warp is None else _MAX_SHARED_BYTES)
        size = bisect_left(sizes, True, key=lambda last: isinstance(memory.read(space, last, 1), Absent))
        data = memory.read(space, 0, size)
        data = data if isinstance(data, bytes) else b""
        return np.frombuffer(data, np.uint32, len(data) // 4)

    def _read_shared(self, at: Lanes, mask: int, cell: Cell, reading: Reading) -> None:
        indices = at >> 2
        inside = mask_of(indices < len(self._shared)) & mask
        reading.unknown |= mask & ~inside
        if inside:
            words = _cut_out(self._shared.take(indices, mode="clip"), at, cell)
            np.copyto(reading.value, words, where=flags_of(inside))

    def _read_local(self, at: Lanes, mask: int, cell: Cell, reading: Reading) -> None:
        warp, addresses = self._launch_state.warp, at.tolist()
        if warp is None:
            reading.unknown |= mask
            return
        for lane in lanes_of(mask):
            data = self._launch_state.memory.read(
                Space("local", warp=warp, lane=lane), addresses[lane], cell.size
            )
            if isinstance(data, bytes):
                reading.value[lane] = _narrow(int.from_bytes(data, "little"), cell)
            else:
                reading.unknown |= 1 << lane

    def _read_constant(self, at: Lanes, mask: int, cell: Cell, reading: Reading, pc: int) -> None:
        addresses = at.tolist()
        values = {
            a: self._launch_state.constant(cell, a, pc) for a in {addresses[lane] for lane in lanes_of(mask)}
        }
        for lane in lanes_of(mask):
            value = values[addresses[lane]]
            reading.value[lane] = value or 0
            reading.unknown |= (value is None) << lane


_LANE_KEYS = LANE_NUMBERS.astype(np.uint64) << np.uint64(_LOCAL_LANE_SHIFT)


def _keys(space: str, at: Lanes, mask: int) -> list[int]:
    at = at + _LANE_KEYS if space == "local" else at
    keys: list[int] = (at if mask == EVERY_LANE else at[flags_of(mask)]).tolist()
    return keys


def _read_words(stored: dict[int, _Word], keys: list[int], mask: int, reading: Reading) -> int | None:
    """Quickly serves most loads, which find nothing or whole words of one store. None for the others."""
    lanes = lanes_of(mask)
    words: list[Any] = (
        [stored.get(keys[0])] if keys.count(keys[0]) == len(keys) else list(map(stored.get, keys))
    )
    kinds = set(map(type, words))
    if kinds != {tuple}:
        return mask if kinds == {type(None)} else None
    definitions, its_lanes, _ = zip(*words, strict=True)
    definition = definitions[0]
    if definitions.count(definition) < len(definitions) or definition.unknown not in (0, EVERY_LANE):
        return None
    reading.own_lanes += lanes
    reading.sources += tuple(words) * (len(lanes) // len(words))
    reading.value[slice(None) if mask == EVERY_LANE else flags_of(mask)] = definition.value.take(its_lanes)
    reading.unknown |= definition.unknown & mask
    return 0


def _cut_out(words: Lanes, at: Lanes, cell: Cell) -> Lanes:
    """The bytes that a load of less than a word takes, extended."""
    if cell.size == 4:
        return words
    spare_bits = 32 - 8 * cell.size
    words = (words >> (at & 3).astype(np.uint32) * 8) << spare_bits
    return ((words.view(np.int32) if cell.signed else words) >> spare_bits).view(np.uint32)


def _narrow(value: int, cell: Cell) -> int:
    bits = 8 * cell.size
    return (to_signed(value, bits) if cell.signed else value & (1 << bits) - 1) & 0xFFFFFFFF


def _store_bytes(stored: dict[int, _Word], key: int, size: int, definition: Definition, lane: int) -> None:
    word = stored.get(key & ~3)
    if isinstance(word, tuple):
        word = [(word[0], word[1], byte) for byte in range(4)]
    pieces = stored[key & ~3] = word or [None] * 4
    for byte in range(min(size, 4 - (key & 3))):
        pieces[(key & 3) + byte] = (definition, lane, byte)


def _source_of(word: _Word, first: int, size: int) -> Source | None:
    if isinstance(word, tuple):
        return (word[0], word[1], first) if first else word
    start = word[first]
    if start is None:
        return None
    whole = [(start[0], start[1], start[2] + byte) for byte in range(size)]
    return start if word[first : first + size] == whole else None
