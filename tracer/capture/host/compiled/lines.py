"""Gives each recorded call from generated code the stacks of the operators that it carries out."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from tracer.capture.host.compiled.checks import assertions_in
from tracer.capture.host.compiled.wrapper import Call, Node, Wrapper
from tracer.recorder.sources import LiveSources, Trace
from tracer.session.compiled import Check, CompiledCall
from tracer.session.evidence import Evidence, printable
from tracer.session.places import Frame, Stack, is_generated

_TRACED_FRAME = re.compile(r'^\s*File "(.+)", line (\d+), in (.+)$', re.M)
_LISTED_FRAME = re.compile(r"\s*#.* File: (.+?):(\d+) in (\S+), code: (.*)")
_LISTED_NODE = re.compile(r"\s*(\w+)(?::.*?)? = ")


def add_compiled_calls(evidence: Evidence, live: LiveSources) -> None:
    cells = {Path(cell.file).name: cell.text for cell in live.cells}
    graphs: dict[str, _Graph] = {}

    @cache
    def lines_of(file: str) -> list[str]:
        return (cells.get(Path(file).name) or _text_of(file)).split("\n")

    for key, stack in evidence.ledger.stacks.items() if evidence.ledger else ():
        frame = next((frame for frame in stack if is_generated(frame.file)), None)
        if frame and frame.file and frame.line:
            if frame.file not in graphs:
                graphs[frame.file] = _Graph(frame.file, stack, live, lines_of)
            if call := graphs[frame.file].call_at(frame.line):
                evidence.compiled[key] = call


class _Graph:
    """One generated file. `stack` is that of any call which it made."""

    def __init__(
        self, file: str, stack: Stack, live: LiveSources, lines_of: Callable[[str], list[str]]
    ) -> None:
        self._wrapper = wrapper = Wrapper(_text_of(file))
        self._traces = [] if wrapper.is_backward else _likest(live.traces, wrapper.sources, stack)
        self._listed = _listed_frames(live.listings.get(Path(file).stem, ""), lines_of)
        self.call_at = cache(self._call_at)

    def _call_at(self, line: int) -> CompiledCall | None:
        call = self._wrapper.call_at(line)
        if call is None or not call.sources:
            return None
        if (kernel := call.kernel) is None:
            last = call.sources[-1]  # the others made its operands; in a backward graph it is an ATen node
            stacks = self._traced(last) or (self._listed.get(last, []) if self._wrapper.is_backward else [])
            return CompiledCall(_distinct([stacks])) if stacks else None
        fused = self._stacks(call, kernel.nodes.values()) or _distinct(map(self._traced, call.sources))
        checks = (
            Check(line, message, self._stacks(call, nodes)) for line, message, nodes in assertions_in(kernel)
        )
        return CompiledCall(fused, kernel.name, tuple(checks)) if fused else None

    def _stacks(self, call: Call, nodes: Iterable[Node]) -> tuple[Stack, ...]:
        assert call.kernel
        first = call.kernel.sources
        here = dict(zip(first, call.sources, strict=True)) if len(first) == len(call.sources) else {}
        listed = self._listed if first == call.sources else {}
        return _distinct(
            self._traced(here.get(node.source or "", "")) or listed.get(node.name, [])
            for node in nodes
            if node.arguments
        )

    def _traced(self, source: str) -> list[Stack]:
        return [stack for graph in self._traces if source in graph and (stack := _parsed(graph[source]))]


def _likest(graphs: list[dict[str, Trace]], sources: set[str], stack: Stack) -> list[dict[str, Trace]]:
    """Dynamo's graphs with most of these nodes; of those, the ones whose function is innermost."""
    depths = {(frame.file, frame.function): -depth for depth, frame in enumerate(stack)}

    def likeness(graph: dict[str, Trace]) -> tuple[int, int]:
        roots = (frame for trace in set(graph.values()) for frame in _parsed(trace)[-1:])
        nearest = max((depths.get((f.file, f.function), -len(stack)) for f in roots), default=-len(stack))
        return len(sources & graph.keys()), nearest

    scored = [(likeness(graph), graph) for graph in graphs if 2 * len(sources & graph.keys()) >= len(sources)]
    best = max((score for score, _ in scored), default=None)
    return [graph for score, graph in scored if score == best]


def _listed_frames(listing: str, lines_of: Callable[[str], list[str]]) -> dict[str, list[Stack]]:
    """Each ATen node's innermost frame. A cached listing may be of other text, whose frames are left out."""
    frames: dict[str, list[Stack]] = {}
    current: list[Stack] = []
    for text in listing.split("\n"):
        if found := _LISTED_FRAME.match(text):
            file, line, function, code = found[1], int(found[2]), found[3], found[4].strip()
            is_current = bool(code) and "".join(lines_of(file)[line - 1 : line]).strip() == code
            current = [(_frame(file, line, function),)] if is_current else []
        elif text.lstrip().startswith("#"):
            current = []
        elif found := _LISTED_NODE.match(text):
            frames.setdefault(found[1], current)
    return frames


@cache
def _parsed(trace: Trace) -> Stack:
    frames = [_frame(file, int(line), name) for file, line, name in _TRACED_FRAME.findall(trace.text)]
    return (replace(frames[-1], owner=trace.module), *reversed(frames[:-1])) if frames else ()


def _frame(file: str, line: int, function: str) -> Frame:
    return Frame(function, printable(file), line, language="python", inlined=True)


def _distinct(groups: Iterable[list[Stack]]) -> tuple[Stack, ...]:
    """Each where it comes last."""
    return tuple(dict.fromkeys(reversed([stack for group in groups for stack in group])))[::-1]


def _text_of(file: str) -> str:
    try:
        return Path(file).read_text(errors="replace")
    except (OSError, ValueError):
        return ""
