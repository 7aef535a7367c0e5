"""What the host's source calls a buffer."""

from collections.abc import Callable

from tracer.graph.places import Places, users_frames
from tracer.session.addresses import AddressMap, Buffer
from tracer.session.ledger import Allocation, Launch
from tracer.session.places import is_cell
from tracer.source import Sources
from tracer.source.type_names import name_in_symbol


class HostNames:
    def __init__(self, places: Places, sources: Sources, addresses_at: Callable[[int], AddressMap]) -> None:
        self._places = places
        self._sources = sources
        self._addresses_at = addresses_at

    def of_buffer(self, buffer: Buffer) -> str:
        return self._variable_for(buffer.allocation) or hex(buffer.start)

    def of_pointer(self, launch: Launch, value: int) -> str | None:
        """The host's name for the buffer there. One made on the launch's own line may be a temporary."""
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
        frames = users_frames(stack)
        if frames and frames[0].language == "python":
            kept = next(
                (f for f in frames if not self._places.line_text(f).lstrip().startswith("return")), None
            )
            if kept is None or self._places.is_pool_block(allocation):
                return None
            return self._sources.variable_at(kept.file or "", kept.line or 0)
        site = self._sources.allocation(stack)
        if site and site.pointer and not self._sized_further_up(allocation):
            return site.pointer.text.lstrip("&").strip("()")
        return None

    def _sized_further_up(self, allocation: Allocation) -> bool:
        stack = self._places.host_stack(allocation)
        first = next((i for i, frame in enumerate(stack) if self._places.line_text(frame)), 0)
        return self._sources.sizing_frame(stack) > first
