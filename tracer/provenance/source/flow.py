"""Follows a value back through the source, definition by definition."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tracer.provenance.source import library
from tracer.provenance.source.activations import Activation
from tracer.provenance.source.constants import LIMITS, constant_value
from tracer.provenance.source.model import Expr, Record, StepKind
from tracer.provenance.source.program import Program
from tracer.provenance.source.reaching import Definition, Point, Reaching
from tracer.provenance.source.storage import (
    ELEMENT,
    MAX_PATH,
    Path,
    Storage,
    is_subscript,
    peel,
    storage_of,
    wants_elements,
)

MAX_DEPTH = 8
MAX_STEPS = 40
MAX_DEFINITIONS = 400


@dataclass(frozen=True)
class Step:
    """One line that fed a value, as read from the source and not observed."""

    file: str
    line: int
    name: str | None  # what the line gives a value to
    text: str  # the line
    kind: StepKind
    depth: int  # 0 for a line that feeds the expression directly
    value: str = ""  # the expression on the line that matters
    literals: tuple[int, ...] = ()  # the integers written in `value`
    literal: bool = False  # `value` depends on no variable
    number: int | None = None  # what `value` comes to, if the source alone fixes it
    mentions_sizeof: bool = False
    computes: bool = False  # `value` is arithmetic, and does not just hand something on


class Query(NamedTuple):
    """Asks for `path` within the value of `expr`."""

    expr: Expr
    path: Path
    activation: Activation


def trace(program: Program, queries: Iterable[Query], writers_only: bool = False) -> list[Step]:
    """The lines that fed the queries, nearest first.

    With `writers_only`, lines that only hand a buffer on are passed through without a step.
    """
    flow = _Flow(program, writers_only)
    pending = deque((definition, 0) for query in queries for definition in flow.sources(query))
    seen: set[Definition] = set()
    steps: dict[tuple[str, int, str | None], Step] = {}
    while pending and len(steps) < MAX_STEPS and len(seen) < MAX_DEFINITIONS:
        definition, depth = pending.popleft()
        if definition in seen or depth > MAX_DEPTH:
            continue
        seen.add(definition)
        definition = flow.narrowed(definition)
        value, path, activation = definition.value, definition.path, definition.activation
        feeding = list(flow.sources(Query(value, path, activation))) if value else []
        if writers_only and flow.hands_on(definition):
            pending.extendleft((each, depth) for each in reversed(feeding))
        else:
            step = flow.step(definition, depth)
            steps.setdefault((step.file, step.line, step.name), step)
            pending.extend((each, depth + 1) for each in feeding)
    return list(steps.values())


class _Flow:
    def __init__(self, program: Program, writers_only: bool) -> None:
        self.program = program
        self.writers_only = writers_only
        self.reaching = Reaching(program)
        self.arithmetic = Reaching(program)  # with a budget of its own

    def sources(self, query: Query) -> Iterator[Definition]:
        """The definitions that an expression reads directly."""
        whole, _, activation = query
        expr, path = peel(whole, query.path)
        if len(path) > MAX_PATH:
            return
        if item := self._selected(expr, path):
            yield from self.sources(Query(*item, activation))
        elif expr.kind == "name":
            if storage := storage_of(self.program, expr, path):
                yield from self.reaching.definitions(storage, Point.at(expr), activation)
        elif expr.kind in ("call", "list") and (callee := self.program.callee(expr)):
            yield from self._results(Activation(callee, expr, activation), path)
        elif path and (field := self.program.field(self._record(expr, path), path[0])):
            yield from self.reaching.field_default(field, path)
        else:
            for operand, inner_path in self._operands(expr, path):
                yield from self.sources(Query(operand, inner_path, activation))
        while whole is not expr and not (self.writers_only and query.path):
            for subscript in whole.parts[1:]:
                yield from self.sources(Query(subscript, (), activation))
            whole = whole.parts[0]

    def _results(self, callee: Activation, path: Path) -> Iterator[Definition]:
        function, call = callee.function, callee.call
        if function.is_constructor and function.this:
            yield from self.reaching.at_exit(Storage(function.this, path), callee)
        elif len(callee.outwards()) < 40:
            yield from (Definition(value, None, "return", value, path, callee) for value in function.returns)
        if call and callee.caller and wants_elements(path) and call.receiver and library.viewed(call):
            yield from self.sources(Query(call.receiver, path, callee.caller))

    def _operands(self, expr: Expr, path: Path) -> list[tuple[Expr, Path]]:
        """What an expression that is not the user's own function takes its value from."""
        operands = [expr.receiver, *expr.parts] if expr.receiver else list(expr.parts)
        if expr.kind == "choice":
            return [(arm, path) for arm in expr.parts[1:]] + ([] if path else [(expr.parts[0], ())])
        if expr.kind == "address":
            base = expr.parts[0]
            return [(part, ()) for part in base.parts] if base.kind == "index" else [(base, path)]
        if expr.kind == "call" and (operand := library.viewed(expr)):
            return [(operand, path)]
        if expr.kind == "call" and expr.name in ("at", "front", "back") and expr.receiver:
            return [(expr.receiver, (ELEMENT, *path))]
        if library.allocates_by_status(expr):
            return [] if path else [(part, ()) for part in expr.parts if part.uncast().kind != "address"][-2:]
        if not wants_elements(path):
            return [(operand, path if expr.kind == "list" else ()) for operand in operands]
        if expr.kind == "list":
            return [(part, path[1:]) for part in expr.parts]
        if expr.function.unit.language == "cpp":
            return (
                []
                if library.allocates(expr) or expr.name in library.CONTAINERS
                else [(o, ()) for o in operands]
            )
        if expr.name in library.SCALAR_FED:
            return [(operand, ()) for operand in expr.positional]
        return [(operand, (ELEMENT,)) for operand in operands]  # Python's operators work element by element

    def _record(self, expr: Expr, path: Path) -> Record | None:
        """The class that braces or a call make. Bare braces are known by the member that is asked for."""
        unit = expr.function.unit
        if expr.kind not in ("call", "list"):
            return None
        if record := self.program.record(expr.name, unit):
            return record
        if expr.kind == "call" or unit.language == "python" or is_subscript(path[0]):
            return None
        records = [
            record for each in self.program.units_naming(path[0], unit) for record in each.records.values()
        ]
        fitting = [r for r in records if len(r.fields) >= len(expr.parts) and self.program.field(r, path[0])]
        return fitting[0] if len(fitting) == 1 else None

    def _selected(self, expr: Expr, path: Path) -> tuple[Expr, Path] | None:
        """The one operand from which an aggregate or a container takes the first selector of `path`."""
        if not path or expr.kind not in ("call", "list", "comprehension") or not expr.parts:
            return None
        if self.program.callee(expr):
            return None
        selector, rest, item = path[0], path[1:], None
        key = selector.strip("[]")
        if (record := self._record(expr, path)) and not is_subscript(selector):
            if (
                len(expr.parts) == 1
                and self.program.record(self.program.type_of(expr.parts[0]), record.unit) is record
            ):
                return expr.parts[0], path  # a copy
            names = [*record.bases, *(field.name for field in record.fields)]
            if record.unit.language == "python":
                names = names[len(record.bases) :]
            item = expr.argument(names.index(key) if key in names else None, key)
        elif expr.kind == "list" or expr.name in ("make_pair", "make_tuple", "dict"):
            is_shifted = any(part.kind == "pack" for part in expr.parts)
            item = expr.argument(int(key) if key.isdigit() and not is_shifted else None, key)
        elif expr.name == "dim3" and key in ("x", "y", "z"):
            item = expr.argument("xyz".index(key))
        elif is_subscript(selector):
            if expr.kind == "comprehension" or expr.name == "new":
                item = expr.parts[0]
            elif expr.name in ("full", "full_like"):
                item = expr.argument(1, "fill_value")
            elif expr.name in library.CONTAINERS:
                first = expr.parts[0]
                if library.viewed(first) or self.program.type_of(first).endswith((">", "&", "*")):
                    return first, path
                item = expr.argument(1)
        return (item, rest) if item else None

    def narrowed(self, definition: Definition) -> Definition:
        """Keeps only the part of the value that was asked for, and says better what kind of line it is."""
        value, path, kind = definition.value, definition.path, definition.kind
        if value is None:
            return replace(definition, kind="allocation") if wants_elements(path) else definition
        made = value.uncast()
        if library.allocates(made) and (value.function.unit.language == "cpp" or not path):
            kind = "allocation"
        elif value.kind == "cast" and value.name.endswith("*") and not path:
            kind = "cast"
        for _ in range(MAX_PATH):
            inner, inner_path = peel(value, path)
            item = self._selected(inner, inner_path)
            if item is None:
                break
            if self.writers_only and inner_path[0] == ELEMENT and len(item[1]) < len(inner_path):
                kind = "element"
            value, path = item
        narrow = replace(definition, value=value, path=path, kind=kind)
        if self.writers_only and wants_elements(path) and kind != "allocation" and not self.hands_on(narrow):
            is_scalar = constant_value(self.arithmetic, value, definition.activation) is not None
            return narrow if is_scalar else replace(narrow, kind="element")
        return narrow

    def hands_on(self, definition: Definition) -> bool:
        """Whether a definition only gives a buffer another name."""
        if definition.value is None or definition.kind in ("element", "allocation") or not definition.path:
            return False
        expr, _ = peel(definition.value, definition.path)
        while expr.kind == "call" and (operand := library.viewed(expr)):
            if "dtype" in expr.labels and peel(operand, ())[0].kind != "name":
                return False
            expr, _ = peel(operand, definition.path)
        if expr.kind in ("call", "list"):
            is_empty = not expr.parts and not expr.receiver
            return is_empty or self.program.callee(expr) is not None
        return expr.kind in ("name", "choice")

    def step(self, definition: Definition, depth: int) -> Step:
        site, value = definition.site, definition.value
        file, line = site.function.unit.file, site.line
        if value and site.statement.end_line > site.statement.line + 1:
            line = value.line  # one item of a long list
        step = Step(file, line, definition.name, self.program.line_text(file, line), definition.kind, depth)
        if value is None:
            return step
        terms = sorted(value.walk(), key=lambda term: term.order)
        is_update = not definition.replaces and definition.kind != "element"
        is_whole = not definition.path and not is_update
        number = constant_value(self.arithmetic, value, definition.activation) if is_whole else None
        names = [term for term in terms if term.kind in ("name", "call")]
        return replace(
            step,
            value=value.text,
            literals=tuple(int(t.name) for t in terms if t.kind == "number" and t.text),
            literal=not names or (number is not None and all(name.name in LIMITS for name in names)),
            number=number,
            mentions_sizeof=any(term.kind == "sizeof" for term in terms),
            computes=is_update or any(term.kind == "operation" and term.parts for term in terms),
        )
