"""How far a faulting line reaches over all the threads of its launch, by evaluating its address."""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tracer.graph.limits import conditions
from tracer.graph.scope import Scope
from tracer.graph.terms import nodes_of, signed, walk, wrapped
from tracer.sass.expression import Builtin, CallResult, Expression, Opaque, Operation, Sum, Turn
from tracer.sass.isa.decode import decode
from tracer.sass.results import Access
from tracer.session.comparisons import COMPARISONS
from tracer.session.places import Dim3

_MAX_POINTS = 1 << 18
_MAX_TURNS = 1 << 18
_ENDS_SAMPLED = 3
_AXES = [f"{kind}Idx.{axis}" for kind in ("block", "thread") for axis in "zyx"]
Values = NDArray[np.int64]


def _quotient(left: Values, right: Values) -> Any:
    return np.sign(left) * np.sign(right) * (abs(left) // np.maximum(abs(right), 1))


OPERATORS: dict[str, Callable[..., Any]] = {
    "*": lambda *factors: math.prod(factors),
    "/": _quotient,
    "%": lambda left, right: left - _quotient(left, right) * right,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    **COMPARISONS,
    "&&": np.logical_and,
    "||": np.logical_or,
    "min": np.minimum,
    "max": np.maximum,
    "abs": abs,
}


@dataclass(frozen=True)
class Reach:
    """Offsets from the start of the buffer. The launch's bounds checks are applied where they can be."""

    lowest: int
    end: int
    first_bad: tuple[Dim3, Dim3] | None  # block and thread; None when the launch was only sampled
    is_whole: bool  # no thread was left out, and the line has no other such instruction, as unrolling makes


class _Unevaluable(Exception):
    """The value depends on memory or on a branch that another thread may have seen differently."""


def reach_of(access: Access, scope: Scope, start: int, size: int) -> Reach | None:
    checks = conditions(access)
    loops = nodes_of(access.address, Turn)
    tests = [turn.condition for turn in loops if turn.condition]
    used = {
        n.name for root in (access.address, *checks, *tests) for n in walk(root) if isinstance(n, Builtin)
    }
    extents = dict(zip(_AXES, (*scope.grid[::-1], *scope.block[::-1]), strict=True))
    axes = {
        name: np.arange(extent if name in used else 1) if extent <= _MAX_POINTS else _ends(extent)
        for name, extent in extents.items()
    }
    whole = max(extents.values()) <= _MAX_POINTS
    try:
        turns = {turn.pcs: np.arange(2) for turn in loops}  # its first and its last
        while math.prod(map(len, (*axes.values(), *turns.values()))) > _MAX_POINTS:
            longest = max(
                axes,
                key=lambda name: (
                    name.startswith("block") and len(axes[name]) > 2 * _ENDS_SAMPLED,
                    len(axes[name]),
                ),
            )
            if len(axes[longest]) <= 2 * _ENDS_SAMPLED:
                return None
            axes[longest], whole = _ends(extents[longest]), False
        keys = [*axes, *turns]
        points = dict(zip(keys, np.meshgrid(*axes.values(), *turns.values(), indexing="ij"), strict=True))
        points |= {turn.pcs: points[turn.pcs] * _last_turn(turn, points) for turn in loops}
        offsets = np.broadcast_to(_evaluate(access.address, points, {}) - start, points[_AXES[0]].shape)
    except _Unevaluable:
        return None
    running = np.ones(offsets.shape, bool)
    for condition in checks:
        if not nodes_of(condition, Turn):
            with suppress(_Unevaluable):
                running &= (_evaluate(condition, points, {}) != 0) == bool(condition.value)
    if not running.any():
        return None
    bad = running & ((offsets < 0) | (offsets + access.size > size))
    first = None
    if whole and bad.any() and not turns:
        bz, by, bx, tz, ty, tx = (int(points[name].flat[bad.argmax()]) for name in _AXES)
        first = (bx, by, bz), (tx, ty, tz)
    lowest, end = int(offsets[running].min()), int(offsets[running].max()) + access.size
    return Reach(lowest, end, first, whole and _is_alone_on_its_line(access.pc, scope))


def address_for(access: Access, block: Dim3, thread: Dim3) -> int | None:
    """The address that another thread computes, where it follows from the thread's indices alone."""
    indices = dict(zip(_AXES, map(np.int64, (*block[::-1], *thread[::-1])), strict=True))
    try:
        return None if nodes_of(access.address, Turn) else int(_evaluate(access.address, indices, {}))
    except _Unevaluable:
        return None


def _ends(extent: int) -> Values:
    return np.unique(np.r_[:_ENDS_SAMPLED, extent - _ENDS_SAMPLED : extent].clip(0, extent - 1))


def _is_alone_on_its_line(pc: int, scope: Scope) -> bool:
    function = scope.function
    if function is None or not function.address <= pc < function.end:
        return False
    lines = function.chain_of or [-1] * len(function.instructions)
    index = function.index_of(pc)
    own = decode(function.instructions[index]).opcode
    on_its_line = (
        text for text, line in zip(function.instructions, lines, strict=True) if line == lines[index]
    )
    return sum(decode(text).opcode == own for text in on_its_line) == 1


def _last_turn(turn: Turn, points: dict[Any, Any]) -> Any:
    """Of each thread: where a loop's test depends on the thread, some leave before others."""
    test = turn.condition
    counters = nodes_of(test, Turn) if test else []
    if not test or len(counters) != 1 or turn.value is None or counters[0].value is None:
        raise _Unevaluable
    lag = turn.value - counters[0].value

    def admits(turns: Values, threads: dict[Any, Any]) -> Any:
        return (_evaluate(test, {**threads, counters[0].pcs: turns - lag}, {}) != 0) == bool(test.value)

    if not any(builtin.name in _AXES for builtin in nodes_of(test, Builtin)):
        stops = np.flatnonzero(~admits(turn.value + np.arange(_MAX_TURNS), {}))
        if not len(stops):
            raise _Unevaluable
        return turn.value + stops[0] - 1
    if not isinstance(test, Operation) or test.operator not in ("<", "<=", ">", ">="):
        raise _Unevaluable
    last = np.zeros_like(points[turn.pcs])
    for bit in reversed(range((turn.value + _MAX_TURNS).bit_length())):  # a binary search in every thread
        last += admits(last + (1 << bit), points) << bit
    if admits(last + 1, points).any():
        raise _Unevaluable
    return last


def _evaluate(node: Expression, points: dict[Any, Any], known: dict[Expression, Any]) -> Any:
    if node not in known:
        known[node] = _compute(node, points, known)
    return known[node]


def _compute(node: Expression, points: dict[Any, Any], known: dict[Expression, Any]) -> Any:
    def key(part: Expression) -> object:
        return part.name if isinstance(part, Builtin) else part.pcs if isinstance(part, Turn) else None

    if key(node) in points:
        return points[key(node)]
    if not any(key(part) in points or _is_per_thread(part) for part in walk(node)):
        if node.value is None:
            raise _Unevaluable
        return np.int64(signed(node.value))
    if isinstance(node, Sum) and not wrapped(node):
        parts = (np.int64(signed(c)) * _evaluate(term, points, known) for c, term in node.terms)
        return sum(parts, np.int64(signed(node.constant)))
    if isinstance(node, Operation) and node.operator in OPERATORS and not node.is_float:
        inputs = (_evaluate(operand, points, known) for operand in node.inputs)
        return np.asarray(OPERATORS[node.operator](*inputs), np.int64)
    raise _Unevaluable


def _is_per_thread(node: Expression) -> bool:
    if isinstance(node, Operation):
        return node.operator in ("atomic", "shuffle")
    return isinstance(node, Opaque | CallResult) or (isinstance(node, Builtin) and node.name == "laneid")
