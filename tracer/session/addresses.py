"""Who owns an address at the end of the run, according to the ledger and the host's memory map."""

from bisect import bisect_right
from dataclasses import dataclass

from tracer.session.evidence import Evidence, HostRegion
from tracer.session.ledger import Allocation, Free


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


class AddressMap:
    """`before` is an event number: later allocations and frees are left out."""

    def __init__(self, evidence: Evidence, before: int | None = None) -> None:
        self.has_ledger = evidence.ledger is not None
        self._host_map = evidence.host_map
        self.freed: list[Buffer] = []
        blocks: dict[int, Allocation] = {}
        tensors: dict[int, Allocation] = {}
        for event in evidence.ledger.events if evidence.ledger else ():
            if before is not None and event.number >= before:
                break
            if event.result != 0:
                continue
            if isinstance(event, Allocation) and event.address:
                (tensors if event.kind == "tensor" else blocks)[event.address] = event
            elif isinstance(event, Free):
                # A pool block and its first tensor share an address; only the driver frees the block.
                owners = blocks if event.api.startswith("cu") else tensors
                if event.address in owners:
                    self.freed.append(Buffer(owners.pop(event.address), event))
        self._layers = [_Layer(tensors), _Layer(blocks)]

    @property
    def live(self) -> list[Buffer]:
        return [buffer for layer in self._layers for buffer in layer.buffers]

    def live_at(self, address: int) -> Buffer | None:
        """The innermost live buffer that holds `address`: a tensor before its pool block."""
        return next(filter(None, (layer.at(address) for layer in self._layers)), None)

    def freed_at(self, address: int) -> Buffer | None:
        return next((b for b in reversed(self.freed) if b.holds(address)), None)

    def host_region_at(self, address: int) -> HostRegion | None:
        """Ordinary host memory. The driver's reservations for the GPU have no permissions."""
        return next(
            (r for r in self._host_map if r.start <= address < r.end and r.permissions.startswith("r")), None
        )


class _Layer:
    """Buffers that do not overlap, in address order."""

    def __init__(self, allocations: dict[int, Allocation]) -> None:
        self._starts = sorted(allocations)
        self.buffers = [Buffer(allocations[start]) for start in self._starts]

    def at(self, address: int) -> Buffer | None:
        index = bisect_right(self._starts, address) - 1
        return self.buffers[index] if index >= 0 and self.buffers[index].holds(address) else None
