"""What each operation of the term language computes, on arrays with one element for each lane.

Words are uint32, double words uint64 and predicates bool; a float is held as its bits.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracer.sass.isa.terms import Term
from tracer.session.comparisons import COMPARISONS

Lanes = NDArray[Any]
Primitive = Callable[..., Lanes]

UNSIGNED: dict[int, Any] = {1: np.bool_, 16: np.uint16, 32: np.uint32, 64: np.uint64}
_SIGNED: dict[int, Any] = {32: np.int32, 64: np.int64}
_FLOAT: dict[int, Any] = {16: np.float16, 32: np.float32, 64: np.float64}
_ROUND_TO_WHOLE: dict[str, Any] = {"nearest": np.rint, "zero": np.trunc, "down": np.floor, "up": np.ceil}
_FLOAT_FUNCTIONS: dict[str, Primitive] = {
    "+": np.add,
    "*": np.multiply,
    "fma": lambda a, b, c: a * b + c,
    "min": np.fmin,
    "max": np.fmax,
    "minimum": np.minimum,  # these two keep a NaN
    "maximum": np.maximum,
    "convert": lambda a: a,
    "saturate": lambda a: np.fmin(np.fmax(a, 0), 1),
    "rcp": np.reciprocal,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sqrt": np.sqrt,
    "exp2": np.exp2,
    "log2": np.log2,
    "sin": lambda turns: np.sin(turns * (2 * np.pi)),
    "cos": lambda turns: np.cos(turns * (2 * np.pi)),
    "tanh": np.tanh,
    "rint": np.rint,
    "trunc": np.trunc,
    "floor": np.floor,
    "ceil": np.ceil,
}
# These fill inner loops, so they skip the conversions that the general way makes.
_COMMON_FLOATS: dict[str, Primitive] = {
    "+": lambda a, b: (a.view(np.float32) + b.view(np.float32)).view(np.uint32),
    "*": lambda a, b: (a.view(np.float32) * b.view(np.float32)).view(np.uint32),
    "fma": lambda a, b, c: (
        (a.view(np.float32).astype(np.float64) * b.view(np.float32) + c.view(np.float32))
        .astype(np.float32)
        .view(np.uint32)
    ),
}
_SMALLEST_NORMAL = 2.0**-126


def primitive(term: Term) -> Primitive | None:
    """None for leaves, and for values that come from memory or from other lanes."""
    return _specialise(term.op, term.bits, term.args[0].bits, term.detail) if term.op in _TABLE else None


def evaluate(term: Term, values: Sequence[int]) -> int | None:
    """The operation at the top of `term`, for one lane."""
    function = primitive(term)
    if function is None:
        return None
    arrays = [np.array([value], UNSIGNED[arg.bits]) for arg, value in zip(term.args, values, strict=True)]
    with np.errstate(all="ignore"):
        return int(function(*arrays)[0])


@lru_cache(maxsize=4096)
def _specialise(op: str, bits: int, source_bits: int, detail: Any) -> Primitive:
    return _TABLE[op](bits, source_bits, detail)


def _plain(function: Primitive) -> Callable[[int, int, Any], Primitive]:
    return lambda bits, source_bits, detail: function


def _each(function: Callable[..., int]) -> Callable[[int, int, Any], Primitive]:
    """For rare operations that are clearest on Python's integers."""
    return _plain(lambda *args: np.array(list(map(function, *(arg.tolist() for arg in args))), np.uint32))


def _arithmetic_shift(bits: int, _: int, __: Any) -> Primitive:
    signed, unsigned = _SIGNED[bits], UNSIGNED[bits]
    return lambda a, count: (a.view(signed) >> np.minimum(count, bits - 1).astype(signed)).view(unsigned)


def _compare(_: int, bits: int, detail: tuple[str, bool]) -> Primitive:
    relation: Primitive = COMPARISONS[detail[0]]
    view = _SIGNED[bits]
    return (lambda a, b: relation(a.view(view), b.view(view))) if detail[1] else relation


def _extreme(function: Primitive) -> Callable[[int, int, Any], Primitive]:
    def build(bits: int, _: int, signed: bool) -> Primitive:
        view = _SIGNED[bits] if signed else UNSIGNED[bits]
        return lambda a, b: function(a.view(view), b.view(view)).view(UNSIGNED[bits])

    return build


def _extract(_: int, __: int, detail: tuple[int, int, bool]) -> Primitive:
    position, width, signed = detail
    view = np.int32 if signed else np.uint32
    return lambda a: ((a << (32 - position - width)).view(view) >> (32 - width)).view(np.uint32)


def _permute(a: Lanes, selector: Lanes, b: Lanes) -> Lanes:
    source = _pair(a, b)
    result = np.zeros_like(a)
    for index in range(4):
        choice = selector >> 4 * index
        byte = (source >> (choice & 7) * 8).astype(np.uint32) & 0xFF
        result |= np.where(choice & 8, (byte >> 7) * 0xFF, byte) << 8 * index
    return result


def _pair(low: Lanes, high: Lanes) -> Lanes:
    words = np.empty(2 * len(low), np.uint32)
    words[0::2] = low
    words[1::2] = high
    return words.view(np.uint64)


def _real(bits: int, flush: bool = False) -> Primitive:
    """From a float's bits to doubles, which hold every product of two floats exactly."""
    view = _FLOAT[bits]
    if bits == 16:
        return lambda a: a.astype(np.uint16).view(view).astype(np.float64)
    if flush:
        return lambda a: _flush(a.view(view).astype(np.float64))
    return lambda a: a.view(view).astype(np.float64)


def _flush(real: Lanes) -> Lanes:
    return np.where(np.abs(real) < _SMALLEST_NORMAL, real * 0, real)


def _round(real: Lanes, bits: int, rounding: str) -> Lanes:
    nearest = real.astype(_FLOAT[bits])
    if rounding != "nearest":
        goal = {"zero": 0.0, "down": -np.inf, "up": np.inf}[rounding]
        past = {"zero": np.abs(nearest) > np.abs(real), "down": nearest > real, "up": nearest < real}
        nearest = np.where(past[rounding], np.nextafter(nearest, _FLOAT[bits](goal)), nearest)
    return nearest.view(np.uint16).astype(np.uint32) if bits == 16 else nearest.view(UNSIGNED[bits])


def _float(_: int, __: int, detail: tuple[str, int, int, str, bool]) -> Primitive:
    name, source_bits, bits, rounding, flush = detail
    function, real = _FLOAT_FUNCTIONS[name], _real(source_bits, flush)
    if flush:
        return lambda *args: _round(_flush(function(*map(real, args))), bits, rounding)
    if source_bits == 64:  # long doubles keep more of a fused product, and show which way it rounded
        return lambda *args: _round(function(*(real(a).astype(np.longdouble) for a in args)), bits, rounding)
    if (source_bits, bits, rounding) == (32, 32, "nearest") and name in _COMMON_FLOATS:
        return _COMMON_FLOATS[name]
    return lambda *args: _round(function(*map(real, args)), bits, rounding)


def _float_compare(_: int, bits: int, detail: tuple[str, bool]) -> Primitive:
    name, if_unordered = detail
    relation, view = COMPARISONS[name], _FLOAT[bits]

    def compare(a: Lanes, b: Lanes) -> Lanes:
        x, y = a.view(view), b.view(view)
        return np.where(np.isnan(x) | np.isnan(y), if_unordered, relation(x, y))

    return compare


def _to_float(_: int, source_bits: int, detail: tuple[bool, int, str]) -> Primitive:
    signed, bits, rounding = detail
    view = _SIGNED[source_bits] if signed else UNSIGNED[source_bits]
    return lambda a: _round(a.view(view).astype(np.longdouble), bits, rounding)


def _to_integer(bits: int, _: int, detail: tuple[int, bool, int, str]) -> Primitive:
    source_bits, signed, width, rounding = detail
    least, most = (-(1 << width - 1), (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)
    if_nan = 1 << width - 1 if 64 in (width, source_bits) else 0
    real, whole = _real(source_bits), _ROUND_TO_WHOLE[rounding]

    def convert(value: float) -> int:
        return (int(min(max(value, least), most)) if value == value else if_nan) & (1 << bits) - 1

    return lambda a: np.array([convert(value) for value in whole(real(a)).tolist()], UNSIGNED[bits])


def _extreme_quotient(a: Lanes, b: Lanes) -> Lanes:
    """Whether a division needs the slow path. That path is always right, so caution costs nothing."""
    exponents = np.stack([a, b]) >> 23 & 0xFF
    return np.asarray(((exponents < 80) | (exponents > 174)).any(axis=0))


_TABLE: dict[str, Callable[[int, int, Any], Primitive]] = {
    "add": _plain(lambda *args: reduce(np.add, args)),
    "neg": _plain(np.negative),
    "mul": _plain(np.multiply),
    "and": _plain(np.bitwise_and),
    "or": _plain(np.bitwise_or),
    "xor": _plain(np.bitwise_xor),
    "not": _plain(np.invert),
    "shl": _plain(np.left_shift),  # numpy, like the GPU, gives 0 once the count reaches the width
    "shr": _plain(np.right_shift),
    "sar": _arithmetic_shift,
    "min": _extreme(np.minimum),
    "max": _extreme(np.maximum),
    "abs": _plain(lambda a: np.abs(a.view(np.int32)).view(np.uint32)),
    "compare": _compare,
    "select": _plain(np.where),
    "carry": lambda _, __, count: lambda total: total >= count << 32,
    "zext": lambda bits, _, __: lambda a: a.astype(UNSIGNED[bits]),
    "sext": _plain(lambda a: a.view(np.int32).astype(np.uint64)),
    "pair": _plain(_pair),
    "low": _plain(lambda a: a.view(np.uint32)[0::2]),
    "high": _plain(lambda a: a.view(np.uint32)[1::2]),
    "extract": _extract,
    "permute": _plain(_permute),
    "popcount": _each(int.bit_count),
    "highest_bit": _each(lambda a: (a.bit_length() - 1) & 0xFFFFFFFF),
    "reverse_bits": _each(lambda a: int(f"{a:032b}"[::-1], 2)),
    "float": _float,
    "fneg": lambda bits, _, __: lambda a: a ^ UNSIGNED[bits](1 << bits - 1),
    "fabs": lambda bits, _, __: lambda a: a & UNSIGNED[bits]((1 << bits - 1) - 1),
    "fcompare": _float_compare,
    "to_float": _to_float,
    "to_integer": _to_integer,
    "extreme_quotient": _plain(_extreme_quotient),
}
