"""What the source says about a statement of device code, for the lines that the optimiser folded away."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tracer.source.activations import Activation
from tracer.source.constants import constant_value
from tracer.source.flow import Query, Step, trace
from tracer.source.model import Block, Expr, Statement, Variable
from tracer.source.program import Program
from tracer.source.reaching import Point, Reaching
from tracer.source.storage import ELEMENT, Storage, is_subscript, peel, storage_of

MAX_POINTERS = 100

_LOADS = ("load", "__ld")
_STORES = ("store", "atomic", "__st")


@dataclass(frozen=True)
class ArrayDeclaration:
    name: str
    file: str
    line: int
    element_type: str
    element_size: int | None
    extent_text: str  # "kRows * kColumns" for two dimensions; empty for an extern array
    extent: int | None  # the count of elements over all dimensions
    is_shared: bool
    is_extern: bool
    steps: list[Step]  # the constants in the extent


@dataclass(frozen=True)
class Guard:
    """A condition that decides whether a statement runs."""

    file: str
    line: int
    text: str
    names: tuple[str, ...]  # the variables and members that it mentions
    holds: bool  # whether it was true; false for an early return or an else
    is_loop: bool
    condition: Expr = field(compare=False)
    steps: list[Step] = field(compare=False)  # the lines that fed it


class Wanted(NamedTuple):
    """Which access is meant, on a line that makes several."""

    pointer: str = ""
    is_store: bool | None = None
    is_shared: bool | None = None


def pointing(program: Program, activation: Activation, wanted: Wanted) -> list[Step]:
    accesses = _meant(program, activation, wanted)
    return trace(program, [Query(pointer, (), activation) for pointer, *_ in accesses])


def feeding(program: Program, activation: Activation, wanted: Wanted) -> list[Step]:
    """A statement with no access, such as an assertion, is fed by all that it mentions."""
    accesses = _meant(program, activation, wanted)
    operands = [subscript for _, *subscripts in accesses for subscript in subscripts]
    if not accesses and wanted.is_store:  # through an accessor that left no frame
        statements = activation.statements()
        operands = [
            w.target
            for w in activation.function.writes
            if w.statement in statements and w.target.kind == "call"
        ]
    if not accesses and not operands:
        expressions = [expr for statement in activation.statements() for expr in statement.expressions]
        inner = {part for expr in expressions for part in (*expr.parts, expr.receiver)}
        inner |= {write.target for write in activation.function.writes if write.target.kind == "name"}
        operands = [expr for expr in expressions if expr not in inner]
    return trace(program, [Query(operand, (), activation) for operand in operands])


def stored_value(program: Program, activation: Activation) -> list[Step]:
    statements = activation.statements()
    writes = [write for write in activation.function.writes if write.statement in statements]
    stores = [write for write in writes if write.target.kind != "name"] or writes
    values = [write.value for write in stores if write.value]
    values += [
        call.positional[-1] for call in activation.calls() if _is_named(call, _STORES) and call.positional[1:]
    ]
    return trace(program, [Query(value, (), activation) for value in values])


def arrays_at(program: Program, activation: Activation) -> list[ArrayDeclaration]:
    return _arrays_behind(program, activation, [pointer for pointer, *_ in _accesses(activation)])


def _arrays_behind(program: Program, activation: Activation, pointers: list[Expr]) -> list[ArrayDeclaration]:
    reaching = Reaching(program)
    pending = deque((pointer, activation) for pointer in pointers)
    arrays: dict[Variable, Activation] = {}
    for _ in range(MAX_POINTERS):
        if not pending:
            break
        pointer, where = pending.popleft()
        expr, path = peel(pointer, (ELEMENT,))
        members = tuple(selector for selector in path if not is_subscript(selector))
        storage = storage_of(program, expr, members)
        if expr.kind == "choice":
            pending += [(arm, where) for arm in expr.parts[1:]]
        elif storage and (array := _array_in(program, storage)):
            arrays.setdefault(array, where)
        elif storage:
            found = reaching.definitions(storage, Point.at(expr), where)
            pending += [(d.value, d.activation) for d in found if d.value and d.replaces and not d.path]
    return list(
        {(a.name, a.line): a for a in (_describe(reaching, *each) for each in arrays.items())}.values()
    )


def _array_in(program: Program, storage: Storage) -> Variable | None:
    """The local or shared array that is the variable, or a member of it."""
    root = member = storage.variable
    function = root.function
    if not root.is_shared and (not function.parent or root in (function.this, *function.parameters)):
        return None
    for name in storage.path:
        inner = program.field(program.record(member.type, function.unit), name)
        if inner is None or member.is_pointer or member.is_reference:
            return None
        member = inner
    if not member.extents:
        return None
    return replace(member, name=".".join([root.name, *storage.path]), is_shared=root.is_shared)


def guards(program: Program, activation: Activation, frames: int) -> list[Guard]:
    """Innermost first, through the callers among the stack's first `frames` too."""
    found: list[Guard] = []
    for level in (level for level in activation.outwards() if (level.frame or 0) < frames):
        # Of `if (i < n) x[i] = 0;` it is the store that is meant.
        if statements := [statement for statement in level.statements() if statement.expressions]:
            for condition, holds, is_loop in _guards_of(max(statements, key=_prominence)):
                terms = sorted(condition.walk(), key=lambda term: term.order)
                names = tuple(dict.fromkeys(term.text for term in terms if term.kind in ("name", "member")))
                file, steps = condition.function.unit.file, trace(program, [Query(condition, (), level)])
                found.append(
                    Guard(file, condition.line, condition.text, names, holds, is_loop, condition, steps)
                )
    return list(dict.fromkeys(found))


def _prominence(statement: Statement) -> tuple[bool, int]:
    accesses_memory = any(expr.kind in ("index", "call") for expr in statement.expressions)
    return accesses_memory, len(statement.block.outwards())


def _guards_of(statement: Statement) -> Iterator[tuple[Expr, bool, bool]]:
    """Each condition, whether it held, and whether it is a loop's."""
    for expr in statement.expressions:
        if expr.kind == "choice" or expr.name in ("&&", "||"):
            guarded = [
                term for part in expr.parts[1:] for term in part.walk() if term.kind in ("index", "call")
            ]
            if guarded:
                holds = guarded[0] in expr.parts[1].walk() and expr.name != "||"
                yield expr.parts[0], holds, False
        elif _is_named(expr, _LOADS + _STORES) and (mask := expr.argument(None, "mask")):
            yield (mask.variable and mask.variable.only_value) or mask, True, False
    start = min((expr.order for expr in statement.expressions), default=0)
    for block in statement.block.outwards():
        exits = [b for b in statement.function.blocks if b.parent is block and _is_exit(b) and b.end < start]
        yield from ((b.condition, b.is_else, False) for b in reversed(exits) if b.condition)
        if block.condition and block.condition.statement is not statement:
            yield block.condition, not block.is_else, block.is_loop


def _is_exit(block: Block) -> bool:
    return bool(block.leaves_by) and not block.is_loop


def _is_named(call: Expr, prefixes: tuple[str, ...]) -> bool:
    family = call.receiver.name if call.receiver else ""  # as in Numba's cuda.atomic.add
    return call.kind == "call" and (call.name.startswith(prefixes) or family in prefixes)


def _accesses(activation: Activation) -> Iterator[tuple[Expr, ...]]:
    """The pointer and then the subscripts of each memory access on the line."""
    for statement in activation.statements():
        for expr in statement.expressions:
            if expr.kind == "index" and expr.name != "unpack":
                yield expr.parts
            elif _is_named(expr, _LOADS + _STORES) and expr.parts:
                yield expr.parts[: 2 if expr.receiver and expr.receiver.name == "atomic" else 1]


def _meant(program: Program, activation: Activation, wanted: Wanted) -> list[tuple[Expr, ...]]:
    """Each thing that is known narrows the line's accesses down, unless it would leave none."""
    writes = {write.target.parts[0]: write for write in activation.function.writes if write.target.parts}

    def is_named(pointer: Expr) -> bool:
        return pointer.text.partition("[")[0] == wanted.pointer

    def has_direction(pointer: Expr) -> bool:
        write = writes.get(pointer)
        return write is not None if wanted.is_store else write is None or not write.replaces

    def has_space(pointer: Expr) -> bool:
        return any(a.is_shared for a in _arrays_behind(program, activation, [pointer])) == wanted.is_shared

    accesses = list(_accesses(activation))
    for known, test in zip(wanted, (is_named, has_direction, has_space), strict=True):
        if known is not None and len(accesses) > 1:
            accesses = [access for access in accesses if test(access[0])] or accesses
    return accesses


def _describe(reaching: Reaching, array: Variable, activation: Activation) -> ArrayDeclaration:
    program, unit = reaching.program, array.function.unit
    if array.function is not activation.function:
        activation = Activation(array.function)
    extents = [extent for extent in array.extents if extent]
    counts = [constant_value(reaching, extent, activation) for extent in extents]
    known = [count for count in counts if count is not None]
    texts = [f"({e.text})" if len(extents) > 1 and e.kind == "operation" else e.text for e in extents]
    return ArrayDeclaration(
        name=array.name,
        file=unit.file,
        line=array.line,
        element_type=array.type,
        element_size=program.size_of(array.type, unit),
        extent_text=" * ".join(texts),
        extent=math.prod(known) if len(known) == len(array.extents) else None,
        is_shared=array.is_shared,
        is_extern=array.is_extern,
        steps=trace(program, [Query(extent, (), activation) for extent in extents]),
    )
