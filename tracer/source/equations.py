"""Turns the host's expressions into quantities, so that a value seen in one place tells of the others.

Two reads share a quantity only if they must have had the same value. Whatever is in doubt becomes an unknown.
"""

import re
from collections.abc import Hashable

from tracer.session.comparisons import COMPARISONS
from tracer.source import layouts, library
from tracer.source.activations import Activation
from tracer.source.constants import LIMITS
from tracer.source.flow import narrowed_to_its_part
from tracer.source.model import Expr, Variable
from tracer.source.moments import Enclosure, Moment, enclosures, may_leave_before
from tracer.source.operands import record_made, selected
from tracer.source.program import Program
from tracer.source.quantities import (
    INT,
    OPERATORS,
    SIZE,
    UNBOUNDED,
    Integer,
    Quantity,
    common_type,
    integer_type,
)
from tracer.source.reaching import MAX_CALL_DEPTH, Definition, Identity, Point, Reaching
from tracer.source.storage import ELEMENT, MAX_PATH, Path, Storage, is_subscript, peel, storage_of
from tracer.source.templates import template_argument
from tracer.source.type_names import bare_name, scalar_size

LENGTH = "size()"
"""The selector for a container's length."""
AXES = ("x", "y", "z")
MAX_QUANTITIES = 4_000
_MAX_DEPTH = 60
_MAX_ARMS = 4
_RESULT_TYPES = {"atoi": INT, "stoi": INT, "atol": Integer(64), "atoll": Integer(64), "stol": Integer(64)}
_RESULT_TYPES |= dict.fromkeys(("strtoul", "strtoull", "stoul", "stoull"), SIZE)


class _Changes(Reaching):
    """Also counts the calls that change a container's length, and those that are not looked into."""

    def _written_by_call(
        self, call: Expr, names: list[Storage], activation: Activation, depth: int
    ) -> tuple[list[Definition], bool]:
        unknown = Definition(call, None, "assignment", None, (), activation, replaces=False)
        operands = list(filter(None, (call.receiver, *call.parts)))
        callees = self.program.callees(call)
        if callees and (len(callees) > 1 or depth >= MAX_CALL_DEPTH):
            is_passed = any(self._concerns(operand, names) for operand in operands)
            by_reference = (p for f in callees for p in f.parameters if p.type.endswith(("&", "*")))
            may_write = call.receiver or any(not p.type.startswith("const") for p in by_reference)
            return [unknown] if is_passed and may_write else [], False
        if not callees and names[0].path[-1:] == (LENGTH,) and library.may_resize(call):
            if call.receiver and storage_of(self.program, call.receiver, (LENGTH,)) in names:
                return [unknown], False
            is_passed = any(storage_of(self.program, part, (LENGTH,)) in names for part in call.parts)
            return [unknown] if is_passed and call.name in ("swap", "back_inserter") else [], False
        return super()._written_by_call(call, names, activation, depth)


class Equations:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.mentioned: set[str] = set()  # variables and members
        self._reaching = _Changes(program)
        self._made: dict[Hashable, Quantity] = {}
        self._known: dict[Hashable, Quantity] = {}
        self._definitions: dict[Hashable, list[Definition]] = {}
        self._depth = 0

    @property
    def quantities(self) -> list[Quantity]:
        """Inputs come before their uses."""
        return list(self._made.values())

    def stored(self, whole: Definition, moment: Moment, type: Integer | None = None) -> Quantity:
        """What a definition gives its variable. `type` is that of a call's parameter."""
        definition = narrowed_to_its_part(self.program, whole)
        site, value, path, activation = (
            definition.site,
            definition.value,
            definition.path,
            definition.activation,
        )
        key = definition.identity, whole.path, moment
        if key in self._known:
            return self._known[key]
        self.mentioned.update(whole.path[-1:] or [site.name, whole.name or ""])
        if value is None:
            return self._unknown(site, whole.path, activation, moment, self._type_at(site, whole.path))
        found = self.of(value, path, activation, moment)
        if not definition.replaces:
            update = next((write for write in site.function.writes if write.target is site), None)
            before = None if whole.path else self._evaluated(site, (), activation, moment)
            if update and update.operator in OPERATORS and before:
                found = self._arithmetic(update.operator, before, found, site)
            else:
                found = self._unknown(site, whole.path, activation, moment, self._type_at(site, whole.path))
        if not path:
            spelling = self._declared(whole, moment)
            if _is_no_integer(spelling) and not type:
                found = self._unknown(site, whole.path, activation, moment, None)
            is_deduced = bare_name(spelling) == "auto" or site.function.unit.language == "python"
            type = type or (found.type if is_deduced else integer_type(spelling))
            found = self._make("=", type, found, step=definition.identity)
        self._known[key] = found
        return found

    def of(self, expr: Expr, path: Path, activation: Activation, moment: Moment) -> Quantity:
        """`path` within the value of an expression, as it last ran before the moment."""
        key = expr, path, activation.calls_outwards, moment
        if key not in self._known:
            self._depth += 1
            is_spent = self._depth > _MAX_DEPTH or len(self._made) > MAX_QUANTITIES or len(path) > MAX_PATH
            found = (
                None if is_spent or _is_an_update(expr) else self._evaluated(expr, path, activation, moment)
            )
            self._depth -= 1
            self._known[key] = found or self._unknown(
                expr, path, activation, moment, self._type_at(expr, path)
            )
        return self._known[key]

    def during(self, storage: Storage, site: Expr, activation: Activation, moment: Moment) -> Quantity | None:
        """What a variable holds while a call or a store is under way, unless that may have changed it."""
        after = Point(site.statement.block, site.order + 1)
        if self._reaching_at(storage, Point.at(site), activation) != self._reaching_at(
            storage, after, activation
        ):
            return None
        return self._read(storage, site, activation, moment)

    def tests(self, definition: Definition, moment: Moment) -> list[tuple[Quantity, bool]]:
        """The branches around a definition, and the way that each must go for it to run."""
        around = enclosures(definition.site.statement, definition.activation)
        found = (
            self._test(each, definition.activation, moment) for each in around if each not in moment.around
        )
        return list(filter(None, found))

    def convert(self, quantity: Quantity, type: Integer | None) -> Quantity:
        return quantity if quantity.type == type else self._make("=", type, quantity)

    def _evaluated(self, whole: Expr, path: Path, activation: Activation, moment: Moment) -> Quantity | None:
        if not path and whole.kind not in ("name", "member", "index"):
            return self._scalar(whole, activation, moment)
        expr, path = peel(whole, path)
        is_followed = whole.kind != "slice" and not _indexes(whole)
        if not is_followed or expr.name in expr.function.unit.ambiguous_names:
            return None
        if item := selected(self.program, expr, path):
            return self.of(*item, activation, moment)
        if expr.kind == "name":
            return self._named(expr, path, activation, moment)
        if expr.kind in ("call", "list") and self.program.callee(expr):
            return self._result(expr, path, activation, moment)
        if path == (LENGTH,):
            return self._length(expr, activation, moment)
        if path and (field := self.program.field(record_made(self.program, expr, path), path[0])):
            defaults = self._reaching.field_default(field, path)
            return self.stored(defaults[0], moment) if defaults else None
        if expr.name == "dim3" and expr.kind in ("call", "list") and len(path) == 1 and path[0] in AXES:
            return self._number(1, INT)
        return self.of(expr, path, activation, moment) if expr is not whole else None

    def _scalar(self, expr: Expr, activation: Activation, moment: Moment) -> Quantity | None:
        is_python, name = expr.function.unit.language == "python", expr.name
        if expr.kind == "number":
            return self._number(int(name), UNBOUNDED if is_python else _literal_type(expr))
        if expr.kind == "sizeof":
            size = layouts.size_of(self.program, self._resolved(name, activation, moment), expr.function.unit)
            return self._number(size, SIZE) if size else None
        if expr.kind == "call" and self.program.callee(expr):
            is_ambiguous = name in expr.function.unit.ambiguous_names
            return None if is_ambiguous else self._result(expr, (), activation, moment)
        if expr.kind == "call" and name in (("len",) if is_python else ("size", "length")):
            container = next(iter(expr.parts), None) if is_python else None if expr.parts else expr.receiver
            return self.of(container, (LENGTH,), activation, moment) if container else None
        is_arithmetic = expr.kind == "call" and name in ("min", "max", "cdiv")
        is_conversion = expr.kind == "cast" or (is_python and expr.kind == "call" and integer_type(name))
        if not (is_arithmetic or is_conversion or expr.kind in ("operation", "choice")):
            return None
        zero = self._number(0, UNBOUNDED if is_python else INT)
        match [self.of(part, (), activation, moment) for part in expr.parts]:
            case [only] if is_python and name == "int":  # it may round, so it is not undone
                return self._make("//", UNBOUNDED, only, self._number(1, UNBOUNDED))
            case [only] if is_conversion and (type := integer_type(self._resolved(name, activation, moment))):
                return self._make("=", type, only)
            case [only] if name in ("-", "!"):
                return self._arithmetic("-" if name == "-" else "==", zero, only, expr)
            case [test, first, second] if expr.kind == "choice":
                return self._choice(test, first, second)
            case [left, right] if name in ("&&", "||"):
                if not is_python:
                    left, right = (self._arithmetic("!=", side, zero, expr) for side in (left, right))
                return self._choice(left, right, left) if name == "&&" else self._choice(left, left, right)
            case [left, right] if name in OPERATORS:
                return self._arithmetic(name, left, right, expr)
        return None

    def _named(self, name: Expr, path: Path, activation: Activation, moment: Moment) -> Quantity | None:
        if name.name in LIMITS:
            limit = LIMITS[name.name]
            return self._number(limit, INT if limit < 1 << 31 else Integer(limit.bit_length(), False))
        spelled = (
            None if name.variable else template_argument(self.program, name.name, activation, moment.stack)
        )
        if spelled:
            return self._number(int(spelled), None) if spelled.isdecimal() and not path else None
        storage = storage_of(self.program, name, path)
        return self._read(storage, name, activation, moment) if storage else None

    def _read(self, storage: Storage, at: Expr, activation: Activation, moment: Moment) -> Quantity | None:
        variable = storage.variable
        self.mentioned.update(storage.path[-1:] or [variable.name])
        found = self._reaching_at(storage, Point.at(at), activation)
        if not found or self._outlives_the_call(variable, at):
            return None
        here = enclosures(at.statement, activation)
        theirs = [enclosures(each.site.statement, each.activation) for each in found]
        if any(each.is_opaque and each not in here for around in theirs for each in around):
            return None  # nothing says when that ran
        loops = {next((each for each in around if each.repeats), None) for around in theirs}
        is_straight = len(loops) == 1 and loops <= {None, *here} and len(found) <= _MAX_ARMS
        if is_straight and (merged := self._merged(found, theirs, here, moment)):
            return merged
        loop = next(
            (each for each in here if each.repeats and any(each in around for around in theirs)), None
        )
        type = self._type_at(at, storage.path) if storage.path else self._type_of(variable)
        key = storage.path[-1:], *((each.site, each.path, each.activation.calls_outwards) for each in found)
        return self._symbol(key, moment.turn(loop), type, storage.path)

    def _merged(
        self, found: list[Definition], theirs: list[list[Enclosure]], here: list[Enclosure], moment: Moment
    ) -> Quantity | None:
        """The nearest definition if its branch was taken, or else the next."""
        first = found[0]
        if first.is_partial or (not first.replaces and first.kind == "element"):
            return None
        if len(found) == 1:
            return self.stored(first, moment) if first.replaces else None
        apart = [each for each in theirs[0] if each not in here]
        tests = [self._test(each, first.activation, moment) for each in apart if each.block.parent]
        levels = [(first.site, first.activation), *((a.call, a.caller) for a in first.activation.outwards())]
        may_be_skipped = any(
            site and level and may_leave_before(site, each.block)
            for site, level in levels
            for each in apart
            if level and each.calls == level.calls_outwards
        )
        if (
            may_be_skipped
            or None in tests
            or any(each.block.leaves_by for each in apart if each.block.parent)
        ):
            return None
        if not tests:
            return None if first.replaces else self.stored(first, moment)
        merged, otherwise = self.stored(first, moment), self._merged(found[1:], theirs[1:], here, moment)
        for test, holds in filter(None, tests) if otherwise else ():
            arms = (merged, otherwise or merged)
            merged = self._choice(test, *(arms if holds else arms[::-1]))
        return merged if otherwise else None

    def _test(self, arm: Enclosure, within: Activation, moment: Moment) -> tuple[Quantity, bool] | None:
        if arm.block.condition is None or arm.repeats:
            return None
        level = next(level for level in within.outwards() if level.calls_outwards == arm.calls)
        return self.of(arm.block.condition, (), level, moment), not arm.block.is_else

    def _outlives_the_call(self, variable: Variable, at: Expr) -> bool:
        """Whether an earlier call of the reading function may have changed it."""
        if variable.is_constant or (variable.function is at.function and not variable.is_static):
            return False
        targets = (storage_of(self.program, write.target) for write in at.function.writes)
        return any(target and target.variable is variable for target in targets)

    def _result(self, call: Expr, path: Path, activation: Activation, moment: Moment) -> Quantity | None:
        function = self.program.callee(call)
        if function is None or any(level.function is function for level in activation.outwards()):
            return None
        callee = Activation(function, call, activation)
        if function.is_constructor and function.this:
            storage = Storage(function.this, path)
            found = self._reaching_at(storage, Point.end_of(function), callee) if path else []
            is_plain = len(found) == 1 and found[0].replaces
            return self.stored(found[0], moment) if is_plain else None
        returns = [Definition(value, None, "return", value, path, callee) for value in function.returns]
        return self.stored(returns[0], moment) if len(returns) == 1 else None

    def _length(self, made: Expr, activation: Activation, moment: Moment) -> Quantity | None:
        if made.name in library.CONTAINERS and made.kind == "call" and len(made.parts) in (1, 2):
            count = self.of(made.parts[0], (), activation, moment)
            return self.convert(count, SIZE) if count.type else None
        return None

    def _reaching_at(self, storage: Storage, point: Point, activation: Activation) -> list[Definition]:
        key = storage, point, activation.calls_outwards
        if key not in self._definitions:
            found = self._reaching.definitions(storage, point, activation)
            self._definitions[key] = [] if self._reaching.is_exhausted else found
        return self._definitions[key]

    def _declared(self, definition: Definition, moment: Moment) -> str:
        """The type that a definition converts its value to."""
        site = definition.site
        if definition.path:
            spelling = self._member_type(definition.path[-1], site)
        elif definition.kind == "return":
            spelling = site.function.result_type or "auto"
        elif definition.kind in ("argument", "condition") and definition.name is None:
            spelling = "auto"
        elif definition.type:
            spelling = definition.type
        else:
            spelling = site.variable.type if site.variable else self.program.type_of(site)
        return self._resolved(spelling, definition.activation, moment)

    def _resolved(self, type: str, activation: Activation, moment: Moment) -> str:
        is_plain = re.fullmatch(r"(const )?\w+&?", type)
        argument = is_plain and template_argument(self.program, bare_name(type), activation, moment.stack)
        return self.program.unaliased(argument or type, activation.function.unit)

    def _member_type(self, name: str, near: Expr) -> str:
        types = {field.type for _, field in self.program.fields_named(name, near.function.unit)}
        return types.pop() if len(types) == 1 else "unsigned" if name in AXES and not types else ""

    def _type_of(self, variable: Variable) -> Integer | None:
        unit = variable.function.unit
        if unit.language == "python":
            return UNBOUNDED
        return None if variable.extents else integer_type(self.program.unaliased(variable.type, unit))

    def _type_at(self, expr: Expr, path: Path) -> Integer | None:
        unit = expr.function.unit
        if unit.language == "python":
            return UNBOUNDED
        if path[-1:] == (LENGTH,) or (expr.kind == "sizeof" and not path):
            return SIZE
        if not path and expr.kind == "call" and expr.name in _RESULT_TYPES:
            return _RESULT_TYPES[expr.name]
        if path and is_subscript(path[-1]):
            return None
        spelling = self._member_type(path[-1], expr) if path else self.program.type_of(expr)
        return integer_type(self.program.unaliased(spelling, unit))

    def _arithmetic(self, name: str, left: Quantity, right: Quantity, at: Expr) -> Quantity:
        name = "mod" if name == "%" and at.function.unit.language == "python" else name
        is_shift = name in ("<<", ">>")
        type = common_type(left.type, left.type if is_shift else right.type)
        inputs = self.convert(left, type), right if is_shift else self.convert(right, type)
        return self._make(name, INT if name in COMPARISONS and type != UNBOUNDED else type, *inputs)

    def _choice(self, test: Quantity, first: Quantity, second: Quantity) -> Quantity:
        type = common_type(first.type, second.type)
        return self._make("?", type, test, self.convert(first, type), self.convert(second, type))

    def _unknown(
        self, expr: Expr, path: Path, activation: Activation, moment: Moment, type: Integer | None
    ) -> Quantity:
        loop = next((each for each in enclosures(expr.statement, activation) if each.repeats), None)
        return self._symbol((expr, path, activation.calls_outwards), moment.turn(loop), type, path)

    def _symbol(self, key: Hashable, turn: Hashable, type: Integer | None, path: Path) -> Quantity:
        symbol = Quantity("length" if path[-1:] == (LENGTH,) else "unknown", type, varies=turn is not None)
        return self._made.setdefault((key, turn), symbol)

    def _number(self, number: int, type: Integer | None) -> Quantity:
        return self._made.setdefault((number, type), Quantity("number", type, constant=number))

    def _make(
        self, operator: str, type: Integer | None, *inputs: Quantity, step: Identity | None = None
    ) -> Quantity:
        made = Quantity(operator, type, inputs, step=step, varies=any(each.varies for each in inputs))
        return self._made.setdefault((operator, type, inputs, step), made)


def _is_an_update(expr: Expr) -> bool:
    """Whether it may stand for the value of `++i` or of `n += 1`, which the reader does not keep apart."""
    updates = [w for w in expr.function.writes if w.statement is expr.statement and not w.replaces]
    if any(write.target is expr for write in updates):
        return True
    if not any(write.value is expr for write in updates):
        return False
    uses = [part for user in expr.statement.expressions for part in user.parts] + expr.function.returns
    return expr in uses or sum(write.value is expr for write in expr.function.writes) > 1


def _indexes(expr: Expr) -> bool:
    """Whether it picks an element that may be written under other names. `p->n` and `shape[0]` do not."""
    while expr.kind in ("member", "index", "cast") or (
        expr.receiver and expr.name in ("at", "front", "back")
    ):
        if expr.kind == "call":
            return True
        if expr.kind == "index" and (len(expr.parts) > 1 or expr.name == "unpack"):
            is_fixed = expr.function.unit.language == "python" and peel(expr, ())[1][-1] != ELEMENT
            if not is_fixed:
                return True
        expr = expr.parts[0]
    return False


def _is_no_integer(type: str) -> bool:
    return bool(scalar_size(type.rstrip("&"))) and not integer_type(type)


def _literal_type(literal: Expr) -> Integer:
    number, text = abs(int(literal.name)), literal.text.lower()
    suffix = text[len(text.rstrip("ulz")) :]
    may_be_unsigned = "u" in suffix or text.startswith("0")
    bits = 64 if suffix.strip("u") or number >= 1 << (32 if may_be_unsigned else 31) else 32
    return Integer(bits, "u" not in suffix and number < 1 << (bits - 1))
