"""What a warp is given at its start: its place in the grid, its arguments and the constant banks."""

import struct
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from tracer.sass.isa.lanes import EVERY_LANE, LANE_NUMBERS, broadcast
from tracer.sass.isa.primitives import Lanes
from tracer.sass.isa.terms import Cell, to_signed
from tracer.session.code import Code, Function
from tracer.session.device import WARP_SIZE
from tracer.session.memory import Memory, Space
from tracer.session.places import Dim3

WINDOW_SIZE = 1 << 24  # of the generic addresses that stand for shared memory, and for local memory
# Where no bank was captured, any values serve that no real pointer can be mistaken for.
_STAND_INS = {"shared": 0x7FFE << 48, "local": 0x7FFD << 48, "stack": 0xFFFDC0}


@dataclass(frozen=True)
class _Layout:
    """Where the driver puts things in constant bank 0."""

    block: int
    grid: int
    shared: int | None
    local: int
    constants: int  # the global address of bank 3, through which -G code reads __constant__ variables
    stack: int
    dynamic_shared: int


_BEFORE_SM90 = _Layout(
    block=0x0, grid=0xC, shared=0x18, local=0x20, constants=0x50, stack=0x28, dynamic_shared=0x2C
)
_SM90 = replace(_BEFORE_SM90, constants=0xD0)
_FROM_SM100 = _Layout(
    block=0x360, grid=0x370, shared=None, local=0x2F8, constants=0x120, stack=0x37C, dynamic_shared=0x2AC
)


def layout_of(architecture: int) -> _Layout:
    return _FROM_SM100 if architecture >= 100 else _SM90 if architecture >= 90 else _BEFORE_SM90


@dataclass(frozen=True, kw_only=True)
class LaunchState:
    code: Code
    memory: Memory
    kernel: Function
    grid: Dim3
    block: Dim3
    block_index: Dim3
    first_thread: int  # lane 0's rank in the block
    grid_id: int | None = None  # set when the grid's own bank 0 was captured
    warp: int | None = None  # index into Stop.warps, whose shared and local memory were captured
    arguments: bytes = b""  # as recorded at the launch
    shared_bytes: int | None = None

    @cached_property
    def lanes(self) -> int:
        return (1 << min(max(prod(self.block) - self.first_thread, 0), WARP_SIZE)) - 1

    def thread(self, lane: int) -> Dim3:
        rest, x = divmod(self.first_thread + lane, max(self.block[0], 1))
        z, y = divmod(rest, max(self.block[1], 1))
        return x, y, z

    @cached_property
    def builtins(self) -> dict[int, str]:
        """Names for the words of bank 0 that have one, by offset."""
        layout = self._layout
        names = {layout.block + 4 * n: f"blockDim.{axis}" for n, axis in enumerate("xyz")}
        names |= {layout.grid + 4 * n: f"gridDim.{axis}" for n, axis in enumerate("xyz")}
        return names | {layout.stack: "stack"}

    @cached_property
    def windows(self) -> dict[str, int]:
        return {
            "shared": self._captured(self._layout.shared, 8) or _STAND_INS["shared"],
            "local": self._captured(self._layout.local, 8) or _STAND_INS["local"],
        }

    @cached_property
    def constants_start(self) -> int | None:
        return self._captured(self._layout.constants, 8)

    @cached_property
    def stack_top(self) -> int:
        return self._captured(self._layout.stack, 4) or _STAND_INS["stack"]

    @property
    def has_bank(self) -> bool:
        return self._captured(self._layout.stack, 4) is not None

    @property
    def shared_start(self) -> int:
        """From sm_90, the first kilobyte of a block's shared memory belongs to the system."""
        return 1024 if self.code.architecture >= 90 else 0

    @cached_property
    def shared_end(self) -> int | None:
        dynamic = self.shared_bytes
        dynamic = self._captured(self._layout.dynamic_shared, 4) if dynamic is None else dynamic
        return None if dynamic is None else max(self.kernel.static_shared, self.shared_start) + dynamic

    def constant(self, cell: Cell, address: int, pc: int) -> int | None:
        address += cell.offset
        function = self.code.function_at(pc)
        if cell.bank and function is not None and function.foreign:
            return None
        value = self._captured(address, cell.size, cell.bank)
        if value is None and cell.bank == 0:
            value = self._recorded(address, cell.size)
        return value if value is None or not cell.signed else to_signed(value, 8 * cell.size) & 0xFFFFFFFF

    def special(self, name: str) -> Lanes | None:
        kind, _, part = name.partition(".")
        if kind == "threadIdx":
            return np.array([self.thread(lane)["xyz".index(part)] for lane in range(WARP_SIZE)], np.uint32)
        if kind == "blockIdx":
            return broadcast(self.block_index["xyz".index(part)])
        if kind in self.windows:
            return broadcast(self.windows[kind] >> (32 if part == "high" else 0) & 0xFFFFFFFF)
        own = np.uint32(1) << LANE_NUMBERS
        return {
            "laneid": LANE_NUMBERS,
            "lanemask_eq": own,
            "lanemask_lt": own - 1,
            "lanemask_le": own - 1 | own,
            "lanemask_gt": (own - 1 | own) ^ np.uint32(EVERY_LANE),
            "lanemask_ge": ~(own - 1),
        }.get(name)

    @property
    def _layout(self) -> _Layout:
        return layout_of(self.code.architecture)

    def _captured(self, offset: int | None, size: int, bank: int = 0) -> int | None:
        if offset is None or (bank == 0 and self.grid_id is None):
            return None
        space = Space("constant", bank=bank, grid=self.grid_id or 0 if bank == 0 else 0)
        data = self.memory.read(space, offset, size)
        return int.from_bytes(data, "little") if isinstance(data, bytes) else None

    def _recorded(self, offset: int, size: int) -> int | None:
        layout = self._layout
        runs = (
            (self.kernel.parameter_base, self.arguments),
            (layout.block, struct.pack("<3I", *self.block)),
            (layout.grid, struct.pack("<3I", *self.grid)),
            (layout.shared, struct.pack("<Q", self.windows["shared"])),
            (layout.local, struct.pack("<Q", self.windows["local"])),
            (layout.stack, struct.pack("<I", self.stack_top)),
            (
                layout.dynamic_shared,
                b"" if self.shared_bytes is None else struct.pack("<I", self.shared_bytes),
            ),
        )
        for start, data in runs:
            if start is not None and start <= offset < start + len(data):
                return int.from_bytes(data[offset - start : offset - start + size], "little")
        return None


def rank_of(thread: Dim3, block: Dim3) -> int:
    return thread[0] + block[0] * (thread[1] + block[1] * thread[2])
