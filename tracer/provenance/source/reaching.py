"""Reaching definitions: the writes whose value a piece of storage may hold at some point."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tracer.provenance.source import library
from tracer.provenance.source.activations import Activation, with_caller
from tracer.provenance.source.model import Block, Expr, Function, StepKind, Variable, Write
from tracer.provenance.source.program import Program
from tracer.provenance.source.storage import (
    ELEMENT,
    Path,
    Storage,
    agree,
    aliases,
    is_subscript,
    storage_of,
    wants_elements,
)

MAX_CALL_DEPTH = 4
MAX_EVENTS = 100_000
"""Writes and calls that one question may look at."""


class Point(NamedTuple):
    block: Block
    order: int

    @classmethod
    def at(cls, expr: Expr) -> "Point":
        return cls(expr.statement.block, expr.order)

    @classmethod
    def end_of(cls, function: Function) -> "Point":
        return cls(function.body, sys.maxsize)


@dataclass(frozen=True)
class Definition:
    """The storage asked about is `path` within `value`, as evaluated in `activation`."""

    site: Expr  # where it is written
    name: str | None
    kind: StepKind
    value: Expr | None
    path: Path
    activation: Activation
    replaces: bool = True


class Reaching:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._events_left = MAX_EVENTS

    def definitions(self, storage: Storage, point: Point, activation: Activation) -> list[Definition]:
        """Nearest first. The search goes on into callers and enclosing functions."""
        found, is_settled = self._within(storage, point, activation, 0)
        return found if is_settled else found + self._before_entry(storage, activation)

    def at_exit(self, storage: Storage, activation: Activation) -> list[Definition]:
        return self.definitions(storage, Point.end_of(activation.function), activation)

    def _within(
        self, storage: Storage, point: Point, activation: Activation, depth: int
    ) -> tuple[list[Definition], bool]:
        """The definitions in one function and its callees, and whether one of them always runs."""
        function, around = activation.function, point.block.outwards()
        events: list[Write | Expr] = [*function.writes, *function.calls]
        self._events_left -= len(events) + 1
        if self._events_left < 0:
            return [], True
        events.sort(key=lambda event: event.order, reverse=True)
        names = aliases(self.program, storage)

        found: list[Definition] = []
        settled_in = None
        for event in events:
            block = event.statement.block
            if event.order < point.order and _may_precede(block, around):
                written, replaces = self._written(event, names, activation, depth)
                found += written
                if replaces and block in around:
                    settled_in = block
                    break
        # What comes later in a loop reaches the next turn, unless each turn starts afresh.
        loops = [b for b in around if b.is_loop and not (settled_in and b in settled_in.outwards())]
        for event in reversed(events) if loops else []:
            if point.order < event.order < loops[-1].end:
                found += self._written(event, names, activation, depth)[0]
        return found, settled_in is not None

    def _written(
        self, event: Write | Expr, names: list[Storage], activation: Activation, depth: int
    ) -> tuple[list[Definition], bool]:
        if isinstance(event, Write):
            target = storage_of(self.program, event.target)
            is_binding = event.target.kind == "name" and event.kind != "assignment"
            targets = [target] if target and is_binding else aliases(self.program, target)
            whole = Definition(
                event.target, event.target.text, event.kind, event.value, (), activation, event.replaces
            )
            return _overlap(whole, targets, names)
        if event.configuration is not None:
            return [], False
        if not any(self._concerns(operand, names) for operand in (event.receiver, *event.parts) if operand):
            if event.receiver or not any(name.variable is activation.function.this for name in names):
                return [], False
        if callee := self.program.callee(event):
            return self._written_by(Activation(callee, event, activation), names, depth)
        for effect in library.effects(event):
            path = (ELEMENT,) if effect.is_elementwise else ()
            target = storage_of(self.program, effect.target, (ELEMENT,))
            name = effect.target.uncast().text.lstrip("&")
            whole = Definition(event, name, effect.kind, effect.value, path, activation, effect.replaces)
            if (overlap := _overlap(whole, aliases(self.program, target), names))[0]:
                return overlap
            if event.name in ("resize", "assign") and storage_of(self.program, effect.target) in names:
                return [replace(whole, kind="assignment", value=event.parts[0], path=())], False
        return [], False

    def _concerns(self, operand: Expr, names: list[Storage]) -> bool:
        passed = aliases(self.program, storage_of(self.program, operand, (ELEMENT,)))
        return any(each.variable is name.variable for each in passed for name in names)

    def _written_by(
        self, callee: Activation, names: list[Storage], depth: int
    ) -> tuple[list[Definition], bool]:
        """What a call of the user's own function writes through its parameters or `this`."""
        if depth < MAX_CALL_DEPTH:
            for inner in self._seen_from(callee, names):
                found, is_settled = self._within(inner, Point.end_of(callee.function), callee, depth + 1)
                if callee.function.unit.language == "python" or not inner.variable.is_reference:
                    # Setting the parameter itself changes nothing for the caller.
                    if any(write.replaces for write in inner.variable.writes):
                        continue
                if found:
                    return found, is_settled
        return [], False

    def _seen_from(self, callee: Activation, names: list[Storage]) -> Iterator[Storage]:
        function = callee.function
        for parameter in filter(None, (function.this, *function.parameters)):
            argument = callee.argument(parameter)
            if argument is None:
                if parameter is function.this and callee.caller and self._shares_this(callee):
                    yield from (
                        Storage(parameter, n.path) for n in names if n.variable is callee.caller.function.this
                    )
                continue
            is_shared = (
                parameter.is_reference or parameter is function.this or function.unit.language == "python"
            )
            through = () if is_shared else (ELEMENT,)
            for passed in aliases(self.program, storage_of(self.program, argument, through)):
                for variable, path in names:
                    if (
                        variable is passed.variable
                        and len(path) >= len(passed.path)
                        and agree(path, passed.path)
                    ):
                        yield Storage(parameter, (*through, *path[len(passed.path) :]))

    def _shares_this(self, callee: Activation) -> bool:
        """Whether a method is called with no object, or a base class's constructor by a derived one's."""
        if callee.caller is None or callee.call is None or callee.call.receiver:
            return False
        lineage = self.program.lineage(self.program.owner(callee.caller.function))
        if callee.function.is_constructor and not callee.caller.function.is_constructor:
            return False
        return any(record.name == callee.function.owner for record in lineage)

    def _before_entry(self, storage: Storage, activation: Activation) -> list[Definition]:
        variable, function = storage.variable, activation.function
        if variable.function is not function:
            return self._outside(storage, activation)
        if variable is function.this:
            return self._of_object(storage, activation)
        if variable not in function.parameters:
            return []
        activation = with_caller(self.program, activation)
        if activation.caller and (argument := activation.argument(variable)):
            return [
                Definition(argument, variable.name, "argument", argument, storage.path, activation.caller)
            ]
        if activation.call and (default := variable.default):
            return [Definition(default, variable.name, "initialiser", default, storage.path, activation)]
        return []

    def _of_object(self, storage: Storage, activation: Activation) -> list[Definition]:
        """A member as it was when the method was entered."""
        function, path = activation.function, storage.path
        if function.is_constructor:
            return self.field_default(
                self.program.field(self.program.owner(function), path[0]) if path else None, path
            )
        activation = with_caller(self.program, activation)
        call, caller = activation.call, activation.caller
        if call and caller:
            outer = None
            if call.receiver:
                outer = storage_of(self.program, call.receiver, path)
            elif call.variable:
                outer = Storage(call.variable, path)
            elif caller.function.this:
                outer = Storage(caller.function.this, path)
            self._events_left -= 100  # bounds the recursion too
            if outer and len(caller.outwards()) < 40:
                return self.definitions(outer, Point.at(call), caller)
        owners = {record.name for record in self.program.lineage(self.program.owner(function))}
        methods = [f for f in function.unit.functions if f.owner in owners and f is not function]
        return [d for f in methods if f.this and path for d in self._anywhere_in(f, Storage(f.this, path))]

    def field_default(self, field: Variable | None, path: Path) -> list[Definition]:
        if field is None or field.default is None:
            return []
        where = Activation(field.function)
        return [Definition(field.default, field.name, "initialiser", field.default, path[1:], where)]

    def _outside(self, storage: Storage, activation: Activation) -> list[Definition]:
        """A global, or a variable that a lambda captures."""
        variable, home = storage.variable, storage.variable.function
        point, outer = Point.end_of(home), Activation(home)
        for inner in activation.outwards():
            if inner.caller and inner.caller.function is home:
                outer = inner.caller
                if inner.call:
                    point = Point.at(inner.call)
                break
        if home.parent and point.order == sys.maxsize:
            made = (e for s in home.statements for e in s.expressions if e.name == "lambda")
            point = next((Point.at(e) for e in made if e.line == activation.function.line), point)
        found = self.definitions(storage, point, outer)
        if home.parent or variable.is_constant:
            return found
        others = [f for f in home.unit.functions if f is not activation.function]
        return [d for function in others for d in self._anywhere_in(function, storage)] + found

    def _anywhere_in(self, function: Function, storage: Storage) -> list[Definition]:
        return self._within(storage, Point.end_of(function), Activation(function), MAX_CALL_DEPTH)[0]


def _may_precede(block: Block, around: list[Block]) -> bool:
    """Whether control can pass from an earlier `block` to the point that `around` encloses."""
    for each in block.outwards():
        if each in around:
            break
        is_other_arm = each.condition and any(other.condition is each.condition for other in around)
        if is_other_arm and not any(other.is_loop for other in each.outwards()):
            return False
        if each.leaves_by == "return" and len(around) > 1:
            return False
    return True


def _overlap(
    whole: Definition, targets: list[Storage], names: list[Storage]
) -> tuple[list[Definition], bool]:
    """The part of a write that concerns the storage with these names, and whether it replaces all of it."""
    for target in targets:
        for name in names:
            if target.variable is not name.variable or not agree(target.path, name.path):
                continue
            is_element = any(map(is_subscript, target.path))
            kind = "element" if is_element and whole.kind == "assignment" else whole.kind
            if len(target.path) <= len(name.path):
                rest = name.path[len(target.path) :]
                replaces = whole.replaces and (not is_element or whole.kind == "allocation")
                return [replace(whole, kind=kind, path=whole.path + rest, replaces=replaces)], replaces
            # A member is part of its struct, but what a pointer points to is no part of the pointer.
            beyond = target.path[len(name.path) :]
            if not any(map(is_subscript, beyond)) or (
                wants_elements(beyond) and wants_elements(name.path[-1:])
            ):
                return [replace(whole, kind=kind, replaces=False)], False
    return [], False
