"""Follows a value back through the source, definition by definition."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tracer.source import library
from tracer.source.activations import Activation
from tracer.source.constants import LIMITS, constant_value
from tracer.source.mentions import captures, narrow_variables
from tracer.source.model import Expr, StepKind, Variable
from tracer.source.operands import contributing, record_made, selected
from tracer.source.program import Program
from tracer.source.reaching import Definition, Point, Reaching
from tracer.source.storage import (
    ELEMENT,
    MAX_PATH,
    Path,
    Storage,
    is_subscript,
    peel,
    storage_of,
    wants_elements,
)

MAX_DEPTH = 24
MAX_STEPS = 100
MAX_CALLEES = 3
MAX_DEFINITIONS = 400
ASKED = -1
"""In `Step.feeds`, the expression that was asked about."""


@dataclass(eq=False)
class Step:
    """One line that fed a value, as read from the source and not observed."""

    file: str
    line: int
    name: str | None  # what the line gives a value to
    text: str  # the line
    kind: StepKind
    depth: int  # 0 for a line that feeds the expression directly
    value: str = ""  # the expression on the line that matters
    literal: bool = False  # `value` depends on no variable
    mentions_sizeof: bool = False
    computes: bool = False  # `value` is arithmetic, and does not just hand something on
    expr: Expr | None = None  # `value`, parsed
    own_calls: tuple[Expr, ...] = ()  # those in it that run the user's functions
    is_content: bool = False  # it concerns what a buffer holds, and not the buffer
    is_floating: bool = False  # it sets a floating-point variable
    identity: Hashable = None  # equal in two slices that pass through one run of the line
    frame: int | None = None  # the innermost frame of the recorded stack that it runs under
    definition: Definition | None = None  # before it was narrowed to `expr`
    asked_in: Activation | None = None  # where the slice began
    path: Path = ()  # the part of `expr` that was asked for
    feeds: list[int] = field(default_factory=list)  # positions in the slice

    @property
    def key(self) -> Hashable:
        """A line that hands on a whole structure carries each member apart, so their pasts do not mix."""
        return self.identity, self.path


class Query(NamedTuple):
    """Asks for `path` within the value of `expr`."""

    expr: Expr
    path: Path
    activation: Activation


def trace(program: Program, queries: Iterable[Query], writers_only: bool = False) -> list[Step]:
    """The lines that fed the queries, nearest first.

    With `writers_only`, lines that only hand a buffer on are passed through without a step.
    """
    queries = list(queries)
    # A kernel's stores share their guards, and its launches their operands.
    key = writers_only, *((expr, path, _runs_of(activation)) for expr, path, activation in queries)
    if key not in program.slices:
        program.slices[key] = _slice(program, queries, writers_only)
    steps, definitions = program.slices[key]
    program.definitions_followed += definitions
    return list(steps)


def _runs_of(activation: Activation) -> Hashable:
    """The line at which the innermost frame stands does not matter to an expression in it."""
    return (
        activation.function,
        activation.call,
        activation.caller,
        activation.frame,
        activation.possible_calls,
    )


def _slice(program: Program, queries: list[Query], writers_only: bool) -> tuple[list[Step], int]:
    flow = _Flow(program, writers_only)
    steps: list[Step] = []
    positions: dict[Hashable, int] = {}
    runs: set[Hashable] = set()
    seen: dict[Definition, int] = {}
    pending: deque[tuple[Definition, int, int]] = deque()

    def add(step: Step, user: int) -> int:
        position = positions.setdefault(step.key, len(steps))
        runs.add(step.identity)
        steps.extend([step] if position == len(steps) else [])
        steps[position].feeds.append(user)
        return position

    def follow(query: Query, depth: int, user: int) -> None:
        pending.extend((each, depth, user) for each in flow.sources(query))
        for variable in narrow_variables(program, query.expr, query.path):
            add(flow.declaration(variable, depth), user)

    asked_in = None
    for query in queries:
        asked_in = query.activation
        follow(query, 0, ASKED)
    while pending and len(runs) < MAX_STEPS and len(seen) < MAX_DEFINITIONS:
        whole, depth, user = pending.popleft()
        if whole in seen and seen[whole] != ASKED:
            steps[seen[whole]].feeds.append(user)
        if whole in seen or depth > MAX_DEPTH:
            continue
        definition = flow.narrowed(whole)
        value, path, activation = definition.value, definition.path, definition.activation
        if value and writers_only and flow.hands_on(definition):
            seen[whole] = ASKED
            pending.extendleft(
                (d, depth, user) for d in [*flow.sources(Query(value, path, activation))][::-1]
            )
            continue
        step = flow.step(definition, depth)
        step.definition, step.asked_in = whole, asked_in
        if step.name and whole.path and not path and not any(map(is_subscript, whole.path)):
            step.name = ".".join((step.name, *whole.path))  # its number is the member's
        position = seen[whole] = add(step, user)
        if value:
            follow(Query(value, path, activation), depth + 1, position)
        if definition.kind != "argument" and (test := _deciding(definition.site)):
            pending.append((Definition(test, None, "condition", test, (), activation), depth + 1, position))
    return steps, len(seen)


def own_step(program: Program, query: Query) -> Step:
    """The line of the expression itself."""
    expr, path, activation = query
    definition = Definition(expr, None, "argument", expr, (), activation)
    step = _Flow(program, False).step(definition, 0)
    step.definition, step.asked_in, step.path = definition, activation, path
    return step


def narrowed_to_its_part(program: Program, definition: Definition) -> Definition:
    return _Flow(program, False).narrowed(definition) if definition.path else definition


def _deciding(site: Expr) -> Expr | None:
    """The test of the loop whose counter this sets, or of the branch that it stands in."""
    blocks, block = site.function.blocks, site.statement.block
    loop = next((b for b in blocks if b.is_loop and b.counter and b.counter is site.variable), None)
    test = (loop or block).condition
    return None if test is site or (block.is_loop and not loop) else test


def _has_a_line_of_its_own(operand: Expr, call: Expr) -> bool:
    """Python's configurations are written with one setting on each line."""
    is_listed = call.kind in ("call", "list") and operand in call.parts and operand.line != call.line
    return is_listed and call.function.unit.language == "python" and operand.kind != "literal"


def terms_on_its_line(value: Expr) -> list[Expr]:
    """All within it, but for the arguments that are steps of their own."""
    terms = [value]
    for term in terms:
        operands = filter(None, (term.receiver, *term.parts))
        terms += [operand for operand in operands if not _has_a_line_of_its_own(operand, term)]
    return terms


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
        if item := selected(self.program, expr, path):
            yield from self.sources(Query(*item, activation))
        elif expr.kind == "name":
            if storage := storage_of(self.program, expr, path):
                found = self.reaching.definitions(storage, Point.at(expr), activation)
                is_given = storage.variable in (expr.function.this, *expr.function.parameters)
                is_lost = not found and is_given and not expr.function.is_kernel
                yield from (
                    self.reaching.of_member_anywhere(storage.path, expr.function.unit) if is_lost else found
                )
        elif expr.body and path:
            yield from self._captured(expr, path, activation)
        elif expr.kind in ("call", "list") and 0 < len(callees := self.program.callees(expr)) <= MAX_CALLEES:
            for callee in callees:
                yield from self._results(Activation(callee, expr, activation), path)
        elif path and (field := self.program.field(record_made(self.program, expr, path), path[0])):
            yield from self.reaching.field_default(field, path)
        else:
            for operand, inner_path in contributing(expr, path):
                if _has_a_line_of_its_own(operand, expr):
                    label = dict(zip(expr.parts, expr.labels, strict=False)).get(operand)
                    yield Definition(operand, label, "argument", operand, inner_path, activation)
                else:
                    yield from self.sources(Query(operand, inner_path, activation))
        while whole is not expr and not (self.writers_only and query.path):
            for subscript in whole.parts if whole.receiver else whole.parts[1:]:
                yield from self.sources(Query(subscript, (), activation))
            whole = whole.receiver or whole.parts[0]

    def _captured(self, closure: Expr, path: Path, activation: Activation) -> Iterator[Definition]:
        mention = next((m for m in captures(self.program, closure) if m.name == path[0]), None)
        if mention and mention.variable:
            yield from self.reaching.definitions(
                Storage(mention.variable, path[1:]), Point.at(closure), activation
            )

    def _results(self, callee: Activation, path: Path) -> Iterator[Definition]:
        function, call = callee.function, callee.call
        if function.is_constructor and function.this:
            yield from self.reaching.at_exit(Storage(function.this, path), callee)
            indexers = self.program.methods(self.program.owner(function), "__getitem__")
            for indexer in indexers if wants_elements(path) else []:
                yield from self._results(Activation(indexer), path[1:])
        elif len(callee.outwards()) < 40:
            yield from (Definition(value, None, "return", value, path, callee) for value in function.returns)
        if call and callee.caller and wants_elements(path) and call.receiver and library.viewed(call):
            # A container of the user's own is written through its operator[], and read through data().
            yield from self.sources(Query(call.receiver, path, callee.caller))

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
            item = selected(self.program, inner, inner_path)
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

    def _is_users(self, call: Expr) -> bool:
        return bool(self.program.callees(call) or self.program.record(call.name, call.function.unit))

    def declaration(self, variable: Variable, depth: int) -> Step:
        file, line = variable.function.unit.file, variable.line
        text = self.program.line_text(file, line)
        return Step(file, line, variable.name, text, "declaration", depth, variable.type, identity=variable)

    def step(self, definition: Definition, depth: int) -> Step:
        site, value = definition.site, definition.value
        file, line = site.function.unit.file, site.line
        if value and site.statement.end_line > site.statement.line + 1:
            line = value.line  # one item of a long list
        step = Step(file, line, definition.name, self.program.line_text(file, line), definition.kind, depth)
        chain, step.identity = definition.activation.outwards(), definition.identity
        step.expr, step.frame = value, next((level.frame for level in chain if level.frame is not None), None)
        step.path = definition.path
        step.is_content = definition.kind == "element" or ELEMENT in definition.path
        step.is_floating = (
            site.variable is not None
            and site.variable.type.removeprefix("const ") in ("float", "double")
            and definition.kind != "argument"
        )
        if value is None:
            return step
        terms = terms_on_its_line(value)
        is_update = not definition.replaces and definition.kind != "element"
        step.value = value.text
        if value.function.unit.language == "python":
            step.own_calls = tuple(term for term in terms if term.kind == "call" and self._is_users(term))
        step.literal = all(term.name in LIMITS for term in terms if term.kind in ("name", "call"))
        step.mentions_sizeof = any(term.kind == "sizeof" for term in terms)
        step.computes = is_update or any(term.kind == "operation" and term.parts for term in terms)
        return step
