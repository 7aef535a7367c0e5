"""Lines whose text departs from how such code is usually written. The run decides which lines are read."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Literal

from tracer.diagnosis.checks import admitting_its_bound
from tracer.diagnosis.names import is_axis, likeness
from tracer.source import Sources, library
from tracer.source.model import Expr, Function, Variable
from tracer.source.type_names import bare_name, builtin_size

SlipKind = Literal[
    "crossed names",  # two arguments, each named like the other's parameter
    "unusual order",  # two operands that the rest of the program gives the other way round
    "mixed order",  # the same, where neither way is the commoner
    "uneven axes",  # one of x, y and z is not reduced or compared as the others are
    "inclusive test",
    "constant first",  # a constant minus, or divided by, a variable
    "own extent",  # an index scaled by the length of its own axis
    "odd thread number",
    "odd rounding",
    "plus one",
    "half a clamp",
    "foreign sizeof",  # of a type that nothing nearby holds
    "narrow sizeof",  # the same, and narrower than the faulting access's elements
    "bytes without sizeof",
    "sizeof alone",
    "unused input",
]
_CONFIGURATION = ("grid", "block", "shared_bytes")
_ORDERED = ("-", "/", "%", "//", "cdiv")
_LIMITING = ("%", "/", "<", "<=", ">", ">=")
_USUAL_THREAD_NUMBER = re.compile(r"blockDim\.([xyz])\*blockIdx\.\1\+threadIdx\.\1")


@dataclass(frozen=True)
class Slip:
    kind: SlipKind
    texts: tuple[str, ...]  # from the program


class Slips:
    def __init__(self, sources: Sources, element: int) -> None:
        """`element` is the width of what the faulting access reads or writes."""
        self._element = element
        self._sources, self._program = sources, sources.program

    def at(self, file: str, line: int) -> list[Slip]:
        expressions = self._sources.expressions_at(file, line)
        tests = (self._of_call, self._of_order, self._of_arithmetic, self._of_sizeof, _of_thread_number)
        found = [slip for expr in expressions for test in tests for slip in test(expr)]
        found += [*_of_bytes(expressions), *_of_axes(expressions), *_of_tests(expressions)]
        if expressions and (unused := _unused(expressions[0].function)):
            found.append(Slip("unused input", (unused,)))
        return list({slip.kind: slip for slip in found}.values())

    def _of_call(self, call: Expr) -> Iterator[Slip]:
        if call.kind not in ("call", "list"):
            return
        lists = [(call.positional, self._parameter_names(call))]
        if call.function.unit.language == "cpp" and call.configuration:
            lists.append((list(call.configuration), list(_CONFIGURATION)))
        for arguments, names in lists:
            for (one, first), (other, second) in combinations(zip(arguments, names, strict=False), 2):
                a, b = _name(one), _name(other)
                straight, crossed = (
                    likeness(a, first) + likeness(b, second),
                    likeness(a, second) + likeness(b, first),
                )
                if (
                    a
                    and b
                    and crossed > straight + 0.3
                    and likeness(a, first) < 1
                    and likeness(b, second) < 1
                ):
                    yield Slip("crossed names", (one.text, first, other.text, second))
        clamps = {e.name for e in call.statement.expressions if e.name in ("min", "max")}
        if call.name == "max" and clamps == {"max"} and any(part.text == "0" for part in call.parts):
            yield Slip("half a clamp", (call.text,))

    def _parameter_names(self, call: Expr) -> list[str]:
        program, unit = self._program, call.function.unit
        if call.name == "dim3":
            return ["x", "y", "z"]
        if callee := program.callee(call):
            return [parameter.name for parameter in callee.parameters]
        records = [program.record(call.name, unit)] if call.name else []
        if call.kind == "list" and not call.name and unit.language == "cpp":
            records = [record for f in self._functions for record in f.unit.records.values()]
        fitting = [[f.name for f in r.fields] for r in records if r and len(r.fields) == len(call.parts)]
        fitting += [
            [parameter.name for parameter in function.parameters]
            for function in self._functions
            if function.name == call.name != "" and len(function.parameters) == len(call.parts)
        ]
        given = [_name(part) for part in call.parts]
        return max(fitting, key=lambda names: sum(likeness(a, b) for a in given for b in names), default=[])

    def _of_order(self, expr: Expr) -> Iterator[Slip]:
        for pair in _pairs(expr):
            kind, first, second = pair
            against, alike = self._orders[kind, second, first], self._orders[pair]
            if against > alike:
                yield Slip("unusual order", (first, second))
            elif against == alike and self._orders[f"{expr.name}()", second, first]:
                yield Slip("mixed order", (first, second))

    def _of_arithmetic(self, expr: Expr) -> Iterator[Slip]:
        if expr.kind not in ("operation", "call") or len(expr.parts) != 2:
            return
        left, right = (part.uncast() for part in expr.parts)
        if expr.name in _ORDERED and self._is_constant(left) and left.kind != "operation":
            yield from [] if self._is_constant(right) else [Slip("constant first", (expr.text,))]
        if expr.name in ("/", "//") and _is_odd_rounding(left, right):
            yield Slip("odd rounding", (expr.text,))
        if expr.name == "+" and right.text == "1" and not self._is_constant(left) and not _ends_a_range(expr):
            yield Slip("plus one", (expr.text,))
        for product, added in ((left, right), (right, left)) if expr.name == "+" else ():
            if product.name == "*" and len(product.parts) == 2 and _is_own_extent(product, added):
                yield Slip("own extent", (product.text,))

    def _is_constant(self, expr: Expr) -> bool:
        if expr.kind == "operation":
            return all(map(self._is_constant, expr.parts))
        variable = self._program.variable(expr) if expr.kind == "name" else None
        is_fixed = (
            variable
            and variable.is_constant
            and (not variable.function.parent or "constexpr" in variable.type)
        )
        return expr.kind in ("number", "sizeof") or bool(is_fixed)

    def _of_sizeof(self, expr: Expr) -> Iterator[Slip]:
        if expr.kind != "sizeof" or not builtin_size(expr.name) or expr.name.startswith("*"):
            return
        function, name = expr.function, bare_name(expr.name)
        owner = self._program.owner(function)
        held = [
            *(v.type + "[" * bool(v.extents) for v in _variables(function)),
            *(f.type + "[" * bool(f.extents) for f in (owner.fields if owner else ())),
        ]
        held += [e.name for s in function.statements for e in s.expressions if e.kind == "cast"]
        held += [self._program.type_of(e) for e in expr.statement.expressions if e.kind in ("name", "member")]
        held += [
            field.type
            for e in expr.statement.expressions
            if e.kind == "member"
            for _, field in self._program.fields_named(e.name, function.unit)
        ]
        holder = re.compile(
            rf"\b{name}\s*\*\s*\*" if expr.name.endswith("*") else rf"\b{name}\s*(const\s*)?[*>,[]"
        )
        if not any(map(holder.search, held)):
            is_narrow = (builtin_size(expr.name) or 0) < self._element
            yield Slip("narrow sizeof" if is_narrow else "foreign sizeof", (expr.text,))

    @cached_property
    def _functions(self) -> list[Function]:
        return self._program.functions

    @cached_property
    def _orders(self) -> Counter[tuple[str, str, str]]:
        statements = (statement for function in self._functions for statement in function.statements)
        pairs = [(expr.name, pair) for s in statements for expr in s.expressions for pair in _pairs(expr)]
        return Counter(pair for _, pair in pairs) + Counter(
            (f"{name}()", *pair[1:]) for name, pair in pairs if name
        )


def _name(expr: Expr) -> str:
    """The name that an operand goes by: `rows` for `size_t(shape.rows) + 1`."""
    expr = expr.uncast()
    if expr.kind == "operation" and len(expr.parts) == 2:
        return _name(expr.parts[0]) if expr.name in ("+", "-") and expr.parts[1].kind == "number" else ""
    return expr.name if expr.kind in ("name", "member") or (expr.kind == "call" and not expr.parts) else ""


def _pairs(expr: Expr) -> Iterator[tuple[str, str, str]]:
    is_division = expr.kind == "operation" and expr.name in ("/", "//", "%")
    if is_division or (expr.kind in ("call", "list") and expr.name not in ("min", "max", "swap")):
        for operands in (expr.positional, expr.configuration or ()):
            names = pairwise(map(_name, operands))
            yield from (("/" if is_division else ",", a, b) for a, b in names if a and b and a != b)


def _ends_a_range(successor: Expr) -> bool:
    """`starts[i + 1]`, in a function that also reads `starts[i]`."""
    subscripts = [
        e
        for s in successor.function.statements
        for e in s.expressions
        if e.kind == "index" and len(e.parts) == 2
    ]
    arrays = {e.parts[0].text for e in subscripts if e.parts[1] is successor}
    return any(e.parts[0].text in arrays and e.parts[1].text == successor.parts[0].text for e in subscripts)


def _is_odd_rounding(dividend: Expr, divisor: Expr) -> bool:
    """`(n + d) / d`, and all else that adds the divisor without taking one away."""
    terms = _signed_terms(dividend, 1)
    adds_divisor = any(sign > 0 and term.text == divisor.text for sign, term in terms)
    constant = sum(
        sign * int(term.name) for sign, term in terms if term.kind == "number" and term.text != divisor.text
    )
    return adds_divisor and len(terms) > 1 and constant != -1


def _signed_terms(expr: Expr, sign: int) -> list[tuple[int, Expr]]:
    expr = expr.uncast()
    if expr.kind != "operation" or expr.name not in ("+", "-") or len(expr.parts) != 2:
        return [(sign, expr)]
    return _signed_terms(expr.parts[0], sign) + _signed_terms(
        expr.parts[1], sign if expr.name == "+" else -sign
    )


def _is_own_extent(product: Expr, added: Expr) -> bool:
    """In `y*width + x`, the extent belongs to the index that is added."""
    index, extent = map(_name, product.parts)
    inner = _name(added)
    is_builtin = "Idx" in product.text
    return (
        not is_builtin
        and index != extent
        and likeness(index, extent) > max(likeness(inner, extent), likeness(inner, index))
    )


def is_usual_thread_number(expr: Expr) -> bool:
    terms = (
        "*".join(sorted(part.uncast().text for part in term.parts)) if term.name == "*" else term.text
        for sign, term in _signed_terms(expr, 1)
        if sign > 0
    )
    return bool(_USUAL_THREAD_NUMBER.fullmatch("+".join(sorted(terms))))


def _of_thread_number(expr: Expr) -> Iterator[Slip]:
    """A sum of nothing but built-ins and numbers, with the block's size in it, that is not the usual one."""
    is_outermost = not any(expr in e.parts and e.name in ("+", "-") for e in expr.statement.expressions)
    if expr.name != "+" or not is_outermost or not ("threadIdx" in expr.text and "blockDim" in expr.text):
        return
    leaves = (e for e in expr.walk() if e.kind == "name")
    is_plain = all(leaf.name in ("threadIdx", "blockIdx", "blockDim") for leaf in leaves)
    is_flattened = len(set(re.findall(r"threadIdx\.(\w)", expr.text))) > 1
    if is_plain and not is_flattened and not is_usual_thread_number(expr):
        yield Slip("odd thread number", (expr.text,))


def _of_bytes(expressions: list[Expr]) -> Iterator[Slip]:
    """What is a count of bytes by its name, or by its place in a call."""
    if not expressions or expressions[0].function.unit.language != "cpp":
        return
    function = expressions[0].function
    counts = [w.value for w in function.writes if "byte" in w.target.name.lower()]
    counts += function.returns if "byte" in function.name.lower() else []
    for call in (expr for expr in expressions if expr.kind == "call"):
        transfer = library.transfer(call)
        counts += (
            [transfer.size]
            if transfer
            else [library.allocated_size(call)]
            if library.allocates_by_status(call)
            else []
        )
    for count in (count for count in counts if count in expressions and count):
        terms = count.walk()
        if count.kind == "sizeof" and re.fullmatch(r"[A-Z]\w?", count.name):
            yield Slip("sizeof alone", (count.text,))
        elif not any(t.kind == "sizeof" or re.search("(?i)byte|pitch|size_?of", t.name) for t in terms):
            yield from [Slip("bytes without sizeof", (count.text,))] if count.kind != "number" else []


def _of_axes(expressions: list[Expr]) -> Iterator[Slip]:
    treated: dict[str, set[str]] = {
        e.text: set() for e in expressions if e.kind == "name" and is_axis(e.name)
    }
    for operation in (e for e in expressions if e.kind == "operation" and e.name in _LIMITING and e.parts):
        if (operand := operation.parts[0].uncast().text) in treated:
            treated[operand].add(operation.name)
    bounds = {part.uncast().text for e in expressions if e.name in _LIMITING for part in e.parts[1:]}
    indices = {name: operators for name, operators in treated.items() if name not in bounds}
    if len({frozenset(operators) for operators in indices.values()}) > 1:
        yield Slip("uneven axes", (min(indices, key=lambda name: len(indices[name])),))


def _of_tests(expressions: list[Expr]) -> Iterator[Slip]:
    """`<=` where the thread goes on, or `>` where it leaves."""
    for block in expressions[0].function.blocks if expressions else ():
        is_here = block.condition in expressions and not block.is_else
        if (
            is_here
            and block.condition
            and (test := admitting_its_bound(block.condition, block.is_loop or not block.leaves_by))
        ):
            yield Slip("inclusive test", (test.text,))


def _variables(function: Function) -> list[Variable]:
    written = (write.target.variable for write in function.writes)
    return list(dict.fromkeys([*function.parameters, *filter(None, written)]))


def _unused(function: Function) -> str | None:
    """A parameter or a local that nothing reads."""
    if not function.parent:
        return None
    nested = [f for f in function.unit.functions if f is function or f.parent is function]
    targets = {write.target for write in function.writes if write.replaces}
    read = {e.variable for f in nested for s in f.statements for e in s.expressions if e not in targets}
    is_number = (v for v in _variables(function) if not v.type or builtin_size(v.type) or v.is_constant)
    return next(
        (v.name for v in is_number if v not in read and v.name.strip("_") and v.function is function), None
    )
