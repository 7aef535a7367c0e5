"""What the C++ and Python readers share: scopes, blocks and the order of evaluation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from tracer.source.model import (
    Block,
    Expr,
    ExprKind,
    Function,
    Statement,
    StepKind,
    Unit,
    Variable,
    Write,
)

MAX_NESTING = 150


class TooDeepError(Exception):
    """The file nests expressions or blocks past MAX_NESTING."""


class Span(NamedTuple):
    text: str
    line: int
    end_line: int


class Builder:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.function = unit.top
        self.block = unit.top.body
        self.statement = Statement(self.function, self.block, 0, 0)
        self.scopes = [unit.top.variables]
        self._order = count()

    def begin(self, line: int, end_line: int) -> None:
        """Starts a statement."""
        self.statement = Statement(self.function, self.block, line, end_line)
        self.function.statements.append(self.statement)

    def make(
        self,
        kind: ExprKind,
        span: Span,
        name: str = "",
        parts: Sequence[Expr] = (),
        receiver: Expr | None = None,
        labels: Sequence[str | None] = (),
    ) -> Expr:
        expr = Expr(kind, name, tuple(parts), *span, next(self._order), self.statement)
        expr.receiver, expr.labels = receiver, tuple(labels)
        expr.height += max((part.height for part in (*parts, receiver) if part), default=0)
        if expr.height > MAX_NESTING:
            raise TooDeepError
        if kind == "name" or (kind == "call" and receiver is None):
            expr.variable = self.lookup(name)
        if kind == "call":
            self.function.calls.append(expr)
        self.statement.expressions.append(expr)
        return expr

    def lookup(self, name: str) -> Variable | None:
        """Finds a local. Globals and members are resolved later, as other files may declare them."""
        return next((scope[name] for scope in reversed(self.scopes[1:]) if name in scope), None)

    def declare(self, name: str, line: int, type: str = "") -> Variable:
        if name in self.scopes[-1] and self.function is self.unit.top:
            self.unit.ambiguous_names.add(name)
        variable = self.scopes[-1][name] = Variable(name, self.function, line, type)
        return variable

    def mention(self, variable: Variable, line: int) -> Expr:
        expr = self.make("name", Span(variable.name, line, line), variable.name)
        expr.variable = variable
        return expr

    def write(
        self, target: Expr, value: Expr | None, kind: StepKind, replaces: bool = True, operator: str = ""
    ) -> None:
        write = Write(target, value, kind, next(self._order), replaces, operator)
        self.function.writes.append(write)
        if target.kind == "name" and target.variable:
            target.variable.writes.append(write)

    def position(self, whole: Expr, index: int) -> Expr:
        """The item that unpacking takes from `whole`."""
        span = Span(whole.text, whole.line, whole.end_line)
        return self.make(
            "index", span, "unpack", [whole, self.make("number", span._replace(text=""), str(index))]
        )

    def closure(self, function: Function, span: Span) -> Expr:
        function.made_by = self.make("lambda", span)
        function.made_by.body = function
        return function.made_by

    @contextmanager
    def scope(self) -> Iterator[None]:
        if len(self.scopes) > MAX_NESTING:
            raise TooDeepError
        self.scopes.append({})
        yield
        self.scopes.pop()

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        block.parent, self.block = self.block, block
        if block.is_else:
            arms = (arm for arm in reversed(self.function.blocks) if arm.condition is block.condition)
            if first := next(arms, None):
                first.other_arm, block.other_arm = block, first
        self.function.blocks.append(block)
        yield block
        block.end, self.block = next(self._order), block.parent

    @contextmanager
    def defining(self, name: str, span: Span) -> Iterator[Function]:
        outer = self.function, self.block, self.statement
        function = Function(name, self.unit, span.line, span.end_line, parent=self.function)
        self.unit.functions.append(function)
        self.function, self.block = function, function.body
        with self.scope():
            function.variables = self.scopes[-1]
            self.begin(span.line, span.line)
            yield function
        self.function, self.block, self.statement = outer
