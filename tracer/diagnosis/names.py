"""How alike two names from a program are."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_AXIS_SUFFIX = re.compile(r"[a-w]([xyz])")  # nx, cy, bz
_NOISE = frozenset({"m", "d", "h", "k", "n", "num", "p", "dev", "size", "dim", "count", "per", "idx", "id"})
_SAME = {
    **dict.fromkeys(("width", "col", "column", "w"), "x"),
    **dict.fromkeys(("height", "row"), "y"),
    "depth": "z",
    "blocks": "grid",
    "threads": "block",
    "smem": "shared",
}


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
