"""`replay --step`: the graph one node at a time, from the fault back to its origins."""

from __future__ import annotations

import os
import re
import termios
import tty
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import TextIO

import networkx as nx
from rich.text import Text

from tracer.report import stacks, workings
from tracer.report.finding import FAULT_NODE, Finding
from tracer.report.screen import Screen, plain, prose
from tracer.report.wording import full_place

_BACK = {"b", "back", "", " ", "\n", "\r", "\x1b[D", "\x1b[A", "\x1bOD", "\x1bOA"}
_FORWARD = {"f", "forward", "\x1b[C", "\x1b[B", "\x1bOC", "\x1bOB"}
_MORE = {"v", "more"}
_QUIT = {"q", "quit", "\x04"}
_KEYS = "b/← back, f/→ forward, 1-9 an input, v more, q quit"
_KEY = re.compile(r"\x1b[\[O][0-9;]*.|.", re.S)
_INSTRUCTIONS_SHOWN = 6
_INPUTS_SHOWN = 9
_JOINTS = {"access": " at ", "store": " wrote ", "limit": ": ", "unknown": ": "}
_JOINTS |= dict.fromkeys(("launch", "allocation", "free", "copy", "memset"), " ")


def step_through(finding: Finding, keys: TextIO, stream: TextIO) -> None:
    assert finding.graph is not None
    tour = _Tour(finding, finding.graph, Screen(stream))
    tour.introduce()
    stream.flush()
    with closing(_key_presses(keys) if keys.isatty() else (line.strip() for line in keys)) as commands:
        for command in commands:
            if command in _QUIT:
                return
            tour.obey(command)
            stream.flush()


def _key_presses(terminal: TextIO) -> Generator[str, None, None]:
    descriptor = terminal.fileno()
    before = termios.tcgetattr(descriptor)
    try:
        tty.setcbreak(descriptor, termios.TCSANOW)
        while typed := os.read(descriptor, 256):
            yield from _KEY.findall(typed.decode(errors="replace"))
    finally:
        termios.tcsetattr(descriptor, termios.TCSADRAIN, before)


def uses_in_order(graph: nx.DiGraph[str]) -> dict[str, str | None]:
    """Each node that leads to the fault, with the one that it feeds.

    The order is depth first: the way to the best origin, the rest of the guilty path, and then the others.
    """
    ranked = sorted((node["rank"], name) for name, node in graph.nodes(data=True) if node.get("rank"))
    best: dict[str, int] = {}
    for rank, name in ranked:
        for reached in {name} | nx.descendants(graph, name):
            best.setdefault(reached, rank)

    def promise(name: str) -> tuple[bool, int]:
        return not graph.nodes[name].get("guilty"), best.get(name, len(graph) + 1)

    def inputs(names: Iterator[str]) -> Iterator[str]:
        return iter(sorted(names, key=promise))

    edges = nx.dfs_edges(graph.reverse(copy=False), FAULT_NODE, sort_neighbors=inputs)
    return {FAULT_NODE: None} | {origin: use for use, origin in sorted(edges, key=lambda e: promise(e[1])[0])}


class _Tour:
    def __init__(self, finding: Finding, graph: nx.DiGraph[str], screen: Screen) -> None:
        self._finding, self._graph, self._screen = finding, graph, screen
        self._feeds = uses_in_order(graph)
        self._order = list(self._feeds)
        self._position = 0

    def introduce(self) -> None:
        self._screen.labelled("error", prose(self._finding.headline, "heading"), "error")
        if self._finding.verdict:
            self._screen.labelled("cause", prose(self._finding.verdict.summary), "warning")
        for link in (link for link in self._finding.chain if link.leg == "victim"):
            self._screen.labelled("then", plain(f"{link.text}, at {link.place} [{link.certainty}]"))
        self._screen.labelled("keys", plain(_KEYS, "aside"))
        self._show()

    def obey(self, command: str) -> None:
        inputs = {str(number): name for number, name in enumerate(self._inputs(), 1)}
        if command in _BACK:
            self._move(self._position + 1, "this is the last step")
        elif command in _FORWARD:
            self._move(self._position - 1, "this is the fault, where the chain ends")
        elif command in inputs:
            self._position = self._order.index(inputs[command])
            self._show()
        elif command in _MORE:
            self._show(whole=True)
        else:
            self._screen.labelled("keys", plain(_KEYS, "aside"))

    def _move(self, position: int, at_the_end: str) -> None:
        if 0 <= position < len(self._order):
            self._position = position
            self._show()
        else:
            self._screen.labelled("note", plain(at_the_end))

    def _inputs(self) -> list[str]:
        return sorted(self._graph.predecessors(self._order[self._position]), key=self._order.index)

    def _show(self, whole: bool = False) -> None:
        screen, name = self._screen, self._order[self._position]
        node = self._graph.nodes[name]
        screen.blank()
        title = self._statement(name, "heading")
        title += plain(f" [{node['certainty']}]", node["certainty"])
        title += plain(" [read from source]" if node.get("from_source") else "", "inferred")
        title += plain(" [guilty]" if node.get("guilty") else "", "error")
        screen.labelled(f"step {self._position + 1} of {len(self._order)}, {node['kind']}", title, "gutter")
        if node.get("rank") and (verdict := self._finding.verdict):
            screen.wrapped(
                plain(f"  origin {node['rank']}: ", "error"), prose(verdict.origins[node["rank"] - 1].role)
            )
        if node.get("detail"):
            screen.wrapped("  ", prose(node["detail"]))
        if node.get("place"):
            screen.whole(plain("  --> ", "gutter"), plain(full_place(node["place"])))
            screen.excerpt(self._finding.sources, node["place"], around=3 if whole else 1)
        self._show_machine(name, whole)
        if use := self._feeds[name]:
            screen.wrapped(plain("  into ", "aside"), self._statement(use) + self._role(name, use))
        for number, origin in enumerate(self._inputs()[: None if whole else _INPUTS_SHOWN], 1):
            lead = plain("  from " if number == 1 else "       ", "aside") + plain(f"{number}. ", "gutter")
            screen.wrapped(lead, self._statement(origin) + self._role(origin, name))
        following = self._order[self._position + 1 : self._position + 2]
        if node.get("guilty") and following and not self._graph.nodes[following[0]].get("guilty"):
            screen.labelled("note", plain("the guilty path ends here; further steps are its other inputs"))

    def _show_machine(self, name: str, whole: bool) -> None:
        screen, node = self._screen, self._graph.nodes[name]
        if instructions := node.get("instructions"):
            shown = instructions if whole else instructions[-_INSTRUCTIONS_SHOWN:]
            if len(shown) < len(instructions):
                screen.whole(plain(f"     … {len(instructions) - len(shown)} more, which v shows", "aside"))
            workings.print_instructions(screen, shown)
        if whole and node.get("registers"):
            screen.whole(plain("registers, at the stop:", "heading"))
            workings.print_registers(screen, node["registers"])
        if whole and node.get("stack"):
            workings.print_stack(screen, "stack", stacks.rows(node["stack"], whole=True))

    def _statement(self, name: str, role: str = "") -> Text:
        node = self._graph.nodes[name]
        known = node.get("value") not in (None, node["label"])
        joint = _JOINTS.get(node["kind"], " = ")
        return prose(node["label"], role) + plain(f"{joint}{node['value']}" if known else "", "name")

    def _role(self, origin: str, use: str) -> Text:
        role = self._graph.edges[origin, use].get("role")
        return plain(f" ({role})" if role else "", "aside")
