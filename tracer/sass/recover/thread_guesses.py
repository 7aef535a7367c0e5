"""Guesses which thread gives an expression a wanted value, from the way that one thread computed it."""

from tracer.sass.arithmetic import calculate
from tracer.sass.expression import Builtin, Expression, Operation, Sum, Turn
from tracer.session.places import Dim3

_MAX_TURNS = 1 << 32

_Choice = dict[str | Turn, int]


def guess_thread(
    expression: Expression, wanted: int, grid: Dim3, block: Dim3
) -> tuple[Dim3, Dim3, int] | None:
    """A block and a thread, and how far short of `wanted` their value falls.

    Indices act like the digits of a number: from the one with the largest stride down, each takes the
    highest value that does not overshoot.
    """
    limits: _Choice = {f"blockIdx.{axis}": size for axis, size in zip("xyz", grid, strict=True)}
    limits |= {f"threadIdx.{axis}": size for axis, size in zip("xyz", block, strict=True)}
    limits |= dict.fromkeys(_turns_in(expression), _MAX_TURNS)
    choice = dict.fromkeys(limits, 0)

    def value(changes: _Choice) -> int:
        return _evaluate(expression, choice | changes, {}) or 0

    if _evaluate(expression, choice, {}) is None:
        return None
    strides = {index: value({index: 1}) - value({}) for index, limit in limits.items() if limit > 1}
    falling = {index for index, stride in strides.items() if stride < 0 and isinstance(index, str)}
    choice |= {index: limits[index] - 1 for index in falling}
    for index in sorted(strides, key=lambda index: -abs(strides[index])):
        if value({index: limits[index] - 1}) == value({index: 0}):
            continue
        good, bad = (limits[index] - 1, -1) if index in falling else (0, limits[index])
        while abs(bad - good) > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if value({index: middle}) <= wanted else (good, middle)
        choice[index] = good
    x, y, z, *thread = list(choice.values())[:6]
    return (x, y, z), (thread[0], thread[1], thread[2]), wanted - value({})


def _turns_in(root: Expression) -> list[Turn]:
    nodes = [root]
    for node in nodes:
        nodes += [operand for operand in node.operands if operand not in nodes]
    return [node for node in nodes if isinstance(node, Turn)]


def _evaluate(node: Expression, choice: _Choice, done: dict[Expression, int | None]) -> int | None:
    """What a node cannot be recomputed from keeps the value that it had."""
    if isinstance(node, Turn):
        return choice[node]
    if isinstance(node, Builtin):
        return choice.get(node.name, node.value)
    if node not in done:
        operands = [_evaluate(operand, choice, done) for operand in node.operands]
        values = [value for value in operands if value is not None]
        done[node] = node.value
        if len(values) == len(operands) and isinstance(node, Sum):
            done[node] = node.constant + sum(
                c * value for (c, _), value in zip(node.terms, values, strict=True)
            )
        elif isinstance(node, Operation) and not node.float_inputs:
            result = calculate(node.operator, operands)
            done[node] = node.value if result is None else result
    return done[node]
