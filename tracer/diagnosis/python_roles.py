"""What part a line of Python plays in the making of data, by its text."""

import re
from typing import Literal

from tracer.source import Step, library
from tracer.source.flow import terms_on_its_line
from tracer.source.model import Expr

Work = Literal[
    "does arithmetic", "calls a library's function", "selects", "stores", "states a number", "converts"
]
"""The most telling first."""

_ARITHMETIC = ("+", "-", "*", "//", "%", "**", "<<", ">>")
_DRAW = re.compile(r"(\w+\.)*(rng|random|generator)\.\w+\(|(torch\.)?(rand(n|int|n?_like)?|multinomial)\(")
# They take data or a model as a whole, and change none of it.
_HANDING_ON = re.compile(
    r"DataLoader|\w*Dataset|Subset|Trainer|fit|train|zip|enumerate|items|values|dict|append|print|"
    r"register_buffer|Parameter|Sequential|ModuleList|eval|next|to_numpy|itertuples|iterrows|\w+_split"
)


def work_of(step: Step) -> Work | None:
    """None for a line that only hands something on."""
    written = step.definition
    if step.expr is None or written is None or step.kind == "condition":
        return None
    terms = terms_on_its_line(step.expr)
    is_update = written.kind == "assignment" and not (written.replaces or written.is_partial)
    if is_update or any(map(_is_arithmetic, terms)):
        return "does arithmetic"
    if any(term.kind == "call" and _transforms(term, step) for term in terms):
        return "calls a library's function"
    subscripts = (
        subscript for term in terms if term.kind in ("index", "slice") for subscript in term.parts[1:]
    )
    if any(subscript.kind not in ("literal", "number") for subscript in subscripts):
        return "selects"
    if written.site.kind == "index" and written.kind == "element":
        return "stores"
    return "states a number" if step.literal and any(term.kind == "number" for term in terms) else None


def _is_arithmetic(term: Expr) -> bool:
    is_division = not term.name and "/" in term.text and not term.text.endswith(("'", '"'))  # unlike a path's
    return term.kind == "operation" and bool(term.parts) and (term.name in _ARITHMETIC or is_division)


def _transforms(call: Expr, step: Step) -> bool:
    return not (call in step.own_calls or library.viewed(call) or _HANDING_ON.fullmatch(call.name))


def draws_at_random(step: Step) -> bool:
    return step.expr is not None and any(map(_is_a_draw, terms_on_its_line(step.expr)))


def is_in_a_source_of_data(step: Step) -> bool:
    """A function that returns several things drawn at random stands for the program's input."""
    function = step.expr.function if step.expr else None
    if function is None or not function.returns:
        return False
    tossed = {term for block in function.blocks if block.condition for term in block.condition.walk()}
    return sum(_is_a_draw(call) and call not in tossed for call in function.calls) > 1


def _is_a_draw(term: Expr) -> bool:
    return term.kind == "call" and bool(_DRAW.match(term.text))
