"""Reaching definitions: the writes whose value a piece of storage may hold at some point."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tracer.source import library, notebooks
from tracer.source.activations import Activation, with_callers
from tracer.source.model import Block, Expr, Function, StepKind, Unit, Variable, Write
from tracer.source.program import Program, this_of
from tracer.source.storage import (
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
MAX_CLIMB = 16
MAX_NAMESAKES = 6
MAX_EVENTS = 100_000
"""Writes and calls that one question may look at."""


class Point(NamedTuple):
    block: Block
    order: int

    @classmethod
    def at(cls, expr: Expr) -> "Point":
        return cls(expr.statement.block, expr.order)

    @property
    def is_exit(self) -> bool:
        return self.order == sys.maxsize

    @classmethod
    def end_of(cls, function: Function) -> "Point":
        return cls(function.body, sys.maxsize)


class Identity(NamedTuple):
    """Of a definition, as these calls lead to it."""

    site: Expr
    value: Expr | None
    calls: tuple[Expr | None, ...]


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
    is_partial: bool = False  # it sets only a member of what was asked about
    type: str = ""  # of a parameter or a field

    @property
    def identity(self) -> Identity:
        return Identity(self.site, self.value, self.activation.calls_outwards)


class Reaching:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._events_left = MAX_EVENTS
        self._climbed = 0

    @property
    def is_exhausted(self) -> bool:
        """Whether answers may now be incomplete."""
        return self._events_left < 0

    def definitions(self, storage: Storage, point: Point, activation: Activation) -> list[Definition]:
        """Nearest first. The search goes on into callers and enclosing functions."""
        found, is_settled = self._within(storage, point, activation, 0)
        if not is_settled and self._climbed < MAX_CLIMB:
            self._climbed += 1
            found += self._before_entry(storage, activation)
            self._climbed -= 1
        return found

    def at_exit(self, storage: Storage, activation: Activation) -> list[Definition]:
        return self.definitions(storage, Point.end_of(activation.function), activation)

    def _within(
        self, storage: Storage, point: Point, activation: Activation, depth: int
    ) -> tuple[list[Definition], bool]:
        """The definitions in one function and its callees, and whether one of them always runs."""
        function, around = activation.function, point.block.outwards()
        names = aliases(self.program, storage)
        events = self._touching(function, names)
        self._events_left -= len(events) + 1
        if self.is_exhausted:
            return [], True
        # A write after an early return is not on every way out.
        early_returns = [b.end for b in function.blocks if b.leaves_by == "return" and point.is_exit]
        certain_before = min(early_returns, default=sys.maxsize)

        found: list[Definition] = []
        overwritten: set[Block] = set()  # the blocks that no earlier value gets through
        for event in events:
            block = event.statement.block
            if event.order < point.order and _may_precede(block, point, overwritten):
                written, replaces = self._written(event, names, activation, depth)
                found += written
                if replaces and event.order < certain_before:
                    _overwrite(block, overwritten)
                if not overwritten.isdisjoint(around):
                    break
        settled_in = next((block for block in around if block in overwritten), None)
        # What comes later in a loop reaches the next turn, unless each turn starts afresh.
        loops = [b for b in around if b.is_loop and not (settled_in and b in settled_in.outwards())]
        for event in reversed(events) if loops else []:
            if point.order <= event.order < loops[-1].end:
                found += self._written(event, names, activation, depth)[0]
        return found, settled_in is not None

    def _touching(self, function: Function, names: list[Storage]) -> list[Write | Expr]:
        """The writes and calls that mention any of the variables, latest first."""
        if function not in self.program.uses:
            self.program.uses[function] = _uses(self.program, function)
        uses = self.program.uses[function]
        events = {
            event for variable in (None, *(n.variable for n in names)) for event in uses.get(variable, ())
        }
        return sorted(events, key=lambda event: event.order, reverse=True)

    def _written(
        self, event: Write | Expr, names: list[Storage], activation: Activation, depth: int
    ) -> tuple[list[Definition], bool]:
        if isinstance(event, Write):
            target = storage_of(self.program, event.target)
            is_binding = event.target.kind == "name" and event.kind != "assignment"
            targets = [target] if target and is_binding else aliases(self.program, target)
            name, value = event.target.text, event.value
            whole = Definition(event.target, name, event.kind, value, (), activation, event.replaces)
            return _overlap(whole, targets, names)
        if event.configuration is not None:
            return [], False
        found, is_settled = self._written_by_call(event, names, activation, depth)
        for closure in _closures(event) if depth < MAX_CALL_DEPTH else []:
            inner = Activation(closure, event if closure.name == event.name else None, activation)
            found += self._within(names[0], Point.end_of(closure), inner, depth + 1)[0]
        return found, is_settled

    def _written_by_call(
        self, call: Expr, names: list[Storage], activation: Activation, depth: int
    ) -> tuple[list[Definition], bool]:
        may_be_own_method = not call.receiver and any(n.variable is activation.function.this for n in names)
        operands = filter(None, (call.receiver, *call.parts))
        if not may_be_own_method and not any(self._concerns(operand, names) for operand in operands):
            return [], False
        if callee := self.program.callee(call):
            return self._written_by(Activation(callee, call, activation), names, depth)
        for effect in library.effects(call):
            path = (ELEMENT,) if effect.is_elementwise else ()
            target = storage_of(self.program, effect.target, () if effect.is_whole else (ELEMENT,))
            name = effect.target.uncast().text.lstrip("&")
            whole = Definition(call, name, effect.kind, effect.value, path, activation, effect.replaces)
            if (overlap := _overlap(whole, aliases(self.program, target), names))[0]:
                return overlap
            if call.name in ("resize", "assign") and storage_of(self.program, effect.target) in names:
                return [replace(whole, kind="assignment", value=call.parts[0], path=())], False
        return [], False

    def _concerns(self, operand: Expr, names: list[Storage]) -> bool:
        passed = aliases(self.program, storage_of(self.program, operand, (ELEMENT,)))
        return any(each.variable is name.variable for each in passed for name in names)

    def _written_by(
        self, callee: Activation, names: list[Storage], depth: int
    ) -> tuple[list[Definition], bool]:
        """What a call of the user's own function writes through its parameters or `this`."""
        for inner in self._seen_from(callee, names) if depth < MAX_CALL_DEPTH else ():
            parameter = inner.variable
            if not parameter.is_reference and any(write.replaces for write in parameter.writes):
                continue  # it no longer names what the caller passed
            # Most calls write none of what they are passed, whoever makes them.
            if (question := (type(self), inner, depth)) in self.program.unwritten:
                continue
            found, is_settled = self._within(inner, Point.end_of(callee.function), callee, depth + 1)
            if found:
                return found, is_settled
            if not self.is_exhausted:
                self.program.unwritten.add(question)
        return [], False

    def _seen_from(self, callee: Activation, names: list[Storage]) -> Iterator[Storage]:
        """The callee's names for the caller's storage."""
        function = callee.function
        if function.this and callee.caller and self._shares_this(callee):
            this = callee.caller.function.this
            yield from (Storage(function.this, name.path) for name in names if name.variable is this)
        for parameter in filter(None, (function.this, *function.parameters)):
            if (argument := callee.argument(parameter)) is None:
                continue
            is_object = parameter is function.this or function.unit.language == "python"
            through = () if is_object or parameter.is_reference else (ELEMENT,)
            for passed in aliases(self.program, storage_of(self.program, argument, through)):
                length = len(passed.path)
                for variable, path in names:
                    if variable is passed.variable and len(path) >= length and agree(path, passed.path):
                        yield Storage(parameter, (*through, *path[length:]))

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
        if notebooks.is_cell(variable.function) and notebooks.is_cell(function):
            return self._in_earlier_cells(storage, function.unit)
        if variable.function is not function:
            return self._outside(storage, activation)
        if variable is function.this:
            return self._of_object(storage, activation)
        if variable not in function.parameters:
            return []
        found = []
        for called in with_callers(self.program, activation):
            if called.caller and (passed := called.argument(variable)):
                found.append(
                    Definition(
                        passed,
                        variable.name,
                        "argument",
                        passed,
                        storage.path,
                        called.caller,
                        type=variable.type,
                    )
                )
            elif called.caller and (unpacked := called.unpacked(variable)):
                items, path = unpacked[0], (unpacked[1], *storage.path)
                found.append(Definition(items, variable.name, "argument", items, path, called.caller))
            elif called.call and (default := variable.default):
                found.append(
                    Definition(
                        default,
                        variable.name,
                        "initialiser",
                        default,
                        storage.path,
                        called,
                        type=variable.type,
                    )
                )
        return found

    def _of_object(self, storage: Storage, activation: Activation) -> list[Definition]:
        """A member as it was when the method was entered."""
        function, path = activation.function, storage.path
        if function.is_constructor:
            field = self.program.field(self.program.owner(function), path[0]) if path else None
            return self.field_default(field, path)
        objects = [
            (outer, Point.at(called.call), called.caller)
            for called in with_callers(self.program, activation)
            if called.call and called.caller and (outer := self._object_of(called, path))
        ]
        if objects:
            return [definition for each in objects for definition in self.definitions(*each)]
        owners = {record.name for record in self.program.lineage(self.program.owner(function))}
        methods = [f for f in function.unit.functions if f.owner in owners and f is not function]
        return [d for f in methods if f.this and path for d in self._anywhere_in(f, Storage(f.this, path))]

    def _object_of(self, method: Activation, path: Path) -> Storage | None:
        """The caller's name for the object that a method runs on."""
        if (call := method.call) is None:
            return None
        if call.name != method.function.name:  # the object itself is called
            path = (call.name, *path) if call.receiver else path
        if call.receiver:
            return storage_of(self.program, call.receiver, path)
        variable = self.program.variable(call) or this_of(call.function)
        return Storage(variable, path) if variable else None

    def of_member_anywhere(self, path: Path, near: Unit) -> list[Definition]:
        """Whatever sets a member of that name in any object, for when the object itself cannot be traced."""
        names = [selector for selector in path if not is_subscript(selector)]
        if not names:
            return []
        name, found = names[-1], []
        rest = path[len(path) - path[::-1].index(name) :]
        records = {record.name: record for record, _ in self.program.fields_named(name, near)}
        units = {u: None for word in (name, *records) for u in self.program.units_naming(word, near)}
        for function in (function for unit in units for function in unit.functions):
            where = Activation(function)
            for write in function.writes:
                storage = storage_of(self.program, write.target) if name in write.target.text else None
                if storage and name in storage.path:
                    inner = storage.path[storage.path.index(name) + 1 :]
                    if len(inner) <= len(rest) and agree(inner, rest):
                        within = rest[len(inner) :]
                        found.append(Definition(write.target, name, write.kind, write.value, within, where))
            made = (call for call in function.calls if call.name in records and not self.program.callee(call))
            found += [Definition(call, name, "initialiser", call, (name, *rest), where) for call in made]
        return found[:MAX_NAMESAKES]

    def field_default(self, field: Variable | None, path: Path) -> list[Definition]:
        if field is None or field.default is None:
            return []
        where = Activation(field.function)
        return [
            Definition(
                field.default, field.name, "initialiser", field.default, path[1:], where, type=field.type
            )
        ]

    def _outside(self, storage: Storage, activation: Activation) -> list[Definition]:
        """A global, or a variable that a lambda captures."""
        variable, home = storage.variable, storage.variable.function
        units = self.program.cells if notebooks.is_cell(home) else [home.unit]
        if notebooks.is_cell(home):  # its value is that of the cell which is running
            running = (level.function for level in activation.outwards())
            home = next(filter(notebooks.is_cell, running), units[-1].top)
        point, outer = Point.end_of(home), Activation(home)
        for inner in activation.outwards():
            if inner.caller and inner.caller.function is home:
                outer = inner.caller
                if inner.call:
                    point = Point.at(inner.call)
                break
        made_by = activation.function.made_by
        if point.is_exit and made_by and made_by.function is home:
            point = Point.at(made_by)
        found = self.definitions(storage, point, outer)
        if home.parent or variable.is_constant:
            return found
        others = [f for unit in units for f in unit.functions if f is not activation.function]
        return [d for function in others for d in self._anywhere_in(function, storage)] + found

    def _in_earlier_cells(self, storage: Storage, cell: Unit) -> list[Definition]:
        found: list[Definition] = []
        for earlier in cell.earlier_cells or ():
            written, is_settled = self._within(storage, Point.end_of(earlier.top), Activation(earlier.top), 0)
            found += written
            if is_settled:
                break
        return found

    def _anywhere_in(self, function: Function, storage: Storage) -> list[Definition]:
        return self._within(storage, Point.end_of(function), Activation(function), MAX_CALL_DEPTH)[0]


def _closures(call: Expr) -> list[Function]:
    """The lambdas that a call runs or is given. They may write what they capture."""
    called = call.variable.only_value if call.variable else None
    return [operand.body for operand in (called, *call.parts) if operand and operand.body]


def _uses(program: Program, function: Function) -> dict[Variable | None, list[Write | Expr]]:
    """A function's writes and calls by the variables that they may change; under None if that is any."""
    uses: dict[Variable | None, list[Write | Expr]] = {}
    events: list[Write | Expr] = [*function.writes, *function.calls]
    for event in events:
        variables: set[Variable | None] = set()
        if isinstance(event, Write):
            storages = [storage_of(program, event.target)]
        else:
            operands = filter(None, (event.receiver, *event.parts))
            storages = [storage_of(program, operand, (ELEMENT,)) for operand in operands]
            variables |= {None} if _closures(event) else set()
            variables |= {function.this} if function.this and not event.receiver else set()
        variables |= {alias.variable for storage in storages for alias in aliases(program, storage)}
        for variable in variables:
            uses.setdefault(variable, []).append(event)
    return uses


def _may_precede(block: Block, point: Point, overwritten: set[Block]) -> bool:
    """Whether a value written earlier, in `block`, can get to the point."""
    around = point.block.outwards()
    for each in block.outwards():
        if each in around:
            break
        if each in overwritten or (each.leaves_by == "return" and not point.is_exit):
            return False
        if each.other_arm in around and not any(outer.is_loop for outer in each.outwards()):
            return False
    return True


def _overwrite(block: Block, overwritten: set[Block]) -> None:
    """Where both arms of a branch overwrite, so does the block around them."""
    overwritten.add(block)
    if block.other_arm in overwritten and block.parent:
        _overwrite(block.parent, overwritten)


def _adds_an_item(definition: Definition) -> bool:
    """What Python appends, or stores under a name, is a part of the whole and decides its length too."""
    site = definition.site
    is_named = site.kind == "index" and site.parts[-1].kind == "literal"
    return site.function.unit.language == "python" and (is_named or library.may_resize(site))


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
            is_within = wants_elements(beyond) and wants_elements(name.path[-1:])
            if not any(map(is_subscript, beyond)) or is_within or _adds_an_item(whole):
                return [replace(whole, kind=kind, replaces=False, is_partial=True)], False
    return [], False
