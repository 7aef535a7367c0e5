"""What a variable holds, and the name of each part, read without running any of the user's code."""

from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from tracer_guest.names import attributes

_MAX_PARTS = 128  # of one container
_MAX_NAME = 80
_PLAIN = (type, ModuleType, FunctionType, str, bytes, int, float, type(None))

Steps = tuple[str | int, ...]
"""A variable, then `.attribute`, a dictionary's key, or an index."""


def parts(holder: Any) -> list[tuple[str | int, object]]:
    kind = type(holder)
    if issubclass(kind, _PLAIN):
        return []
    if issubclass(kind, dict):
        entries = list(islice(dict.items(holder), _MAX_PARTS))
        return [(key, part) for key, part in entries if is_name(key) or (type(key) is int and abs(key) < 1e9)]
    for base in (list, tuple):
        if issubclass(kind, base):
            return list(enumerate(islice(base.__iter__(holder), _MAX_PARTS)))
    entries = list(islice(attributes(holder).items(), _MAX_PARTS))
    return [(f".{name}", part) for name, part in entries if is_name(name)]


def is_name(key: object) -> bool:
    return type(key) is str and key.isidentifier() and len(key) <= _MAX_NAME and not key.startswith("__")


def spelled(steps: Steps) -> str:
    """A dictionary's key stands for itself: `batch["input_ids"]` is `input_ids`."""
    name = ""
    for step in steps:
        name = f"{name}[{step}]" if isinstance(step, int) else name + step if step[0] == "." else step
    return name
