"""What the host calls a buffer."""

from collections.abc import Callable

from tracer.graph.places import Places
from tracer.graph.tensors import Tensors
from tracer.session.addresses import AddressMap, Buffer
from tracer.session.ledger import Allocation, Launch
from tracer.session.places import is_cell, is_from_python
from tracer.source import Sources
from tracer.source.type_names import name_in_symbol


class HostNames:
    def __init__(
        self, places: Places, sources: Sources, tensors: Tensors, addresses_at: Callable[[int], AddressMap]
    ) -> None:
        self._places = places
        self._sources = sources
        self._tensors = tensors
        self._addresses_at = addresses_at

    def of_buffer(self, buffer: Buffer) -> str:
        return (
            self._tensors.name_of(buffer.allocation)
            or self._variable_for(buffer.allocation)
            or hex(buffer.start)
        )

    def of_pointer(self, launch: Launch, value: int) -> str | None:
        """The host's name for the buffer there. One made on the launch's own line may be a temporary."""
        if (view := self._tensors.at(launch, value)) and view.tensor.name:
            return view.tensor.name
        buffer = self._addresses_at(launch.number).live_at(value)
        if not buffer or buffer.start != value:
            return None
        made_at = self._places.host(buffer.allocation)
        name = None if made_at == self._places.host(launch) else self._variable_for(buffer.allocation)
        is_tensor = buffer.allocation.kind == "tensor" and made_at.line
        line = made_at if is_cell(made_at.file or "") else f"line {made_at.line}"
        return name or (f"(tensor from {line})" if is_tensor else None)

    def _variable_for(self, allocation: Allocation) -> str | None:
        """What the line that allocated it called it, if that says more than a wrapper's local."""
        if allocation.name:
            return name_in_symbol(allocation.name)
        stack = self._places.host_stack(allocation)
        if is_from_python(stack):  # a line makes many arrays, and its variable holds only one
            return None
        site = self._sources.allocation(stack)
        if site and site.pointer and not self._sized_further_up(allocation):
            return site.pointer.text.lstrip("&").strip("()")
        return None

    def _sized_further_up(self, allocation: Allocation) -> bool:
        stack = self._places.host_stack(allocation)
        first = next((i for i, frame in enumerate(stack) if self._places.line_text(frame)), 0)
        return self._sources.sizing_frame(stack) > first
