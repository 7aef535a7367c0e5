"""Who owns an address, according to the ledger and the host's memory map."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from tracer.session.evidence import Evidence, HostRegion
from tracer.session.ledger import Allocation, Event, Free

_END = sys.maxsize  # later than any event


@dataclass(frozen=True)
class Buffer:
    """An allocation, and the call that freed it if one did."""

    allocation: Allocation
    freed: Free | None = None

    @property
    def start(self) -> int:
        return self.allocation.address

    @property
    def end(self) -> int:
        return self.allocation.end

    @property
    def size(self) -> int:
        return self.allocation.size

    def holds(self, address: int, size: int = 1) -> bool:
        return self.start <= address and address + size <= self.end


@dataclass
class _Life:
    buffer: Buffer
    ended: int = _END  # the number of the event that freed it, or took its address
    freed: Free | None = None


class AddressMap:
    """As at the end of the run; `before` gives an earlier moment without reading the ledger again."""

    def __init__(self, evidence: Evidence) -> None:
        self.has_ledger = evidence.ledger is not None
        self._host_map = evidence.host_map
        self._moment = _END
        lives = _lives(evidence.ledger.events if evidence.ledger else ())
        self._freed = [Buffer(life.buffer.allocation, life.freed) for life in lives if life.freed]
        self._freed.sort(key=_when_freed)
        self._lives = sorted(lives, key=lambda life: life.buffer.start)
        self._furthest_ends = list(accumulate((life.buffer.end for life in self._lives), max))
        self._ever_at = cache(self._ever_holding)

    def before(self, moment: int | None) -> "AddressMap":
        """`moment` is an event number: allocations and frees from then on are left out."""
        earlier = copy(self)
        earlier._moment = self._moment if moment is None else moment
        return earlier

    @property
    def live(self) -> list[Buffer]:
        buffers = (life.buffer for life in self._lives if self._is_live(life))
        return sorted(buffers, key=lambda buffer: buffer.allocation.kind != "tensor")

    @property
    def freed(self) -> list[Buffer]:
        return self._freed[: bisect_left(self._freed, self._moment, key=_when_freed)]

    def live_at(self, address: int) -> Buffer | None:
        """The innermost live buffer that holds `address`: a tensor before its pool block."""
        holders = [life.buffer for life in self._ever_at(address) if self._is_live(life)]
        return max(holders, key=lambda b: (b.allocation.kind == "tensor", b.start), default=None)

    def freed_at(self, address: int) -> Buffer | None:
        return next((b for b in reversed(self.freed) if b.holds(address)), None)

    def host_region_at(self, address: int) -> HostRegion | None:
        """Ordinary host memory. The driver's reservations for the GPU have no permissions."""
        return next(
            (r for r in self._host_map if r.start <= address < r.end and r.permissions.startswith("r")), None
        )

    def _ever_holding(self, address: int) -> list[_Life]:
        first = bisect_right(self._furthest_ends, address)
        last = bisect_right(self._lives, address, key=lambda life: life.buffer.start)
        return [life for life in self._lives[first:last] if life.buffer.holds(address)]

    def _is_live(self, life: _Life) -> bool:
        return life.buffer.allocation.number < self._moment <= life.ended


def _when_freed(buffer: Buffer) -> int:
    assert buffer.freed
    return buffer.freed.number


def _lives(events: Iterable[Event]) -> list[_Life]:
    lives: list[_Life] = []
    current: dict[tuple[bool, int], _Life] = {}  # by whether it is a tensor, and its address
    for event in (event for event in events if event.result == 0):
        if isinstance(event, Allocation) and event.address:
            key = (event.kind == "tensor", event.address)
            if key in current:
                current[key].ended = event.number
            current[key] = _Life(Buffer(event))
            lives.append(current[key])
        # A pool block and its first tensor share an address; only the driver frees the block.
        elif isinstance(event, Free) and (
            life := current.pop((not event.api.startswith("cu"), event.address), None)
        ):
            life.ended, life.freed = event.number, event
    return lives
