"""One launch, with all that the check knows of it."""

import struct
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from tracer.bounds.values import UNKNOWN, Value
from tracer.sass.emulate.launch_state import LaunchState
from tracer.sass.isa.terms import Cell
from tracer.session.device import WARP_SIZE
from tracer.session.places import Dim3

# The program writes its __constant__ variables, and the loader the addresses of its globals.
_CHANGING_BANKS = (3, 4)


@dataclass(frozen=True)
class Buffer:
    start: int
    size: int
    is_freed: bool = False

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass(frozen=True)
class Pointer:
    """A word of the arguments that lies in a buffer, or close to one."""

    offset: int  # in the arguments
    inside: Buffer | None
    neighbours: tuple[Buffer, ...]  # the nearest on each side, of those that it is not inside

    @property
    def tag(self) -> int:
        """No sum or difference of a few tags is another tag."""
        return (1 << 50) + self.offset**3


@dataclass(frozen=True)
class Subject:
    launch_state: LaunchState  # of its first warp
    pointers: tuple[Pointer, ...]

    @cached_property
    def block_lanes(self) -> int:
        return -(-prod(self.launch_state.block) // WARP_SIZE) * WARP_SIZE

    @cached_property
    def _tags(self) -> dict[int, int]:
        """By offset in bank 0. The low word of a pointer carries its tag."""
        base = self.launch_state.kernel.parameter_base
        return {base + pointer.offset: pointer.tag for pointer in self.pointers}

    def essence(self, constants: frozenset[int] | None) -> object:
        """Equal for launches that reach alike. `constants` are the words of bank 0 that matter, if known."""
        launch_state, arguments = self.launch_state, bytearray(self.launch_state.arguments)
        for pointer in self.pointers:
            if pointer.inside:
                (address,) = struct.unpack_from("<Q", arguments, pointer.offset)
                struct.pack_into("<Q", arguments, pointer.offset, address - pointer.inside.start)
        for word in range(0, len(arguments), 4):
            if constants is not None and launch_state.kernel.parameter_base + word not in constants:
                arguments[word : word + 4] = bytes(4)
        buffers = tuple((p.offset, p.inside.size, p.inside.is_freed) for p in self.pointers if p.inside)
        return launch_state.grid, launch_state.block, launch_state.shared_bytes, bytes(arguments), buffers

    def constant(self, cell: Cell, address: int, pc: int) -> Value:
        number = None if cell.bank in _CHANGING_BANKS else self.launch_state.constant(cell, address, pc)
        if number is None:
            return UNKNOWN
        tag = self._tags.get(address + cell.offset, 0) if cell.bank == 0 and cell.size == 4 else 0
        return Value(np.array([number], np.uint32), origin=tag)


def coordinates(rank: int, extent: Dim3) -> Dim3:
    rest, x = divmod(rank, extent[0])
    z, y = divmod(rest, extent[1])
    return x, y, z
