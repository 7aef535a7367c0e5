"""The operators of expressions, on unbounded integers."""

import operator
from collections.abc import Callable, Sequence


def divide(dividend: int, divisor: int) -> tuple[int, int]:
    """As in C."""
    quotient = abs(dividend) // abs(divisor) * (-1 if (dividend < 0) != (divisor < 0) else 1)
    return quotient, dividend - quotient * divisor


_BINARY: dict[str, Callable[[int, int], int | None]] = {
    "*": operator.mul,
    "/": lambda a, b: divide(a, b)[0] if b else None,
    "%": lambda a, b: divide(a, b)[1] if b else None,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a << b if 0 <= b < 64 else None,
    ">>": lambda a, b: a >> b if b >= 0 else None,
    "min": min,
    "max": max,
}


def calculate(name: str, values: Sequence[int | None]) -> int | None:
    """None for other operators, for unknown operands, and where C gives no result."""
    known = [value for value in values if value is not None]
    return _BINARY[name](*known) if name in _BINARY and len(known) == len(values) == 2 else None
