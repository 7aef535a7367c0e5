"""What the names in a program suggest."""

import re
from functools import lru_cache

from tracer.source.model import Expr

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_AXIS_SUFFIX = re.compile(r"[a-w]([xyz])")  # nx, cy, bz
_NOISE = frozenset({"m", "d", "h", "k", "n", "num", "p", "dev", "size", "dim", "count", "per", "idx", "id"})
_STARTS = {"begin", "start", "first", "lo", "low", "lower", "min"}
_ENDS = {"end", "stop", "last", "hi", "high", "upper", "max"}
_SAME = {
    **dict.fromkeys(("width", "col", "column", "w"), "x"),
    **dict.fromkeys(("height", "row"), "y"),
    "depth": "z",
    "blocks": "grid",
    "threads": "block",
    "smem": "shared",
}


def name_of(expr: Expr) -> str:
    """The name that an operand goes by: `rows` for `size_t(shape.rows) + 1`."""
    expr = expr.uncast()
    if expr.kind == "operation" and len(expr.parts) == 2:
        return name_of(expr.parts[0]) if expr.name in ("+", "-") and expr.parts[1].kind == "number" else ""
    return expr.name if expr.kind in ("name", "member") or (expr.kind == "call" and not expr.parts) else ""


def is_start_and_end(one: str, other: str) -> bool:
    return bool(_words(one) & _STARTS and _words(other) & _ENDS)


def is_stride(name: str) -> bool:
    """`row_size` and `cells_per_row` measure one row, where `rows` counts them."""
    return bool(re.search(r"(?i)(size|len|length|stride|pitch)_?$|(?-i:_per_|Per[A-Z])", name))


def is_last(name: str) -> bool:
    return "last" in _words(name)


def likeness(one: str, other: str) -> float:
    """From 0 to 1: the share of their words that they have in common."""
    first, second = _words(one), _words(other)
    return len(first & second) / len(first | second) if first and second else 0


@lru_cache(maxsize=4096)
def _words(name: str) -> frozenset[str]:
    words = [word.lower() for word in _WORD.findall(name)]
    return frozenset(map(_meaning, [word for word in words if word not in _NOISE] or words))


def _meaning(word: str) -> str:
    if axis := _AXIS_SUFFIX.fullmatch(word):
        return axis[1]
    singular = word.removesuffix("s") or word
    return _SAME.get(word) or _SAME.get(singular, singular)


def is_axis(name: str) -> bool:
    return bool(re.fullmatch(r"[a-mo-w]?[xyz]", name))
