"""How an operation's result changes from one turn of a loop to the next, and for how many turns.

A value is its present bits plus a stride for each turn, modulo its width. Sums and multiples keep that
form for ever. Comparisons, extensions and shifts keep it until a number wraps or passes another, and so
limit the turns. A predicate never has a stride: it stays as it is, or it is uneven.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from tracer.bounds.values import ENDLESS, Probe, Value, open_probes
from tracer.sass.isa.primitives import Lanes
from tracer.sass.isa.terms import Term

_SHORTEST_RUN = 64  # of turns; a quotient that changes more often is called uneven


@dataclass
class _Moving:
    bits: Lanes
    stride: Lanes

    @property
    def moves(self) -> bool:
        return bool(self.stride.any())


@dataclass
class _Turns:
    probe: Probe
    threads: Lanes

    def keep_within(self, now: Lanes, step: Lanes, least: Lanes | int, most: Lanes | int) -> None:
        room = np.maximum(np.where(step > 0, most - now, now - least), 0)
        self.probe.limit(self.threads, np.where(step == 0, ENDLESS, room // np.maximum(np.abs(step), 1)))

    def keep_sign(self, value: _Moving) -> None:
        """It then moves evenly whether it is read as signed or as unsigned."""
        if value.moves:
            now, half = _signed(value.bits), 1 << min(8 * value.bits.itemsize - 1, 61)
            least = np.where(now < 0, -half, 0)
            self.probe.limit(self.threads & ((now < -half) | (now >= half)), 0)
            self.keep_within(now, _signed(value.stride), least, least + half - 1)

    def keep_order(self, a: _Moving, b: _Moving) -> None:
        self.keep_sign(a)
        self.keep_sign(b)
        gap, far = _signed(a.bits) - _signed(b.bits), 1 << 62
        side = np.sign(gap)
        least, most = np.where(side < 0, -far, side), np.where(side > 0, far, side)
        self.keep_within(gap, _signed(a.stride) - _signed(b.stride), least, most)

    def divide(self, value: _Moving, shift: int) -> Lanes | None:
        self.keep_sign(value)
        step, unit = _signed(value.stride), 1 << shift
        whole = (step + unit // 2) >> shift
        rest = step - (whole << shift)
        if (self.threads & (np.abs(rest) * _SHORTEST_RUN > unit)).any():
            return None
        self.keep_within(_signed(value.bits) & unit - 1, rest, 0, unit - 1)
        return np.asarray(whole)


def _signed(bits: Lanes) -> Lanes:
    return bits.view(np.int64) if bits.itemsize == 8 else bits.view(np.int32).astype(np.int64)


_Rule = Callable[..., Lanes | None]
_STILL = np.zeros(1, np.bool_)


def _multiply(_: _Turns, __: Term, a: _Moving, b: _Moving) -> Lanes | None:
    return None if a.moves and b.moves else a.stride * b.bits + b.stride * a.bits


def _shift_right(turns: _Turns, term: Term, value: _Moving, count: _Moving) -> Lanes | None:
    fixed = len(count.bits) == 1 and not count.moves and count.bits[0] < min(term.bits, 56)
    return turns.divide(value, int(count.bits[0])) if fixed else None


def _bitwise(turns: _Turns, term: Term, a: _Moving, b: _Moving) -> Lanes | None:
    """Even when the other operand has all of the bits that can change, or none of them."""
    if a.moves and b.moves:
        return None
    stride, fixed = (a.stride, b.bits) if a.moves else (b.stride, a.bits)
    changing = np.negative(stride & -stride)
    has_all, has_none = fixed & changing == changing, fixed & changing == 0
    if (turns.threads & ~has_all & ~has_none).any():
        return None
    if term.op == "xor":
        return np.where(has_all, -stride, stride)
    return np.where(has_all if term.op == "and" else has_none, stride, 0)


def _compare(turns: _Turns, _: Term, a: _Moving, b: _Moving) -> Lanes:
    turns.keep_order(a, b)
    return _STILL


def _carry(turns: _Turns, term: Term, total: _Moving) -> Lanes:
    turns.keep_order(total, _Moving(np.array([term.detail << 32], np.uint64), np.zeros(1, np.uint64)))
    return _STILL


def _extreme(turns: _Turns, term: Term, a: _Moving, b: _Moving) -> Lanes:
    turns.keep_order(a, b)
    is_less = _signed(a.bits) < _signed(b.bits) if term.detail else a.bits < b.bits
    return np.where(is_less == (term.op == "min"), a.stride, b.stride)


def _absolute(turns: _Turns, _: Term, value: _Moving) -> Lanes:
    turns.keep_sign(value)
    return np.where(_signed(value.bits) < 0, -value.stride, value.stride)


def _extend(turns: _Turns, _: Term, value: _Moving) -> Lanes:
    turns.keep_sign(value)
    return _signed(value.stride)


def _pair(turns: _Turns, term: Term, low: _Moving, high: _Moving) -> Lanes:
    return np.asarray(_extend(turns, term, low) + (_signed(high.stride) << 32))


_RULES: dict[str, _Rule] = {
    "add": lambda _, __, *args: reduce(np.add, (arg.stride for arg in args)),
    "neg": lambda _, __, value: -value.stride,
    "not": lambda _, __, value: -value.stride,
    "mul": _multiply,
    "shl": lambda _, __, value, count: None if count.moves else value.stride << count.bits,
    "shr": _shift_right,
    "sar": _shift_right,
    "and": _bitwise,
    "or": _bitwise,
    "xor": _bitwise,
    "compare": _compare,
    "carry": _carry,
    "min": _extreme,
    "max": _extreme,
    "abs": _absolute,
    "zext": _extend,
    "sext": _extend,
    "pair": _pair,
    "low": lambda _, __, value: value.stride,
    "high": lambda turns, _, value: turns.divide(value, 32),
}


def strides_of(term: Term, args: list[Value], result: Lanes, threads: Lanes) -> dict[Probe, Lanes | None]:
    """`threads` are those that run the operation and know its operands."""
    strides: dict[Probe, Lanes | None] = {}
    for probe in open_probes(*args):
        operands = []
        for arg in args:
            assert arg.bits is not None
            stride = arg.strides.get(probe, np.zeros(1, arg.bits.dtype))
            if stride is not None:
                operands.append(_Moving(arg.bits, stride))
        if len(operands) < len(args):
            strides[probe] = None
        elif any(operand.moves for operand in operands):
            rule = _RULES.get(term.op)
            stride = rule(_Turns(probe, threads), term, *operands) if rule else None
            if stride is None or stride.any():
                strides[probe] = None if stride is None else stride.astype(result.dtype)
    return strides
