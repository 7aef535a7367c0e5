"""Walks back along the tape to what gave a tensor its shape."""

import math
from collections.abc import Iterator
from itertools import islice

from tracer_guest.operators.sites import Site, is_users
from tracer_guest.operators.steps import Describer, Step
from tracer_guest.operators.tape import Call, Seen

_MOST_PASSED, _MOST_KEPT, _MOST_CHANGES, _MOST_VIEWS = 3_000, 6, 3, 16
_MOST_SEARCHED = 12
_RESHAPING = ("view", "_unsafe_view", "_reshape_alias")
_SELECTING = ("index", "index_select", "gather", "masked_select")


def extent(describer: Describer, seen: Seen, axis: int, changes: int = 0) -> Step | None:
    """What gave the axis its length. Of the calls that only kept it, there is one for each line."""
    kept: dict[object, tuple[Call, Seen, int]] = {}
    step = None
    for _ in range(_MOST_PASSED):
        if (call := seen.shaper) is None:
            break
        carrier = next(_carriers(call, seen, axis), None) or _before_flattening(call, seen, axis)
        if carrier is None and (merged := _merged_axes(call, seen, axis)) and changes < _MOST_CHANGES:
            inputs = [extent(describer, call.inputs[0], each, changes + 1) for each in merged]
            step = describer.step("kept the size", call, seen, inputs, axis=axis)
            kept.pop(_users_line(call.site), None)
            break
        # A selection has the length of its indices, and still shortens its input.
        if carrier is None or (call.name in _SELECTING and carrier[0] is not call.inputs[0]):
            step = _sizing(describer, call, seen, axis, carrier, changes)
            kept.pop(_users_line(call.site), None)
            break
        kept[_users_line(call.site)] = call, seen, axis
        seen, axis = carrier
    for call, seen, axis in list(kept.values())[::-1][:_MOST_KEPT]:
        step = describer.step("kept the size", call, seen, [step], axis=axis)
    return step


def _sizing(
    describer: Describer, call: Call, seen: Seen, axis: int, carrier: tuple[Seen, int] | None, changes: int
) -> Step:
    source = call.inputs[0] if call.inputs and not call.name.startswith("new_") else None
    if call.name == "cat":
        source = max(call.inputs, key=lambda each: math.prod(each.shape))
    before = source.shape[axis] if source and len(source.shape) == len(seen.shape) else None
    onward = [carrier, (source, axis) if source and before else None] if changes < _MOST_CHANGES else []
    inputs = [extent(describer, *each, changes + 1) for each in filter(None, onward)]
    return describer.step("sized", call, seen, inputs, axis=axis, before=before)


def layout(describer: Describer, seen: Seen, views: int = 0) -> Step | None:
    """The views that made the tensor of the one that was allocated."""
    if (call := seen.shaper) is None or views > _MOST_VIEWS:
        return None
    if call.is_view:
        return describer.step("viewed", call, seen, [layout(describer, call.inputs[0], views + 1)])
    return describer.step("sized", call, seen, [])


def _carriers(call: Call, result: Seen, axis: int) -> Iterator[tuple[Seen, int]]:
    """The inputs' axes of that length, the likeliest first. A product has its columns from its last input."""
    size, from_the_end = result.shape[axis], axis - len(result.shape)
    inputs = call.inputs[::-1] if call.name.endswith("mm") and from_the_end == -1 else call.inputs
    if call.name.startswith("new_"):
        return
    for seen in inputs:
        if len(seen.shape) >= -from_the_end and seen.shape[from_the_end] == size:
            yield seen, len(seen.shape) + from_the_end
    yield from ((seen, other) for seen in inputs for other, length in enumerate(seen.shape) if length == size)


def _before_flattening(call: Call, result: Seen, axis: int) -> tuple[Seen, int] | None:
    """`linear` and `matmul` flatten the leading axes, and a view restores them."""
    earlier = call.inputs if call.name in _RESHAPING and axis < len(result.shape) - 1 else []
    for seen in islice(earlier, _MOST_SEARCHED):
        if seen.shape[: axis + 1] == result.shape[: axis + 1]:
            return seen, axis
        earlier += seen.shaper.inputs if seen.shaper else []
    return None


def _merged_axes(call: Call, result: Seen, axis: int) -> list[int]:
    """Those of its input that a view has made one of."""
    shape = call.inputs[0].shape if call.name in _RESHAPING else ()
    runs = (range(first, end) for first in range(len(shape)) for end in range(first + 2, len(shape) + 1))
    fitting = (run for run in runs if math.prod(shape[each] for each in run) == result.shape[axis])
    return [each for each in next(fitting, ()) if shape[each] > 1]


def _users_line(site: Site) -> object:
    return next(((code, line) for code, line in site.lines if is_users(code.co_filename)), None)
