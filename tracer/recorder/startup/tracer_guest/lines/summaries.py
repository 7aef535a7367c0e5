"""Sums up Python's, NumPy's and pandas' data as ranges and lengths, without running the user's code."""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from tracer_guest.names import attributes, describe, loaded
from tracer_guest.variables import is_name

_MOST_PARTS, _MOST_NAMED, _MOST_LENGTHS = 64, 24, 8
_MOST_VISITS, _MOST_ELEMENTS = 5_000, 1 << 22  # in one look
_DEEPEST, _DEEPEST_OBJECT = 5, 2
_COLUMN = -1  # in place of a depth; it shares its table's labels
_WIDEST = 1 << 63
_SEQUENCES = (list, tuple, deque, set, frozenset)
_NO_DATA = (type(None), bool, bytes, type, ModuleType, FunctionType)


@dataclass(slots=True)
class Part:
    low: int | None = None
    high: int | None = None
    has_missing: bool = False
    is_opaque: bool = False
    lengths: set[int] = field(default_factory=set)

    def add_range(self, low: int, high: int) -> None:
        """A session holds 64 bits of a number."""
        if low < -_WIDEST or high >= _WIDEST:
            self.is_opaque = True
        else:
            self.low = low if self.low is None else min(low, self.low)
            self.high = high if self.high is None else max(high, self.high)

    def add_lengths(self, *lengths: int) -> None:
        self.lengths.update(lengths)
        while len(self.lengths) > _MOST_LENGTHS:
            self.lengths.remove(min(self.lengths))


def is_pandas(value: object) -> bool:
    return any(type(value) is loaded("pandas", name) for name in ("DataFrame", "Series"))


def shape_of(value: Any) -> tuple[int, ...]:
    """Empty for what has none that can be read."""
    for base in (dict, *_SEQUENCES):
        if issubclass(type(value), base):
            return (base.__len__(value),)
    described = describe(value)
    return tuple(described["shape"] if described else value.shape if is_pandas(value) else ())


class Summary:
    """Of all the values that it has been shown, by the name of each part."""

    def __init__(self) -> None:
        self.parts: dict[str, Part] = {}
        self.is_whole = True
        self._visits_left = 0

    def look_at(self, name: str, value: object) -> None:
        self._visits_left = _MOST_VISITS
        self._add(name, value, 0)

    def _add(self, name: str, value: Any, depth: int) -> None:
        kind = type(value)
        if issubclass(kind, _NO_DATA) or (kind is str and "." in name):  # an object's settings
            return
        self._visits_left -= 1
        if name not in self.parts and len(self.parts) >= _MOST_PARTS:
            self.is_whole = False
            return
        part = self.parts.get(name) or self.parts.setdefault(name, Part())
        if issubclass(kind, loaded("numpy", "number") or ()):
            _add_array(part, value.reshape(1))
        elif kind is int or (kind is float and value.is_integer()):
            part.add_range(int(value), int(value))
        elif kind is float:
            part.has_missing |= value != value
            part.is_opaque |= value == value
        else:
            self._add_holder(name, part, value, depth)

    def _add_holder(self, name: str, part: Part, value: Any, depth: int) -> None:
        kind, shape = type(value), shape_of(value)
        part.add_lengths(*shape)
        if kind is loaded("numpy", "ndarray"):
            _add_array(part, value)
        elif is_pandas(value) and shape[0] <= _MOST_ELEMENTS:
            self._add_table(name, part, value, depth)
        elif issubclass(kind, loaded("PIL.Image", "Image") or ()):
            _add_image(part, value)
        elif depth < _DEEPEST and issubclass(kind, (dict, *_SEQUENCES)):
            self._add_items(name, part, value, depth)
        elif depth < _DEEPEST_OBJECT and not shape and (members := attributes(value)):
            for key, member in islice(members.items(), _MOST_PARTS):
                if is_name(key) and not key.startswith("_"):
                    self._add(f"{name}.{key}", member, depth + 1)
            part.is_opaque = True
        else:
            part.is_opaque = True

    def _add_items(self, name: str, part: Part, holder: Any, depth: int) -> None:
        """A record's fields are kept apart, and a collection's items are taken together."""
        base: Any = next(base for base in (dict, *_SEQUENCES) if issubclass(type(holder), base))
        items = list(islice(dict.values(holder) if base is dict else base.__iter__(holder), _MOST_ELEMENTS))
        self.is_whole &= len(items) < _MOST_ELEMENTS
        keys = list(islice(dict.keys(holder), _MOST_NAMED + 1)) if base is dict else []
        if base is tuple and len(items) <= _MOST_NAMED:
            names = [f"{name}[{position}]" for position in range(len(items))]
        elif keys and len(keys) <= _MOST_NAMED and all(map(is_name, keys)):
            names = [f"{name}[{key!r}]" for key in keys]
        elif (kinds := set(map(type, items))) <= {int, str, bool}:
            part.is_opaque |= str in kinds
            if numbers := items if kinds == {int} else [item for item in items if type(item) is int]:
                part.add_range(min(numbers), max(numbers))
            return
        else:
            names = [f"{name}[:]"] * len(items)
        for item_name, item in zip(names, items, strict=True):
            if self._visits_left <= 0:
                self.is_whole = False
                break
            self._add(item_name, item, depth + 1)

    def _add_table(self, name: str, part: Part, table: Any, depth: int) -> None:
        if table.ndim == 2:
            self.is_whole &= table.shape[1] <= _MOST_NAMED
            for key, column in islice(table.items(), _MOST_NAMED):
                self._add(f"{name}[{key!r}]" if type(key) in (int, str) else f"{name}[:]", column, _COLUMN)
        elif table.dtype.kind in "iuf" and not table.hasnans:
            _add_array(part, table.to_numpy())
        elif table.dtype.kind in "iuf":
            _add_array(part, table.to_numpy(float, na_value=float("nan")))
        else:
            part.has_missing |= bool(table.hasnans)
            part.is_opaque = True  # text may yet become numbers
        if depth != _COLUMN and table.index.dtype.kind in "iu" and len(table):
            for label in (table.index.min(), table.index.max()):
                self._add(f"{name}.index", label, depth + 1)


def _add_image(part: Part, image: Any) -> None:
    """Masks have one band. An image that is still in its file is left there."""
    own = attributes(image)
    pixels = own.get("_im", own.get("im"))
    if pixels is not None and pixels.mode in ("L", "P", "I") and (extremes := pixels.getextrema()):
        part.add_range(*extremes)
    else:
        part.is_opaque = True


def _add_array(part: Part, array: Any) -> None:
    if array.dtype.kind == "b" or not array.size:
        return
    if array.dtype.kind not in "iuf" or array.size > _MOST_ELEMENTS:
        part.is_opaque = True
        return
    if array.dtype.kind == "f":
        part.has_missing |= bool((array != array).any())
        array = array[abs(array) < float("inf")]
        if not (array.round() == array).all():
            part.is_opaque = True
            return
    if array.size:
        part.add_range(int(array.min()), int(array.max()))
