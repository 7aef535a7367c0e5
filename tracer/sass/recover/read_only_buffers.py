"""Which buffers the stopped kernel cannot have changed, so that they still hold what it loaded."""

from tracer.sass.emulate.launch_state import LaunchState
from tracer.sass.isa.terms import Cell
from tracer.sass.recover.store_sites import stores_only_through
from tracer.session.addresses import AddressMap, Buffer


class ReadOnlyBuffers:
    def __init__(self, launch_state: LaunchState, addresses: AddressMap) -> None:
        self._launch_state = launch_state
        self._addresses = addresses
        self._verdicts: dict[int, bool] = {}

    def __call__(self, address: int) -> bool:
        buffer = self._addresses.live_at(address)
        if buffer and buffer.start not in self._verdicts:
            self._verdicts[buffer.start] = self._is_only_read(buffer)
        return buffer is not None and self._verdicts[buffer.start]

    def _is_only_read(self, buffer: Buffer) -> bool:
        launch_state, kernel = self._launch_state, self._launch_state.kernel
        inside, outside = list[int](), list[int]()
        for start, size in kernel.parameters:
            for offset in range(start, start + size - 7, 8):
                pointer = (
                    launch_state.constant(Cell(kernel.parameter_base + offset, size=8), 0, kernel.address)
                    or 0
                )
                if buffer.holds(pointer):
                    inside.append(offset)
                elif self._addresses.live_at(pointer):
                    outside.append(offset)
        return stores_only_through(launch_state.code, kernel, allowed=outside, spared=inside)
