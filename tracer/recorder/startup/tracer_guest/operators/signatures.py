"""What an operator's schema says of it."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

_RESHAPING = ("_unsafe_view", "_reshape_alias")  # views that their schemas do not call so


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[str, ...]
    written: frozenset[str]
    is_view: bool
    keywords: frozenset[str]

    def apply(self, operator: Any, given: dict[str, Any]) -> Any:
        positional = [argument for name, argument in given.items() if name not in self.keywords]
        return operator(*positional, **{name: given[name] for name in self.keywords & set(given)})


@cache
def signature_of(operator: Any) -> Signature:
    schema = operator._schema
    name = schema.name.removeprefix("aten::")
    written = frozenset(a.name for a in schema.arguments if a.alias_info and a.alias_info.is_write)
    is_view = operator.is_view or name in _RESHAPING or torch.Tag.inplace_view in operator.tags
    parameters, keywords = (
        (a.name for a in schema.arguments),
        (a.name for a in schema.arguments if a.kwarg_only),
    )
    return Signature(name, tuple(parameters), written, is_view and name != "lift_fresh", frozenset(keywords))
