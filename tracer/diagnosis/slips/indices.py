"""Slips in the arithmetic of indices."""

import re
from collections.abc import Iterator

from tracer.diagnosis.slips.names import is_start_and_end, is_stride, likeness, name_of
from tracer.diagnosis.slips.slip import Slip
from tracer.source.model import Expr
from tracer.source.program import Program
from tracer.source.type_names import scalar_size

_DIVISIONS = ("/", "%", "//", "cdiv")
_USUAL_THREAD_NUMBER = re.compile(r"blockDim\.([xyz])\*blockIdx\.\1\+threadIdx\.\1")
_NUMBERS_THREADS = ("threadIdx", "blockIdx", "program_id", "arange")
_MAX_HOPS = 4


def slips(program: Program, expressions: list[Expr]) -> Iterator[Slip]:
    yield from _copies(expressions)
    for expr in (expr for expr in expressions if expr.kind in ("operation", "call") and len(expr.parts) == 2):
        left, right = (part.uncast() for part in expr.parts)
        if _has_fixed_first(program, expr.name, left, right):
            yield Slip("fixed first", (expr.text,))
        if expr.name == "-" and _is_backward(left, right):
            yield Slip("backward difference", (expr.text,))
        if expr.name in ("/", "//") and _is_odd_rounding(left, right):
            yield Slip("odd rounding", (expr.text,))
        if expr.name == "+":
            yield from _of_sum(program, expr, left, right)


def is_usual_thread_number(expr: Expr) -> bool:
    terms = (
        "*".join(sorted(part.uncast().text for part in term.parts)) if term.name == "*" else term.text
        for sign, term in _signed_terms(expr, 1)
        if sign > 0
    )
    return bool(_USUAL_THREAD_NUMBER.fullmatch("+".join(sorted(terms))))


def _of_sum(program: Program, total: Expr, left: Expr, right: Expr) -> Iterator[Slip]:
    if right.text == "1" and not _is_constant(program, left) and not _ends_a_range(total):
        yield Slip("plus one", (total.text,))
    if _is_odd_thread_number(total):
        yield Slip("odd thread number", (total.text,))
    for product, added in ((left, right), (right, left)):
        if product.name != "*" or len(product.parts) != 2:
            continue
        index, extent = map(name_of, product.parts)
        inner = name_of(added)
        # In `y*width + x`, the extent belongs to the index that is added.
        is_own = likeness(index, extent) > max(likeness(inner, extent), likeness(inner, index))
        if is_own and index != extent and not is_stride(extent) and "Idx" not in product.text:
            yield Slip("own extent", (product.text,))
        strides = [int(part.name) for part in product.parts if part.kind == "number"]
        if strides and added.kind == "number" and int(added.name) > strides[0]:
            yield Slip("offset past the stride", (total.text,))


def _copies(expressions: list[Expr]) -> Iterator[Slip]:
    function = expressions[0].function
    for write in function.writes:
        value, variable = write.value, write.target.variable
        if value not in expressions or not (value and value.kind == "name" and value.variable and variable):
            continue
        is_number = scalar_size(variable.type) and not variable.is_pointer
        is_alias = (
            len(variable.writes) == 1 and variable.type.split()[-1:] == value.variable.type.split()[-1:]
        )
        if write.kind != "loop" and is_alias and (is_number or function.is_kernel):
            yield Slip("mere copy", (value.text, variable.name))


def _has_fixed_first(program: Program, operator: str, left: Expr, right: Expr) -> bool:
    if operator in _DIVISIONS and _varies(right) and not _varies(left):
        return True
    is_fixed = _is_constant(program, left) and left.kind != "operation"
    is_variable = not _is_constant(program, right) or (left.text == "1" and right.kind != "number")
    return operator in ("-", *_DIVISIONS) and is_fixed and is_variable


def _is_constant(program: Program, expr: Expr) -> bool:
    if expr.kind == "operation":
        return all(_is_constant(program, part) for part in expr.parts)
    variable = program.variable(expr) if expr.kind == "name" else None
    is_fixed = (
        variable and variable.is_constant and (not variable.function.parent or "constexpr" in variable.type)
    )
    return expr.kind in ("number", "sizeof") or bool(is_fixed)


def _varies(expr: Expr, hops: int = _MAX_HOPS) -> bool:
    """From thread to thread, or from turn to turn, as far as its own function shows."""
    for term in expr.walk():
        writes = term.variable.writes if term.variable and hops else []
        if term.name in _NUMBERS_THREADS or any(write.kind == "loop" for write in writes):
            return True
        if writes and writes[0].value and _varies(writes[0].value, hops - 1):
            return True
    return False


def _is_backward(left: Expr, right: Expr) -> bool:
    if left.kind == right.kind == "index" and left.parts[0].text == right.parts[0].text:
        return right.parts[-1].text.replace(" ", "") == f"{left.parts[-1].text}+1".replace(" ", "")
    names = (
        (side.parts[0].text if side.name in ("x", "y", "z") and side.parts else name_of(side))
        for side in (left, right)
    )
    return is_start_and_end(*names)


def _is_odd_rounding(dividend: Expr, divisor: Expr) -> bool:
    """`(n + d) / d`, and all else that adds the divisor without taking one away."""
    terms = _signed_terms(dividend, 1)
    adds_divisor = any(sign > 0 and term.text == divisor.text for sign, term in terms)
    numbers = (
        sign * int(term.name) for sign, term in terms if term.kind == "number" and term.text != divisor.text
    )
    return adds_divisor and len(terms) > 1 and sum(numbers) != -1


def _is_odd_thread_number(total: Expr) -> bool:
    if any(total in expr.parts and expr.name in ("+", "-") for expr in total.statement.expressions):
        return False
    terms = [term for _, term in _signed_terms(total, 1)]
    axes = set(re.findall(r"threadIdx\.(\w)", total.text))
    if len(axes) != 1:
        return False
    has_unscaled_block = any(term.text == f"blockIdx.{axis}" for term in terms for axis in axes)
    is_plain = all(e.name in ("threadIdx", "blockIdx", "blockDim") for e in total.walk() if e.kind == "name")
    return has_unscaled_block or (is_plain and "blockDim" in total.text and not is_usual_thread_number(total))


def _ends_a_range(successor: Expr) -> bool:
    """`starts[i + 1]`, in a function that also reads `starts[i]`."""
    expressions = (expr for statement in successor.function.statements for expr in statement.expressions)
    subscripts = [expr.parts for expr in expressions if expr.kind == "index" and len(expr.parts) == 2]
    arrays = {array.text for array, index in subscripts if index is successor}
    return any(array.text in arrays and index.text == successor.parts[0].text for array, index in subscripts)


def _signed_terms(expr: Expr, sign: int) -> list[tuple[int, Expr]]:
    expr = expr.uncast()
    if expr.kind != "operation" or expr.name not in ("+", "-") or len(expr.parts) != 2:
        return [(sign, expr)]
    left, right = expr.parts
    return _signed_terms(left, sign) + _signed_terms(right, sign if expr.name == "+" else -sign)
