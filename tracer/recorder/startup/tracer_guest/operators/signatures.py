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
    keywords: frozenset[str]
    written: frozenset[str]
    is_view: bool

    def is_out(self, parameter: str) -> bool:
        return parameter in self.keywords and parameter in self.written

    def apply(self, operator: Any, given: dict[str, Any]) -> Any:
        """Into a fresh result, if `given` leaves out the tensors for it."""
        positional = [argument for name, argument in given.items() if name not in self.keywords]
        form = operator.overloadpacket if any(map(self.is_out, self.written - set(given))) else operator
        return form(*positional, **{name: given[name] for name in self.keywords & set(given)})


@cache
def signature_of(operator: Any) -> Signature:
    name, arguments = operator._schema.name.removeprefix("aten::"), operator._schema.arguments
    is_view = operator.is_view or name in _RESHAPING or torch.Tag.inplace_view in operator.tags
    return Signature(
        name,
        parameters=tuple(each.name for each in arguments),
        keywords=frozenset(each.name for each in arguments if each.kwarg_only),
        written=frozenset(each.name for each in arguments if each.alias_info and each.alias_info.is_write),
        is_view=is_view and name != "lift_fresh",
    )
