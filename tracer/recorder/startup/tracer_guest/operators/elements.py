"""Which elements of a call's inputs made one element of its result."""

import math
from typing import Any

import torch

from tracer_guest.operators.flaws import first, unravel
from tracer_guest.operators.signatures import signature_of
from tracer_guest.operators.tape import MOST_VALUES, Call, Index, Seen

Sources = list[tuple[Seen, Index | None]]

_COPYING = {"clone": "self", "_to_copy": "self", "copy": "src", "fill": "value", "_pin_memory": "self"}
_MOVING = (
    *("cat", "stack", "repeat", "flip", "roll", "tril", "triu", "unfold_copy", "where", "masked_select"),
    *("index", "index_select", "gather", "take", "embedding", "slice_scatter", "select_scatter", "put"),
    *("index_put", "_index_put_impl", "index_copy", "index_fill", "scatter", "masked_fill", "masked_scatter"),
    *("constant_pad_nd", "reflection_pad1d", "replication_pad1d"),
)
_STEERING = ("index", "indices", "mask", "condition")
_CHOOSING = (
    *("sort", "topk", "max", "min", "amax", "amin", "median", "mode", "kthvalue", "cummax"),
    *("_unique2", "unique_dim", "unique_consecutive"),
)
_FILLING = ("full", "zero", "ones", "fill", "scalar_tensor")
_FIRST_TAG = 1 << 60  # far from any number that an operator fills in


def sources_of(call: Call, result: Seen, at: Index | None) -> tuple[str, Sources]:
    """With what the call did to them."""
    name = call.name.removesuffix("_")
    if name in _COPYING and type(source := call.arguments.get(_COPYING[name])) is Seen:
        return "moved", [(source, _broadcast(source, at))]
    if "empty" in name:
        return "left empty", []
    if name.removeprefix("new_").startswith(_FILLING):
        return "filled", []
    if not call.inputs or name.endswith("_like") or name in ("random", "uniform", "normal"):
        return "made", []
    if at is not None and name in _MOVING and (found := _rerun_on_tags(call, at)) is not None:
        return ("moved" if found else "filled"), found
    if name.startswith(("_foreach", "_fused")):  # their lists hold unrelated tensors
        return "computed", []
    value, source = result.value(at), call.inputs[0]
    is_chosen = name in _CHOOSING and source.is_integer and source.values is not None and value is not None
    if is_chosen and (source.values == value).any():
        return "moved", [(source, first(source.values == value))]
    is_pointwise = call.operator is not None and torch.Tag.pointwise in call.operator.tags
    if is_pointwise or name in ("floor_divide", "bucketize", "searchsorted"):
        return "computed", [(seen, _broadcast(seen, at, result)) for seen in call.inputs]
    return "computed", [(seen, None) for seen in call.inputs]


def _broadcast(seen: Seen, at: Index | None, result: Seen | None = None) -> Index | None:
    if at is None or len(seen.shape) > len(at):
        return None
    own = slice(len(at) - len(seen.shape), None)
    if result and any(
        size not in (1, whole) for size, whole in zip(seen.shape, result.shape[own], strict=True)
    ):
        return None
    return tuple(i if size > 1 else 0 for i, size in zip(at[own], seen.shape, strict=True))


def _rerun_on_tags(call: Call, at: Index) -> Sources | None:
    """Gives each element of the data a number of its own, and sees which arrives."""
    if call.arguments.get("accumulate") or "reduce" in call.arguments:
        return None
    tagged: list[tuple[int, Seen]] = []
    end = _FIRST_TAG

    def stand_in(parameter: str, argument: Any) -> Any:
        nonlocal end
        if type(argument) is list:
            return [stand_in(parameter, each) for each in argument]
        if type(argument) is not Seen:
            is_fill = parameter in ("value", "other", "self")
            return 0 if is_fill else argument
        if parameter in _STEERING:
            return argument.values
        start, end = end, end + math.prod(argument.shape)
        tagged.append((start, argument))
        return (torch.arange(end - start) + start).view(argument.shape)

    steering = [seen for parameter, seen in call.named_inputs() if parameter in _STEERING]
    if (
        any(seen.values is None for seen in steering)
        or sum(math.prod(s.shape) for s in call.inputs) > 8 * MOST_VALUES
    ):
        return None
    stand_ins = {parameter: stand_in(parameter, argument) for parameter, argument in call.arguments.items()}
    tag = int(signature_of(call.operator).apply(call.operator, stand_ins)[at])
    holders = [(start, seen) for start, seen in tagged if start <= tag]
    return [(seen, unravel(tag - start, seen.shape)) for start, seen in holders[-1:]]
