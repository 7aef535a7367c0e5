"""Which thread index or loop drives an address, and what the kernel checks it against."""

from dataclasses import dataclass

from tracer.graph.terms import factors, nodes_of
from tracer.sass.expression import Argument, Builtin, Expression, Operation, Turn
from tracer.sass.results import Access

Axis = str | tuple[int, ...]
"""A thread index such as "threadIdx.x", or a loop by the instructions that step with it."""


@dataclass(frozen=True)
class Limit:
    """`counter` is compared with `bound`, and each step of it moves the address by `stride` bytes."""

    counter: Expression
    bound: Argument
    stride: int
    condition: Expression


def conditions(access: Access) -> list[Expression]:
    loops = (turn.condition for turn in nodes_of(access.address, Turn))
    return [*filter(None, loops), *access.guards]


def inequalities(condition: Expression) -> list[Operation]:
    return [node for node in nodes_of(condition, Operation) if node.operator in ("<", "<=", ">", ">=")]


def strides(root: Expression) -> dict[Axis, tuple[int, int]]:
    """For each index in an expression: how far one step moves it, and the index's value."""
    found: dict[Axis, tuple[int, int]] = {}
    for stride, node in factors(root):
        if (axis := _axis(node)) is not None:
            found[axis] = (found.get(axis, (0, 0))[0] + stride, node.value or 0)
    return found


def limits(access: Access) -> list[Limit]:
    """The checks against arguments that hold the address in, the one that moves it furthest first."""
    moves, found = strides(access.address), []
    for condition in conditions(access):
        for test in inequalities(condition):
            for counter, other in (test.inputs, test.inputs[::-1]):
                steps = {axis: step for axis, (step, _) in strides(counter).items() if step}
                shared = [axis for axis in steps if axis in moves or _is_a_loop_in(axis, moves)]
                arguments = nodes_of(other, Argument) or nodes_of(counter, Argument)
                if shared and arguments:
                    axis = min(shared, key=lambda axis: abs(steps[axis]))
                    stride = moves[axis][0] // steps[axis] if axis in moves else 0
                    found.append(Limit(counter, arguments[0], stride, test))
    return sorted(found, key=lambda limit: -abs(limit.stride * (limit.counter.value or 0)))


def _axis(node: Expression) -> Axis | None:
    if isinstance(node, Turn):
        return node.pcs
    return node.name if isinstance(node, Builtin) and "Idx" in node.name else None


def _is_a_loop_in(axis: Axis, moves: dict[Axis, tuple[int, int]]) -> bool:
    """A loop may count with one register and step its pointer with another."""
    return not isinstance(axis, str) and any(not isinstance(other, str) for other in moves)
