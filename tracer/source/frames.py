"""Matches the variables that a debugger read with the quantities of the source."""

from collections.abc import Iterator, Sequence

from tracer.session.observed import FrameValues
from tracer.source.equations import Equations
from tracer.source.model import Expr, Variable
from tracer.source.moments import Moment
from tracer.source.quantities import Number, Quantity
from tracer.source.storage import ELEMENT, Storage


def variables_of(
    equations: Equations, moment: Moment, frames: Sequence[FrameValues]
) -> Iterator[tuple[Quantity, Number | None]]:
    """Only those that some equation mentions."""
    remaining = list(frames)
    for site, level in moment.sites:
        place = level.function.unit.file, level.line
        frame = next((frame for frame in remaining if (frame.file, frame.line) == place), None)
        if frame is None:
            continue
        remaining = remaining[remaining.index(frame) + 1 :]
        for key, number in frame.variables.items():
            name, *members = key.split(".")
            variable = _visible(name, site) if (name, *members)[-1] in equations.mentioned else None
            if variable is None:
                continue
            through = (ELEMENT,) if members and variable.is_pointer else ()
            if quantity := equations.during(Storage(variable, (*through, *members)), site, level, moment):
                yield quantity, number


def _visible(name: str, site: Expr) -> Variable | None:
    """None for a name that hides another, since the debugger may have listed either."""
    function = site.function
    if function.unit.language == "python":
        return function.variables.get(name)
    declared = [v for v in (function.this, *function.all_variables) if v and v.name == name]
    visible = [
        variable
        for variable in declared
        if variable is function.this
        or variable in function.parameters
        or (variable.writes and variable.writes[0].order < site.order and _is_in_scope(variable, site))
    ]
    return visible[0] if len(visible) == 1 else None


def _is_in_scope(variable: Variable, site: Expr) -> bool:
    declaration, around = variable.writes[0], site.statement.block.outwards()
    if declaration.kind == "loop":  # its start stands outside the loop's block
        return any(block.is_loop and block.line <= variable.line <= block.end_line for block in around)
    return declaration.statement.block in around
