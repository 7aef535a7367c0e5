"""Sets of lanes, as 32-bit masks and as arrays."""

from functools import lru_cache

import numpy as np

from tracer.sass.isa.primitives import UNSIGNED, Lanes
from tracer.session.device import WARP_SIZE

EVERY_LANE = (1 << WARP_SIZE) - 1
LANE_NUMBERS = np.arange(WARP_SIZE, dtype=np.uint32)


@lru_cache(maxsize=4096)
def lanes_of(mask: int) -> tuple[int, ...]:
    return tuple(lane for lane in range(WARP_SIZE) if mask >> lane & 1)


@lru_cache(maxsize=4096)
def flags_of(mask: int) -> Lanes:
    return np.asarray(np.uint32(mask) >> LANE_NUMBERS & 1, dtype=np.bool_)


def mask_of(flags: Lanes) -> int:
    return _mask_of_bytes(flags.astype(np.bool_, copy=False).tobytes())


@lru_cache(maxsize=4096)
def _mask_of_bytes(flags: bytes) -> int:
    return int.from_bytes(np.packbits(np.frombuffer(flags, np.bool_), bitorder="little").tobytes(), "little")


@lru_cache(maxsize=4096)
def broadcast(value: int, bits: int = 32) -> Lanes:
    """Arrays are shared, and never changed in place."""
    return np.full(WARP_SIZE, value, UNSIGNED[bits])
