"""Which of the operators in a generated kernel each of its assertions belongs to."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from tracer.capture.host.compiled.wrapper import Kernel, Node

_ASSERTION = re.compile(r"""\s*tl\.device_assert\(.*, ["'](.*)["']\)$""")
_BOUNDS = re.compile(r"index out of bounds: (?:0 <= )?(.+?)(?: < (.+))?")
_ASSIGNMENT = re.compile(r"^\s*(\w+) = (.*)$", re.M)
_ACCESS = re.compile(r"tl\.(?:load|store|atomic_\w+)\((\w+) \+ \((.*?)\), ")
_WORD = re.compile(r"[A-Za-z_]\w*")
_BY_DIMENSION = ("gather", "scatter", "index_select", "index_add", "index_copy", "index_reduce")


class Assertion(NamedTuple):
    line: int
    message: str
    nodes: list[Node]  # several where nothing tells them apart


class _Lookup(NamedTuple):
    node: Node
    table: str
    indices: str
    dimension: int


def assertions_in(kernel: Kernel) -> Iterator[Assertion]:
    lookups = [lookup for node in kernel.nodes.values() for lookup in _lookups(node)]
    for line, text in enumerate(kernel.text.split("\n"), 1):
        if not (found := _ASSERTION.match(text)):
            continue
        if bounds := _BOUNDS.fullmatch(found[1]):
            nodes = [lookup.node for lookup in _fitting(kernel, lookups, bounds[1], bounds[2])]
        else:
            nodes = [node for node in kernel.nodes.values() if "assert" in node.target]
        yield Assertion(line, found[1], nodes)


def _lookups(node: Node) -> list[_Lookup]:
    operator = "".join(node.target.split(".")[1:2])
    try:
        arguments = ast.literal_eval(re.sub(r"%(\w+)", r"'\1'", node.arguments))
    except (ValueError, SyntaxError):
        return []
    match arguments:
        case (str(table), str(index), *_) if operator == "embedding":
            return [_Lookup(node, table, index, 0)]
        case (str(table), list(indices), *_) if operator.rstrip("_") in ("index", "index_put"):
            return [_Lookup(node, table, index, at) for at, index in enumerate(indices) if index]
        case (str(table), int(dimension), str(index), *_) if operator.startswith(_BY_DIMENSION):
            return [_Lookup(node, table, index, dimension)]
    return []


def _fitting(kernel: Kernel, lookups: list[_Lookup], checked: str, bound: str | None) -> list[_Lookup]:
    """By the table's length, then the inputs that the index is loaded from, then those that it is used on."""
    parameters = re.search(r"^def \w+\((.*)\):", kernel.text, re.M)
    names = [parameter.split()[0] for parameter in parameters[1].split(",")] if parameters else []
    # Only the graph's own inputs have one name in the call and among the nodes.
    passed = zip(names, kernel.arguments, strict=False)
    inputs = {name: given for name, given in passed if given in kernel.nodes}
    assigned: dict[str, list[str]] = {}
    for name, value in _ASSIGNMENT.findall(kernel.text):
        assigned.setdefault(name, []).extend(_WORD.findall(value))
    operands = {name: re.findall(r"%(\w+)", node.arguments) for name, node in kernel.nodes.items()}

    def behind(node: str) -> set[str]:
        return _reached([node], operands) & set(inputs.values())

    values = [word for word in _WORD.findall(checked) if word.startswith("tmp")]
    loaded = {inputs[name] for name in _reached(values, assigned) if name in inputs}
    accesses = _ACCESS.findall(kernel.text)
    used_on = {inputs.get(base) for base, offset in accesses if set(values) & set(_WORD.findall(offset))}
    lookups = [each for each in lookups if bound and _length(kernel, each) == bound] or lookups
    lookups = [each for each in lookups if behind(each.indices) == loaded] or lookups
    return [each for each in lookups if behind(each.table) & used_on] or lookups


def _length(kernel: Kernel, lookup: _Lookup) -> str | None:
    shape = kernel.nodes[lookup.table].shape if lookup.table in kernel.nodes else ()
    return shape[lookup.dimension] if -len(shape) <= lookup.dimension < len(shape) else None


def _reached(starts: list[str], edges: dict[str, list[str]]) -> set[str]:
    reached, pending = set(starts), list(starts)
    while pending:
        fresh = set(edges.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return reached
