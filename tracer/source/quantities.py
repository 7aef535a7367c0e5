"""Integer arithmetic as C++ and Python do it, solved forwards and backwards from the values seen."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracer.session.comparisons import COMPARISONS
from tracer.source.reaching import Identity
from tracer.source.type_names import bare_name, scalar_size

Number = int | float
_ROUNDS = 4  # of dropping what disagrees


class Integer(NamedTuple):
    bits: int  # 0 for Python's, which has no limit
    is_signed: bool = True

    def wrap(self, number: int) -> int:
        lowest = -(1 << (self.bits - 1)) if self.bits and self.is_signed else 0
        return (number - lowest) % (1 << self.bits) + lowest if self.bits else number


UNBOUNDED, INT, SIZE = Integer(0), Integer(32), Integer(64, False)
_IN_ANY_TYPE = range(1 << 31)  # what is taken to fit where the type is not known


def integer_type(spelling: str) -> Integer | None:
    spelling = spelling.rstrip("& ")
    size = scalar_size(spelling)
    if not size or size > 8 or re.search(r"float|double|half|bool|fp8|complex|\*", spelling):
        return None
    is_unsigned = "unsigned" in spelling or bare_name(spelling).startswith(("u", "size_t", "byte", "CU"))
    return Integer(8 * size, not is_unsigned)


def common_type(one: Integer | None, other: Integer | None) -> Integer | None:
    """C's usual arithmetic conversions."""
    if one is None or other is None or (one == UNBOUNDED) != (other == UNBOUNDED):
        return None
    promoted = (INT if 0 < type.bits < INT.bits else type for type in (one, other))
    return max(promoted, key=lambda type: (type.bits, not type.is_signed))


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


OPERATORS: dict[str, Callable[[int, int], int | None]] = {
    **COMPARISONS,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "min": min,
    "max": max,
    "/": lambda a, b: _quotient(a, b) if b else None,
    "%": lambda a, b: a - _quotient(a, b) * b if b else None,
    "//": lambda a, b: a // b if b else None,
    "mod": lambda a, b: a % b if b else None,  # Python's
    "cdiv": lambda a, b: -(-a // b) if b else None,
    "<<": lambda a, b: a << b if 0 <= b < 64 else None,
    ">>": lambda a, b: a >> b if 0 <= b < 64 else None,
    "**": lambda a, b: a**b if 0 <= b < 64 else None,
}


@dataclass(eq=False)
class Quantity:
    """A value in one run of some expression."""

    operator: str  # of OPERATORS, or "number", "unknown", "length", "=" for a conversion, "?" for a choice
    type: Integer | None
    inputs: tuple[Quantity, ...] = ()
    constant: int = 0
    step: Identity | None = None  # of the Step that stores it
    varies: bool = False  # between the turns of some loop

    @property
    def origin(self) -> Quantity:
        """Past the conversions and the variables that it came through."""
        return self.inputs[0].origin if self.operator == "=" else self

    def computed(self, inputs: Sequence[Number | None], may_wrap: bool = True) -> int | None:
        result: Number | None = None
        match self.operator, *inputs:
            case ["number"]:
                return self.constant
            case ["=", int(number)]:
                result = number
            case ["?", int(test), _, _]:
                result = inputs[1 if test else 2]
            case [name, int(left), int(right)] if name in OPERATORS:
                is_doubtful = self.type is None and name == "/" and right and left % right  # it may be floats
                result = None if is_doubtful else OPERATORS[name](left, right)
        if not isinstance(result, int) or result.bit_length() > 128:
            return None
        if self.type is None:
            return int(result) if result in _IN_ANY_TYPE else None
        return self.type.wrap(int(result)) if may_wrap else int(result)

    def undone(self, value: int, inputs: Sequence[Number | None]) -> tuple[Quantity, int] | None:
        """The input that is missing, where only one value of it gives this result."""
        if self.type is None:
            return None
        # A product of 32 bits may have wrapped, which is often the very bug. A small one of 64 has not.
        is_whole = not self.type.bits or (self.type.bits == 64 and abs(value) < 1 << 56)
        match self.operator, *inputs:
            case ["=", None] if not self.type.bits or 0 < _width(self.inputs[0]) <= self.type.bits:
                found = 0, value
                if value < 0 and (inner := self.inputs[0].type) and inner.bits > self.type.bits:
                    return None
            case ["?", int(test), _, _] if inputs[1 if test else 2] is None:
                found = 1 if test else 2, value
            case ["+", None, int(known)] | ["+", int(known), None]:
                found = inputs.index(None), value - known
            case ["-", None, int(known)]:
                found = 0, value + known
            case ["-", int(known), None]:
                found = 1, known - value
            case ["*", None, int(known)] | ["*", int(known), None] if (
                known and value % known == 0 and (is_whole or known % 2)
            ):
                found = inputs.index(None), value // known
            case _:
                return None
        missing = self.inputs[found[0]]
        return (missing, missing.type.wrap(found[1])) if missing.type else None


def _width(quantity: Quantity) -> int:
    """The bits that its values need; 0 if there is no limit. A container has fewer than 2^32 elements."""
    bits = quantity.type.bits if quantity.type else 0
    if quantity.operator == "length":
        return min(bits, 32)
    if quantity.operator == "=" or (quantity.operator in "+-/" and quantity.inputs[1].origin.constant):
        return min(bits, _width(quantity.inputs[0]) or bits)
    return bits


class Solution:
    """`quantities` has inputs before their uses. What the calls received is trusted over all else.

    Where two ways to a value disagree, the variables that were read on them are dropped. The source may have
    been misread too, as it is when a library writes through a reference, so the steps between have no value.
    """

    def __init__(
        self,
        quantities: Sequence[Quantity],
        received: Mapping[Quantity, Number],
        read: Mapping[Quantity, Number],
    ) -> None:
        self.quantities = quantities
        self.doubted: set[Quantity] = set()
        self.seen: dict[Quantity, Number] = {**read, **received}
        for _ in range(_ROUNDS):
            self.values = dict(self.seen)
            self._grounds: dict[Quantity, Iterable[Quantity]] = {}
            disputes = [self._behind(quantity) for quantity in self._propagate()]
            if not disputes:
                return
            for dispute in disputes:
                variables = {q for q in dispute if q in read and q not in received}
                if not variables or dispute.isdisjoint(received):
                    self.doubted |= {q for q in dispute if q.operator != "number"}
                self.seen = {q: value for q, value in self.seen.items() if q not in variables}
        self.seen = self.values = dict(received)

    def exact(self, quantity: Quantity) -> int | None:
        """What its own line comes to if nothing wraps."""
        if quantity in self.doubted:
            return None
        inputs = [self.exact(q) if q.inputs and not q.step else self.values.get(q) for q in quantity.inputs]
        return quantity.computed(inputs, may_wrap=False)

    def _propagate(self) -> list[Quantity]:
        """Returns those whose inputs give another value."""
        values, count = self.values, -1
        trusted = [quantity for quantity in self.quantities if quantity not in self.doubted]
        disputed: dict[Quantity, None] = {}
        while count < len(values):
            count = len(values)
            for quantity in trusted:
                result = quantity.computed([values.get(q) for q in quantity.inputs])
                if result is not None and quantity not in values:
                    values[quantity], self._grounds[quantity] = result, quantity.inputs
                elif result is not None and result != values[quantity]:
                    disputed[quantity] = None
            for quantity in reversed(trusted):
                value = values.get(quantity)
                inputs = [values.get(q) for q in quantity.inputs]
                found = quantity.undone(value, inputs) if isinstance(value, int) and None in inputs else None
                if found and found[0] not in self.doubted:
                    values[found[0]], self._grounds[found[0]] = found[1], (quantity, *quantity.inputs)
        return list(disputed)

    def _behind(self, disputed: Quantity) -> set[Quantity]:
        found, pending = set(), [disputed, *disputed.inputs]
        for quantity in pending:
            if quantity not in found and quantity in self.values:
                found.add(quantity)
                pending += self._grounds.get(quantity, ())
        return found
