"""The value of a simple expression in a frame, found without running any of the user's code."""

import ast
import operator
from collections import deque
from collections.abc import Callable
from types import FrameType
from typing import Any

from tracer_guest.lines.summaries import is_pandas, shape_of
from tracer_guest.names import attributes, loaded

_OF_TORCHS_MODULES = ("_modules", "_parameters", "_buffers")
_ARITHMETIC: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


def evaluate(node: ast.expr, frame: FrameType) -> Any:
    """Raises LookupError where only the program could tell."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            variables = frame.f_locals
            return variables[name] if name in variables else frame.f_globals[name]
        case ast.Attribute(holder, name):
            return _member(evaluate(holder, frame), name)
        case ast.Subscript(holder, key):
            return _item(evaluate(holder, frame), evaluate(key, frame))
        case ast.Call(ast.Name("len"), [argument]):
            return shape_of(evaluate(argument, frame))[0]
        case ast.UnaryOp(ast.USub(), operand) if type(number := evaluate(operand, frame)) is int:
            return -number
        case ast.BinOp(left, how, right) if type(how) in _ARITHMETIC:
            first, second = evaluate(left, frame), evaluate(right, frame)
            if type(first) is type(second) is int and (second or not isinstance(how, ast.FloorDiv)):
                return _ARITHMETIC[type(how)](first, second)
    raise LookupError


def written(target: ast.expr, frame: FrameType) -> Any:
    """Or else the container that it is a part of."""
    try:
        return evaluate(target, frame)
    except LookupError:
        if isinstance(target, ast.Subscript):
            return written(target.value, frame)
        if isinstance(target, ast.Attribute) and is_pandas(holder := evaluate(target.value, frame)):
            return holder  # of `loc` and the like
        raise


def _member(holder: Any, name: str) -> Any:
    own = attributes(holder)
    for members in (own, *map(own.get, _OF_TORCHS_MODULES)):
        if type(members) is dict and name in members:
            return members[name]
    return shape_of(holder) if name == "shape" else _item(holder, name)  # some dictionaries answer to a dot


def _item(holder: Any, key: Any) -> Any:
    kind = type(holder)
    if type(key) in (int, str) and issubclass(kind, dict) and dict.__contains__(holder, key):
        return dict.get(holder, key)
    if type(key) is int and (
        kind in (list, tuple, deque) or (kind is loaded("numpy", "ndarray") and holder.ndim)
    ):
        return holder[key]
    if type(key) is str and kind is loaded("pandas", "DataFrame"):
        return holder[key]
    raise LookupError
