"""Where a tensor's elements were before they were a tensor, or before they were in this process."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch

from tracer_guest.names import attributes, describe
from tracer_guest.operators.sites import Site, arrays_in

_DEEPEST = 4


@dataclass(frozen=True)
class Array:
    """A NumPy array in one of the user's variables."""

    description: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Sample:
    index: int | str | None  # None in a dataset that is only iterated
    site: Site  # where the dataset returned it
    content: Any = None
    member: str = ""


@dataclass(frozen=True)
class Batch:
    """One of its tensors, which has `ordinal` others before it."""

    stamp: str  # of the fetch, and the process that made it
    ordinal: int


class Collating:
    samples: list[Sample] | None = None


Origin = Array | Sample | Batch | list[Sample]


def leaves(content: Any, member: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """With the path to each. A list of numbers is one leaf."""
    parts: list[tuple[str, Any]] = []
    if isinstance(content, Mapping):
        parts = [(f"[{key}]", part) for key, part in content.items()]
    elif isinstance(content, tuple) or (isinstance(content, list) and not _are_numbers(content)):
        parts = [(f"[{position}]", part) for position, part in enumerate(content)]
    elif not isinstance(content, torch.Tensor | type):
        parts = [(f".{name}", part) for name, part in attributes(content).items()]
    if not parts:
        yield member, content
    for step, part in parts if depth < _DEEPEST else ():
        yield from leaves(part, member + step, depth + 1)


def _are_numbers(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], int | float)


def of_fresh(tensor: Any, frames: list[FrameType]) -> Origin | None:
    """For a tensor that has just been made from Python's data."""
    if Collating.samples is not None:
        return Collating.samples
    for name, array in arrays_in(frames) if tensor.dim() and tensor.element_size() > 1 else ():
        if (
            array.shape == tuple(tensor.shape)
            and array.dtype.kind in "iuf"
            and (described := describe(array))
        ):
            values = tensor.detach().to("cpu", torch.float64).numpy()
            if sys.modules["numpy"].array_equal(array, values, equal_nan=True):
                return Array({**described, "name": name})
    return None


def sample_with(value: float, samples: list[Sample], row: int | None, axes: int) -> Sample | None:
    """The one that has this number outside its tensors: that of the row, or else the only one.

    A batch with so many `axes` tells a label from a list that happens to have the number too.
    """

    def holding(sample: Sample) -> Sample | None:
        found = {member: leaf for member, leaf in leaves(sample.content) if _holds(leaf, value)}
        alike = [member for member, leaf in found.items() if _is_one_number(leaf) == (axes == 1)]
        members = alike if alike and row is not None else list(found)
        member = members[0] if len(members) == 1 else ""
        return Sample(sample.index, sample.site, None, member) if members else None

    holders = list(map(holding, samples))
    if row is not None and holders[row]:
        return holders[row]
    only = list(filter(None, holders))
    return only[0] if len(only) == 1 else None


def _is_one_number(leaf: Any) -> bool:
    return not isinstance(leaf, list) and not getattr(leaf, "ndim", 0)


def _holds(leaf: Any, value: float) -> bool:
    if isinstance(leaf, int | float | list):
        numbers = leaf if isinstance(leaf, list) else [leaf]
        return any(each == value or (each != each and value != value) for each in numbers)
    if type(leaf).__module__ == "numpy" and leaf.dtype.kind in "iuf":
        return bool((leaf == value if value == value else leaf != leaf).any())
    return False
