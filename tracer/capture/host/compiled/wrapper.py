"""Reads the Python file in which Inductor defines its kernels and calls them. Nothing is executed.

Comments there name the source nodes, which are Dynamo's, and list the ATen operators that they became.
"""

import re
from dataclasses import dataclass
from functools import cached_property

_SOURCE_NODES = re.compile(r"^\s*# .*Source Nodes: \[(.*?)\]", re.M)
_DEFINITION = re.compile(r"^((?:#.*\n)+)(\w+) = async_compile\.triton\('\w+', '''((?s:.*?))'''", re.M)
_BECAME = re.compile(r"^#   (\w+) => (.+)$", re.M)
_NODE = re.compile(
    r'^#   %(\w+) : (?:Tensor "\w+\[(.*?)\])?.* = '
    r"\w+\[target=(?:torch\.ops\.)?(.+?)\](?:\(args = (.*), kwargs)?",
    re.M,
)
_RUN = re.compile(r"^\s*(\w+)\.run\((.*)\)$", re.M)
_ALLOCATION = re.compile(r"\s*\w+ = (empty_strided|alloc_from_pool)")
_CALL = re.compile(r"[^#]*(\.run\(|extern_kernels\.|torch\.ops\.|\baten\.|\bdef )")


@dataclass(frozen=True)
class Node:
    """An ATen operator, or a tensor that the kernel reads."""

    name: str
    shape: tuple[str, ...]  # empty where the release gives none
    target: str  # `aten.index.Tensor`
    arguments: str  # as a tuple in which `%name` stands for a node; empty for a tensor that is read
    source: str | None


@dataclass(frozen=True)
class Kernel:
    """As it was first used. A later call with the same code has source nodes of its own."""

    name: str
    text: str
    sources: list[str]
    nodes: dict[str, Node]  # in the order that they run
    arguments: list[str]


@dataclass(frozen=True)
class Call:
    sources: list[str]  # in the order that they run
    kernel: Kernel | None  # None for a library's


class Wrapper:
    def __init__(self, text: str) -> None:
        self._text, self._lines = text, text.split("\n")
        self.is_backward = bool(re.search(r"\btangents_\d", text))

    @cached_property
    def sources(self) -> set[str]:
        return {name for names in _SOURCE_NODES.findall(self._text) for name in _split(names)}

    def call_at(self, line: int) -> Call | None:
        """The call on that line. For an allocation it is the next one, which fills the tensor."""
        lines, index = self._lines, line - 1
        if not 0 <= index < len(lines):
            return None
        if _ALLOCATION.match(lines[index]):
            comment = next((i for i in range(index, len(lines)) if _SOURCE_NODES.match(lines[i])), index)
            index = next((i for i in range(comment, len(lines)) if _CALL.match(lines[i])), index)
        for above in range(index - 1, -1, -1):
            if found := _SOURCE_NODES.match(lines[above]):
                run = _RUN.match(lines[index])
                return Call(_split(found[1]), self._kernels.get(run[1]) if run else None)
            if _CALL.match(lines[above]):
                break
        return None

    @cached_property
    def _kernels(self) -> dict[str, Kernel]:
        first_calls = dict(reversed(_RUN.findall(self._text)))
        kernels = {}
        for comment, name, text in _DEFINITION.findall(self._text):
            source_of = {node: source for source, nodes in _BECAME.findall(comment) for node in _split(nodes)}
            nodes = {
                node: Node(node, tuple(_split(shape)), target, arguments, source_of.get(node))
                for node, shape, target, arguments in _NODE.findall(comment)
            }
            sources = _split("".join(_SOURCE_NODES.findall(comment)[-1:]))
            kernels[name] = Kernel(name, text, sources, nodes, _split(first_calls.get(name, "")))
        return kernels


def _split(items: str) -> list[str]:
    """At the commas that no parentheses enclose."""
    parts, depth = [""], 0
    for character in items:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]
