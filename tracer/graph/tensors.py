"""The tensor that a launch's pointer stood for.

The host runs ahead of the GPU, so by the fault another tensor may have that address. A sighting counts only
for the very allocation that the launch was given.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

from msgspec.structs import replace

from tracer.graph.modules import Modules
from tracer.graph.places import Places
from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Copy, Event, Free, Launch, Memset
from tracer.session.tensors import Sighting, Tensor

_LONGEST_RUN = 256  # of events from one line, beyond which its tensors are not told apart

Basis = Literal[
    "passed",  # it was seen given to this launch
    "allocation",  # it was seen in the same allocation
    "address",  # it was seen at this address, in memory whose reuse is not recorded
    "twin",  # the tensor has gone, and this one was made as it was, in another turn of a loop
]


@dataclass(frozen=True)
class View:
    tensor: Tensor
    basis: Basis

    @property
    def is_inferred(self) -> bool:
        return self.basis in ("address", "twin")


class Tensors:
    def __init__(
        self, evidence: Evidence, places: Places, modules: Modules, addresses_at: Callable[[int], AddressMap]
    ) -> None:
        self._events = evidence.ledger.events if evidence.ledger else []
        self._places = places
        self._modules = modules
        self._addresses_at = addresses_at
        self._sightings: dict[int | None, list[Sighting]] = defaultdict(list)
        self._views = cache(self._find_views)
        self.add(evidence.tensors)

    def add(self, sightings: Iterable[Sighting]) -> None:
        for sighting in list(sightings):  # finding them may ask for views
            self._sightings[sighting.allocation].append(sighting)
        self._views.cache_clear()

    def views(self, launch: Launch | None, pointer: int | None) -> list[View]:
        """The tensors whose memory `pointer` lay in, the most telling first."""
        return self._views(launch.number, pointer) if self._sightings and launch and pointer else []

    def at(self, launch: Launch | None, pointer: int | None) -> View | None:
        """The tensor that starts there."""
        return next((view for view in self.views(launch, pointer) if view.tensor.address == pointer), None)

    def name_of(self, allocation: Allocation) -> str | None:
        """That of the tensor which has it to itself."""
        tensors = (s.tensor for s in self._sightings.get(allocation.number, ()) if not s.is_pooled)
        return next((self._modules.short(tensor.name) for tensor in tensors if tensor.name), None)

    def pooled_span(self, allocation: Allocation, pointer: int) -> range | None:
        """The bytes of the array at `pointer`, where the ledger has only its pool's block."""
        arrays = [_placed(s, allocation) for s in self._sightings.get(allocation.number, ()) if s.is_pooled]
        holders = [array for array in arrays if pointer in array.span]
        return max((a.span for a in holders), key=len) if any(a.name for a in holders) else None

    def is_result(self, launch: Launch, pointer: int) -> bool:
        """Whether the memory was allocated for this launch to fill: no other work lies between the two."""
        buffer = self._addresses_at(launch.number).live_at(pointer)
        if buffer is None or buffer.allocation.kind != "tensor":
            return False
        between = self._events[self._index(buffer.allocation) : self._index(launch)]
        return not any(isinstance(event, Launch | Copy | Memset) for event in between)

    def shortened(self, tensor: Tensor) -> Tensor:
        return replace(tensor, name=self._modules.short(tensor.name)) if tensor.name else tensor

    def _find_views(self, launch: int, pointer: int) -> list[View]:
        buffer = self._addresses_at(launch).live_at(pointer)
        allocation = buffer.allocation if buffer else None
        views = [
            View(
                _placed(s, allocation),
                "passed" if s.launch == launch else "address" if s.is_pooled else "allocation",
            )
            for s in self._sightings.get(allocation.number if allocation else None, ())
        ]
        views = [view for view in views if pointer in view.tensor.span]
        if all(view.basis == "address" and not view.tensor.name for view in views):
            # What nothing holds is the result of the call that was under way, in memory that it reused.
            views = self._twins(allocation, pointer) if allocation else []
        views.sort(key=lambda v: (not v.tensor.name, v.basis != "passed", v.tensor.address != pointer))
        return [View(self.shortened(view.tensor), view.basis) for view in views]

    def _twins(self, allocation: Allocation, pointer: int) -> list[View]:
        made = self._making(allocation)
        twins = [
            replace(tensor, address=tensor.address - other.address + allocation.address)
            for other in self._seen_allocations.get((allocation.stack, allocation.size), ())
            if made and self._making(other) == made
            for tensor in [_placed(self._sightings[other.number][0], other)]
            if not tensor.is_weight
        ]
        if len({replace(twin, name=None) for twin in twins}) != 1 or pointer not in twins[0].span:
            return []
        names = {twin.name for twin in twins} - {None}
        return [View(replace(twins[0], name=names.pop() if len(names) == 1 else None), "twin")]

    @cached_property
    def _seen_allocations(self) -> dict[tuple[int | None, int], list[Allocation]]:
        found = defaultdict(list)
        for event in self._events:
            if isinstance(event, Allocation) and event.number in self._sightings:
                found[event.stack, event.size].append(event)
        return found

    def _making(self, allocation: Allocation) -> Hashable | None:
        """Its stack, and how many tensors that line had just made, as in `x, y = x.cuda(), y.cuda()`."""
        stack, end, earlier = self._places.python_stack(allocation), self._index(allocation), 0
        if allocation.kind != "tensor" or not stack:
            return None
        for event in reversed(self._events[max(end - _LONGEST_RUN, 0) : end]):
            if event.thread == allocation.thread and not isinstance(event, Free):
                if self._places.python_stack(event) != stack:
                    return stack, earlier
                earlier += isinstance(event, Allocation) and event.kind == "tensor"
        return (stack, earlier) if end <= _LONGEST_RUN else None

    def _index(self, event: Event) -> int:
        return bisect_left(self._events, event.number, key=lambda each: each.number)


def _placed(sighting: Sighting, allocation: Allocation | None) -> Tensor:
    tensor = sighting.tensor
    return replace(tensor, address=allocation.address) if allocation and not tensor.address else tensor
