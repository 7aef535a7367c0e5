"""What a statement of the user's writes and passes, read from its source."""

import ast
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

_CHANGING = ("add", "appendleft", "extend", "fill", "insert", "pop", "remove", "setdefault", "update")
_OWN_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple one, or the head of a compound one."""

    file: str
    line: int
    end_line: int
    targets: tuple[tuple[str, ast.expr], ...]  # each with its text
    arguments: tuple[ast.expr, ...]  # of its calls


@cache
def statements_of(file: str) -> dict[int, Statement]:
    """By each of their lines. `linecache` also has a notebook's cells."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return {}
    found: dict[int, Statement] = {}
    for node in (node for node in ast.walk(module) if isinstance(node, ast.stmt)):
        body = getattr(node, "body", None)
        end_line = max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or node.lineno
        targets = tuple((ast.unparse(each), each) for whole in _targets(node) for each in _unpacked(whole))
        statement = Statement(file, node.lineno, end_line, targets, tuple(_arguments(node)))
        found |= dict.fromkeys(range(node.lineno, end_line + 1), statement)
    return found


def _targets(node: ast.stmt) -> list[ast.expr]:
    match node:
        case ast.Assign(targets):
            return targets
        case ast.AugAssign() | ast.AnnAssign() | ast.For():
            return [node.target]
        case ast.Expr(ast.Call(ast.Attribute(receiver, method), _, keywords)):
            if method == "append":
                return [ast.Subscript(receiver, ast.Constant(-1))]
            return [receiver] * (method in _CHANGING or any(each.arg == "inplace" for each in keywords))
    return []


def _unpacked(target: ast.expr) -> Iterator[ast.expr]:
    if isinstance(target, ast.Tuple | ast.List):
        yield from (each for item in target.elts for each in _unpacked(item))
    else:
        yield target.value if isinstance(target, ast.Starred) else target


def _arguments(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Call):
        yield from (*node.args, *(keyword.value for keyword in node.keywords))
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (ast.stmt, ast.ExceptHandler, ast.match_case, *_OWN_SCOPES)):
            yield from _arguments(child)
