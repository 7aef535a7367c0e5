"""Reads a tensor map that no recorded call made, as when a kernel or a library wrote its bytes.

CUDA calls them opaque. This is their layout on sm_90, so whatever comes from here is reported as inferred.
"""

import struct

from tracer.session.ledger import TensorShape

_ARCHITECTURE = 90
_FIELDS = struct.Struct("<QI4II5I")
_MAX_RANK = 5
_STRIDE_UNIT = 16
# The hardware numbers the types as PTX's `tensormap.replace` does, and not as the driver does.
_ELEMENT_BITS = (8, 16, 32, 32, 64, 64, 16, 32, 32, 64, 16, 32, 32)


def decoded(descriptor: bytes, architecture: int) -> tuple[int, TensorShape] | None:
    """The tensor's address and shape. None for bytes that cannot be a tensor map."""
    address, flags, *words = _FIELDS.unpack_from(descriptor)
    lows, highs, last_indices = words[:4], words[4], words[5:]
    rank, element, interleave = (flags >> 4 & 7) + 1, flags >> 7 & 15, flags >> 11 & 3
    if architecture != _ARCHITECTURE or not address or address % 16:
        return None
    if rank > _MAX_RANK or element >= len(_ELEMENT_BITS) or any(last_indices[rank:]):
        return None
    strides = [(low | (highs >> 4 * axis & 15) << 32) * _STRIDE_UNIT for axis, low in enumerate(lows)]
    sizes = tuple(last + 1 for last in last_indices[:rank])
    return address, TensorShape(sizes, tuple(strides[: rank - 1]), _ELEMENT_BITS[element], bool(interleave))
