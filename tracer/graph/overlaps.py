"""Whether some queued work writes the bytes that other work reads: yes, no, or None for perhaps."""

from dataclasses import dataclass
from functools import cache

from tracer import sass
from tracer.graph.kernel_stores import KernelStores, relaunch_of
from tracer.graph.operators import writes_in_place
from tracer.graph.records import Records
from tracer.graph.scope import Scope
from tracer.sass.results import Access
from tracer.session.addresses import Buffer
from tracer.session.history import aligned_words, offset_within
from tracer.session.ledger import Copy, Launch, Memset
from tracer.session.order import Work


@dataclass(frozen=True)
class Read:
    work: Work
    pointer: int  # that it went through
    address: int | None = None  # None: it may be any byte from the pointer on
    size: int = 1

    @property
    def start(self) -> int:
        return self.pointer if self.address is None else self.address


class Overlaps:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._stores = KernelStores(records)
        self.writes = cache(self._writes)

    def buffer_of(self, work: Work, address: int) -> Buffer | None:
        """A graph's node may outlive the tensor that it was captured with."""
        moments = (work.call.number, work.event.number)
        return next(filter(None, (self._records.addresses_at(at).live_at(address) for at in moments)), None)

    def scope_of(self, work: Work) -> Scope | None:
        return self._records.scope_of(work.event, work.replay) if isinstance(work.event, Launch) else None

    def given_to(self, launch: Work) -> dict[int, int]:
        """The arguments that point into a buffer, by offset."""
        words = aligned_words(launch.event.arguments) if isinstance(launch.event, Launch) else []
        return {8 * index: word for index, word in enumerate(words) if word and self.buffer_of(launch, word)}

    def reads_of(self, launch: Work) -> list[Read]:
        """It may read through each of its pointers."""
        return [Read(launch, pointer) for pointer in dict.fromkeys(self.given_to(launch).values())]

    def is_atomic(self, work: Work, read: Read) -> bool:
        """Whether it writes there by atomics alone, as many streams may at once."""
        scope = self.scope_of(work)
        sites = self._records.store_sites(scope.function, self._pointers(work, read)) if scope else []
        return bool(sites) and all(site.kind == "atomic" for site in sites)

    def _writes(self, work: Work, read: Read) -> bool | None:
        if isinstance(work.event, Copy | Memset):
            return self._covers(work.event, read)
        pointers = self._pointers(work, read)
        scope = self.scope_of(work) if pointers else None
        if scope is None or scope.launch is None:
            return False
        if scope.function is None or self._records.places.library_call(scope.launch):
            return self._is_output(scope, scope.launch, pointers, read)
        if not self._records.store_sites(scope.function, pointers):
            return False
        reaches = None if read.address is None else self._reaches(scope, read.address, read.size)
        return (
            reaches if reaches is not None else None if self._shares_a_start(work, pointers, read) else False
        )

    def _covers(self, transfer: Copy | Memset, read: Read) -> bool | None:
        if offset_within(transfer, read.start) is None:
            return False
        buffer = self.buffer_of(read.work, read.start)
        is_whole = buffer is not None and offset_within(transfer, buffer.end - 1) is not None
        return True if read.address is not None or is_whole else None

    def _pointers(self, work: Work, read: Read) -> dict[int, int]:
        """The arguments from which it could count up to those bytes, by offset."""
        buffer = self.buffer_of(work, read.start) if isinstance(work.event, Launch) else None
        if buffer is None or not isinstance(work.event, Launch):
            return {}
        words = enumerate(aligned_words(work.event.arguments))
        return {8 * index: word for index, word in words if buffer.start <= word <= read.start}

    def _reaches(self, scope: Scope, address: int, size: int) -> bool | None:
        assert scope.function
        addresses = self._records.addresses_at(scope.moment)
        if sass.can_store_to(relaunch_of(self._records, scope, scope.function), addresses, address) is False:
            return False
        outcome = self._stores.find(scope, scope.function, address, size, None, space="global")
        return None if outcome is None else isinstance(outcome, Access)

    def _shares_a_start(self, work: Work, pointers: dict[int, int], read: Read) -> bool:
        """Pointers to different places in one buffer are to different parts of it."""
        own, read_from = self.buffer_of(work, read.start), self.buffer_of(read.work, read.start)
        return read.pointer in pointers.values() or bool(
            own and read_from and own.allocation is not read_from.allocation
        )

    def _is_output(self, scope: Scope, launch: Launch, pointers: dict[int, int], read: Read) -> bool | None:
        """An operator's result is a new tensor, and a library's kernel takes its output first."""
        places, addresses = self._records.places, self._records.addresses_at(launch.number)
        buffer, operator = addresses.live_at(read.start), places.library_call(launch) or ""
        if buffer and buffer.allocation.kind == "tensor" and operator.startswith("aten::"):
            if self._is_made_for(buffer, launch):
                return True
            if not writes_in_place(operator):
                return False
        first = next((word for word in scope.words(8).values() if addresses.live_at(word)), None)
        is_first = first in pointers.values() and self._shares_a_start(
            Work(launch, scope.replay), pointers, read
        )
        return None if is_first else False

    def _is_made_for(self, tensor: Buffer, launch: Launch) -> bool:
        return self._records.tensors.is_result(launch, tensor.start) or (
            self._records.places.python_stack(tensor.allocation) == self._records.places.python_stack(launch)
        )
