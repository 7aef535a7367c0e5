"""A notebook's cells, which share their globals and are taken to have run whole, in order."""

from collections.abc import Sequence

from tracer.source.model import Function, Unit


def follow(cell: Unit, earlier: Sequence[Unit]) -> None:
    """Makes a cell that has not been read yet go on from those that ran before it."""
    cell.earlier_cells = list(reversed(earlier))
    if earlier:
        cell.top.variables = earlier[0].top.variables


def is_cell(function: Function | None) -> bool:
    """Whether it is the top level of one."""
    return function is not None and function is function.unit.top and function.unit.earlier_cells is not None


def in_force(namesakes: Sequence[Function], caller: Function) -> list[Function]:
    """A later cell's definition replaces an earlier one's, except for the cells that ran before it."""
    defined = sorted((function for function in namesakes if is_cell(function.parent)), key=_position)
    latest = {f.owner: f for f in defined if not is_cell(caller) or _position(f) <= _position(caller)}
    return [f for f in namesakes if f not in defined or f in latest.values()]


def _position(function: Function) -> int:
    return len(function.unit.earlier_cells or ())
