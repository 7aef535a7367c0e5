"""The value of an integer expression, where the source alone fixes it.

Arithmetic is exact, and a value that does not fit the type it is stored in is unknown.
"""

import operator
import re
from collections.abc import Callable

from tracer.source.activations import Activation
from tracer.source.model import Expr
from tracer.source.reaching import Point, Reaching
from tracer.source.storage import storage_of
from tracer.source.type_names import scalar_size

MAX_TERMS = 100

LIMITS = {
    "INT_MAX": 2**31 - 1,
    "INT_MIN": -(2**31),
    "INT32_MAX": 2**31 - 1,
    "UINT_MAX": 2**32 - 1,
    "UINT32_MAX": 2**32 - 1,
    "UINT16_MAX": 2**16 - 1,
    "UINT8_MAX": 2**8 - 1,
    "SIZE_MAX": 2**64 - 1,
}
_BINARY: dict[str, Callable[[int, int], int | None]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "min": min,
    "max": max,
    "//": lambda a, b: a // b if b else None,
    "/": lambda a, b: a // b if a >= 0 and b > 0 else None,
    "%": lambda a, b: a % b if a >= 0 and b > 0 else None,
    "<<": lambda a, b: a << b if 0 <= b < 64 else None,
    ">>": lambda a, b: a >> b if 0 <= b < 64 else None,
    "**": lambda a, b: a**b if 0 <= b < 64 else None,
}


def constant_value(reaching: Reaching, expr: Expr, activation: Activation) -> int | None:
    value = _Evaluation(reaching).value(expr, activation)
    return None if reaching.is_exhausted else value


class _Evaluation:
    def __init__(self, reaching: Reaching) -> None:
        self.reaching = reaching
        self.program = reaching.program
        self.terms_left = MAX_TERMS

    def value(self, expr: Expr, activation: Activation) -> int | None:
        self.terms_left -= 1
        if self.terms_left < 0:
            return None
        match expr.kind:
            case "number":
                return int(expr.name)
            case "sizeof":
                return self.program.size_of(expr.name, expr.function.unit)
            case "cast" if _is_integer(expr.name):
                return _if_it_fits(self.value(expr.parts[0], activation), expr.name)
            case "name" | "member":
                return self._stored(expr, activation)
            case "index" if expr.name == "unpack" and len(expr.parts) == 2 and expr.parts[0].kind == "list":
                item = expr.parts[0].argument(int(expr.parts[1].name))
                return self.value(item, activation) if item else None
            case "call" if callee := self.program.callee(expr):
                inner = Activation(callee, expr, activation)
                return self.value(callee.returns[0], inner) if len(callee.returns) == 1 else None
            case "operation" | "call" if expr.name in _BINARY and expr.parts:
                return self._arithmetic(expr, activation)
        return None

    def _arithmetic(self, expr: Expr, activation: Activation) -> int | None:
        operands = [self.value(part, activation) for part in expr.parts]
        match [0, *operands] if len(operands) == 1 and expr.name == "-" else operands:
            case [int(left), int(right)]:
                result = _BINARY[expr.name](left, right)
                return result if result is not None and result.bit_length() <= 128 else None
        return None

    def _stored(self, expr: Expr, activation: Activation) -> int | None:
        storage = storage_of(self.program, expr)
        if expr.name in LIMITS or storage is None:
            return LIMITS.get(expr.name)
        if scalar_size(storage.variable.type) and not _is_integer(storage.variable.type):
            return None
        match self.reaching.definitions(storage, Point.at(expr), activation):
            case [only] if only.value and only.replaces and not only.path:
                value = self.value(only.value, only.activation)
                return value if storage.path else _if_it_fits(value, storage.variable.type)
        return None


def _if_it_fits(value: int | None, type: str) -> int | None:
    size = scalar_size(type)
    if value is None or size is None:
        return value
    is_unsigned = re.search(r"\b(u|size_t)", type)
    lowest = 0 if is_unsigned else -(1 << (8 * size - 1))
    return value if lowest <= value < lowest + (1 << (8 * size)) else None


def _is_integer(type: str) -> bool:
    return bool(scalar_size(type)) and not any(
        word in type for word in ("float", "double", "half", "bool", "*")
    )
