"""Recorded bits as a floating-point number."""

import struct


def float_of(bits: int, width: int) -> float:
    form = {16: "<e", 64: "<d"}.get(width, "<f")
    size = struct.calcsize(form)
    return float(struct.unpack(form, (bits % (1 << 8 * size)).to_bytes(size, "little"))[0])
