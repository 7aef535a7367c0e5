"""One launch, with all that the check knows of it."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from tracer.bounds.values import UNKNOWN, Value
from tracer.sass.setting import Setting
from tracer.sass.terms import Cell
from tracer.session.device import WARP_SIZE
from tracer.session.places import Dim3

# The program writes its __constant__ variables, and the loader the addresses of its globals.
_CHANGING_BANKS = (3, 4)


@dataclass(frozen=True)
class Buffer:
    start: int
    size: int
    event: int  # the number of its allocation
    is_freed: bool = False
    has_bounds: bool = True  # not so for a mapping, which the next one may continue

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
    setting: Setting  # of its first warp
    pointers: tuple[Pointer, ...]

    @cached_property
    def block_lanes(self) -> int:
        return -(-prod(self.setting.block) // WARP_SIZE) * WARP_SIZE

    @cached_property
    def _tags(self) -> dict[int, int]:
        """By offset in bank 0. The low word of a pointer carries its tag."""
        base = self.setting.kernel.parameter_base
        return {base + pointer.offset: pointer.tag for pointer in self.pointers}

    def constant(self, cell: Cell, address: int, pc: int) -> Value:
        number = None if cell.bank in _CHANGING_BANKS else self.setting.constant(cell, address, pc)
        if number is None:
            return UNKNOWN
        tag = self._tags.get(address + cell.offset, 0) if cell.bank == 0 and cell.size == 4 else 0
        return Value(np.array([number], np.uint32), origin=tag)


def coordinates(rank: int, extent: Dim3) -> Dim3:
    rest, x = divmod(rank, extent[0])
    z, y = divmod(rest, extent[1])
    return x, y, z
