"""What the operators that assert need of their inputs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tracer_guest.operators.flaws import first
from tracer_guest.operators.tape import Call, Index, Seen

# The parameters of the table and of the indices, the table's axis, and whether -1 is its last row.
_INDEXING: dict[str, tuple[str, str, int | str | None, bool]] = {
    **dict.fromkeys(
        ("embedding", "_embedding_bag", "_embedding_bag_forward_only"), ("weight", "indices", 0, False)
    ),
    "embedding_renorm": ("self", "indices", 0, True),
    **dict.fromkeys(
        (
            *("index_select", "index_add", "index_copy", "index_reduce"),
            *("gather", "scatter", "scatter_add", "scatter_reduce"),
        ),
        ("self", "index", "dim", False),
    ),
    "index_fill": ("self", "index", "dim", True),
    **dict.fromkeys(("take", "put"), ("self", "index", None, True)),
    **dict.fromkeys(
        ("nll_loss_forward", "nll_loss2d_forward", "multi_margin_loss"), ("self", "target", 1, False)
    ),
}
_SUBSCRIPTING = ("index", "index_put", "_index_put_impl", "_unsafe_index", "_unsafe_index_put")
_PROBABILITIES = {
    "multinomial": (("self",), math.inf),
    "binary_cross_entropy": (("self", "target"), 1),
    "bernoulli": (("p", "self"), 1),
    "poisson": (("self",), math.inf),
}


@dataclass(frozen=True)
class Breach:
    need: str
    parameter: str
    seen: Seen
    at: Index
    invalid: int = 0
    table: tuple[str, Seen, int | None] | None = None  # its parameter, itself and its axis
    valid: tuple[int, int] | None = None
    furthest: int | None = None


def has_need(call: Call) -> bool:
    name = call.name.removesuffix("_")
    return name in _INDEXING or name in _SUBSCRIPTING or name in _PROBABILITIES


def takes_probabilities(call: Call) -> bool:
    return call.name.removesuffix("_") in _PROBABILITIES


def breach_of(call: Call) -> Breach | None:
    for parameter, seen, table, may_wrap in _uses(call):
        _, indexed, axis = table
        bound = math.prod(indexed.shape) if axis is None else (indexed.shape or (1,))[axis]
        values, low = seen.values.long(), -bound if may_wrap else 0
        bad = ((values < low) | (values >= bound)) & (values != call.arguments.get("ignore_index", low))
        if bad.any():
            at = first(bad)
            furthest = int(values[bad].min() if values[at] < 0 else values[bad].max())
            return Breach("index", parameter, seen, at, int(bad.sum()), table, (low, bound), furthest)
    parameters, most = _PROBABILITIES.get(call.name.removesuffix("_"), ((), 0))
    for parameter, seen in call.named_inputs():
        if parameter in parameters and seen.values is not None and seen.values.dim():
            bad = ~(seen.values.isfinite() & (seen.values >= 0) & (seen.values <= most))
            if call.name == "multinomial" and not bad.any():
                bad = (seen.values.sum(-1, keepdim=True) == 0).expand_as(bad)
            if bad.any():
                return Breach("probability", parameter, seen, first(bad), int(bad.sum()))
    return None


def _uses(call: Call) -> Iterator[tuple[str, Seen, tuple[str, Seen, int | None], bool]]:
    name, arguments = call.name.removesuffix("_"), call.arguments

    def is_read(seen: Any) -> bool:
        return type(seen) is Seen and seen.values is not None

    if name in _INDEXING:
        table, parameter, axis, may_wrap = _INDEXING[name]
        axis = arguments[axis] if isinstance(axis, str) else axis
        if is_read(arguments[parameter]) and (indexed := arguments[table]):
            axes = max(len(indexed.shape), 1)
            yield parameter, arguments[parameter], (table, indexed, axis and axis % axes), may_wrap
    elif name in _SUBSCRIPTING and arguments["self"]:
        axis = 0
        for seen in arguments["indices"]:
            is_mask = seen is not None and seen.layout[3].itemsize == 1
            if is_read(seen) and not is_mask and axis < len(arguments["self"].shape):
                yield "indices", seen, ("self", arguments["self"], axis), True
            axis += len(seen.shape) if is_mask else 1
