"""How strongly the evidence says that an address is one the GPU would refuse."""

import enum

import numpy as np

from tracer.sass.emulate.history import Definition
from tracer.sass.emulate.launch_state import WINDOW_SIZE, LaunchState
from tracer.sass.emulate.storage import Storage
from tracer.sass.expression import SpaceName
from tracer.sass.isa.lanes import flags_of, lanes_of, mask_of
from tracer.sass.isa.primitives import Lanes
from tracer.sass.isa.terms import STACK_POINTER
from tracer.session.addresses import AddressMap, Buffer
from tracer.session.device import Warp
from tracer.session.evidence import Evidence
from tracer.session.memory import PAGE_SIZE, Absent

_LOWEST_MAPPING = 1 << 32
_ADDRESS_SPACE = 1 << 57
_DEFAULT_STACK = 1024
_STACK_LIMIT = 0  # CU_LIMIT_STACK_SIZE


class Suspicion(enum.IntEnum):
    NONE = 0
    STRAY = 1  # outside every known buffer, in memory that is mapped
    UNKNOWN = 2  # the address itself is not known
    LIKELY = 3  # outside every known buffer, and nothing shows that it is mapped
    CERTAIN = 4


class AddressJudge:
    def __init__(
        self, evidence: Evidence, addresses: AddressMap, launch_state: LaunchState, warp: Warp | None
    ) -> None:
        self._addresses = addresses
        self._launch_state = launch_state
        self._pages = Storage(launch_state)
        self._variables = [v for v in evidence.code.variables if v.space == "global"]
        self._recent: Buffer | None = None
        limit = evidence.ledger.device_limits.get(_STACK_LIMIT, 0) if evidence.ledger else 0
        self._stack_floor = launch_state.stack_top - max(
            limit, _DEFAULT_STACK, launch_state.kernel.frame_size
        )
        self._overflow_floor = _floor_if_overflowed(evidence, launch_state.warp, warp)
        self._only_alignment = warp is not None and "misaligned" in (warp.exception or "").lower()

    def judge(self, space: SpaceName, address: Lanes, size: int, mask: int) -> dict[Suspicion, int]:
        """The lanes that are under each suspicion."""
        misaligned = mask_of(address & size - 1 != 0) & mask
        if self._only_alignment or space == "constant":
            return {Suspicion.CERTAIN: misaligned}
        found = (
            self._global(address, size, mask)
            if space == "global"
            else self._on_chip(space, address, size, mask)
        )
        return found | {Suspicion.CERTAIN: found.get(Suspicion.CERTAIN, 0) | misaligned}

    def overflowed(self, stack_pointer: Definition) -> int:
        """The lanes whose frame does not fit the stack."""
        return mask_of(stack_pointer.value < self._overflow_floor) & ~stack_pointer.unknown

    def _on_chip(self, space: SpaceName, address: Lanes, size: int, mask: int) -> dict[Suspicion, int]:
        end = address.astype(np.int64) + size
        if space == "shared":
            limit = self._launch_state.shared_end
            if limit is None:
                return {Suspicion.UNKNOWN: mask}
            # The hardware gives out shared memory in units, and the top byte names a block of the cluster.
            return {
                Suspicion.LIKELY: mask_of(end > limit) & mask,
                Suspicion.CERTAIN: mask_of(end > limit + 1024) & mask,
            }
        return {
            Suspicion.STRAY: mask_of(end > self._launch_state.stack_top) & mask,
            Suspicion.LIKELY: mask_of(address < self._stack_floor) & mask,
            Suspicion.CERTAIN: mask_of((end > WINDOW_SIZE) | (address < self._overflow_floor)) & mask,
        }

    def _global(self, address: Lanes, size: int, mask: int) -> dict[Suspicion, int]:
        used = address[flags_of(mask)].tolist()
        first, last = min(used), max(used)
        if self._recent is None or not self._recent.holds(first):
            self._recent = self._addresses.live_at(first)
        if self._recent and self._recent.holds(last, size):
            return {}
        found: dict[Suspicion, int] = {}
        for lane, start in zip(lanes_of(mask), used, strict=True):
            suspicion = self._global_address(start, size)
            found[suspicion] = found.get(suspicion, 0) | 1 << lane
        return found

    def _global_address(self, start: int, size: int) -> Suspicion:
        buffer = self._addresses.live_at(start)
        if (buffer and buffer.holds(start, size)) or any(
            0 <= start - v.address <= v.size - size for v in self._variables
        ):
            return Suspicion.NONE
        if not _LOWEST_MAPPING <= start < _ADDRESS_SPACE:
            return Suspicion.CERTAIN
        page = self._pages.page(start - start % PAGE_SIZE)
        if page is Absent.UNMAPPED:
            return Suspicion.CERTAIN
        if page is None or page is Absent.NOT_CAPTURED:
            return Suspicion.LIKELY
        return Suspicion.STRAY if self._addresses.has_ledger else Suspicion.NONE


def _floor_if_overflowed(evidence: Evidence, index: int | None, warp: Warp | None) -> int:
    """Captured local memory starts at the stack pointer, unless that is below the stack's end."""
    for lane in warp.lanes if warp else ():
        pointer = int.from_bytes(lane.registers[4 * STACK_POINTER : 4 * STACK_POINTER + 4], "little")
        for segment in evidence.memory.segments:
            space = segment.space
            if (space.kind, space.warp, space.lane) == (
                "local",
                index,
                lane.index,
            ) and 0 < pointer < segment.address:
                return segment.address
    return 0
