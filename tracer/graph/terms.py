"""Taking expressions apart: the base pointer, the largest term, the loads and the sums that wrapped."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from tracer.sass.expression import Builtin, Constant, Expression, Load, Operation, Sum
from tracer.session.floats import float_of

_Kind = TypeVar("_Kind", bound=Expression)
# Through these, a value that is too large makes a result that is too large.
_CARRIERS = {"*", "/", "<<", ">>", "|", "min", "max", "abs", "select", "shuffle", "int"}
_LOWEST_POINTER = 1 << 32
ADDRESS_BANK = 4  # the constant bank that holds the addresses of __device__ variables


@dataclass(frozen=True)
class Split:
    """address = base + constant + the terms."""

    base: Expression | None
    terms: tuple[tuple[int, Expression], ...]
    constant: int


def signed(value: int, bits: int = 64) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def walk(root: Expression, into_loads: bool = True) -> Iterator[Expression]:
    """Each node once, nearest first."""
    found, seen = [root], {root}
    for node in found:
        yield node
        if into_loads or not isinstance(node, Load):
            fresh = [operand for operand in dict.fromkeys(node.operands) if operand not in seen]
            seen.update(fresh)
            found += fresh


def nodes_of(root: Expression, kind: type[_Kind]) -> list[_Kind]:
    """Those that make up the value itself, and not the address of something loaded."""
    return [node for node in walk(root, into_loads=False) if isinstance(node, kind)]


@lru_cache(maxsize=256)
def counter_of(atomic: Operation) -> Load:
    """An atomic's read. The value is left open, as other threads have changed it since the launch began."""
    return Load(
        space="global",
        address=atomic.inputs[0],
        value=None,
        bits=atomic.bits,
        certainty="unknown",
        pcs=atomic.pcs,
    )


def read_by(node: Expression) -> Load | None:
    """The read of memory that gave a node its value."""
    if isinstance(node, Operation) and node.operator == "atomic" and node.inputs:
        return counter_of(node)
    return node if isinstance(node, Load) and node.bank != ADDRESS_BANK else None


def as_float(node: Expression) -> float:
    return float_of(node.value or 0, node.bits)


def wrapped(node: Expression) -> bool:
    return isinstance(node, Sum) and None not in (node.exact, node.value) and node.exact != node.value


def split(address: Expression) -> Split:
    """The base is a 64-bit term of coefficient 1; of several, the one that looks like an address."""
    terms, constant = _flatten(address, address.bits)
    candidates = [term for coefficient, term in terms if coefficient == 1 and _may_be_base(term)]
    base = max(candidates, key=_likeness_to_pointer, default=None)
    return Split(base, tuple((c, term) for c, term in terms if term is not base), constant)


def linear_terms(root: Expression) -> list[tuple[int, Expression]]:
    """Every sum multiplied out, whatever its width."""
    return _flatten(root, 0)[0]


def factors(root: Expression, scale: int = 1) -> Iterator[tuple[int, Expression]]:
    """How far `root` moves when each term, or each factor of a product, grows by one."""
    for coefficient, term in linear_terms(root):
        yield scale * coefficient, term
        if isinstance(term, Operation) and term.operator == "*" and not term.is_float:
            for index, factor in enumerate(term.inputs):
                others = math.prod(other.value or 0 for at, other in enumerate(term.inputs) if at != index)
                yield from factors(factor, scale * coefficient * others)


def heaviest_path(terms: tuple[tuple[int, Expression], ...]) -> list[Expression]:
    """From the term that moves the address furthest down to the leaf that makes it so large."""
    path: list[Expression] = []
    while known := [(abs(c * term.value), term) for c, term in terms if term.value is not None]:
        node = max(known, key=lambda weighed: weighed[0])[1]
        path.append(node)
        terms = tuple((c, term) for c, term in carried(node) if not isinstance(term, Constant))
    return path


def moved_from(stored: Expression) -> Load | None:
    """The load that a stored value is a plain copy of."""
    path = heaviest_path(((1, stored),))
    return next((node for node in path if isinstance(node, Load) and node.value == stored.value), None)


def carried(node: Expression) -> tuple[tuple[int, Expression], ...]:
    """The inputs whose size carries into the node's value."""
    if isinstance(node, Sum):
        return node.terms
    if not isinstance(node, Operation) or node.operator not in _CARRIERS:
        return ()
    inputs = {"select": node.inputs[1:], "/": node.inputs[:1], ">>": node.inputs[:1]}.get(
        node.operator, node.inputs
    )
    if node.operator in ("min", "max"):
        inputs = tuple(operand for operand in inputs if operand.value == node.value) or inputs
    return tuple((1, operand) for operand in inputs)


def carriers(terms: tuple[tuple[int, Expression], ...]) -> list[Expression]:
    """Every node whose size carries into the address."""
    found = list(dict.fromkeys(term for _, term in terms))
    for node in found:
        found += [term for _, term in carried(node) if term not in found]
    return found


def _flatten(root: Expression, least_bits: int) -> tuple[list[tuple[int, Expression]], int]:
    coefficients: dict[Expression, int] = {}
    constant, pending = 0, [(1, root)]
    for scale, node in pending:
        if isinstance(node, Sum) and node.bits >= least_bits and (node is root or not wrapped(node)):
            constant += scale * node.constant
            pending += [(scale * coefficient, term) for coefficient, term in node.terms]
        else:
            coefficients[node] = coefficients.get(node, 0) + scale
    return [(coefficient, term) for term, coefficient in coefficients.items() if coefficient], constant


def _may_be_base(term: Expression) -> bool:
    if isinstance(term, Builtin):
        return term.name in ("stack", "shared")
    return term.bits == 64 and not (
        isinstance(term, Operation) and term.operator in ("*", "/", "%", "<<", ">>")
    )


def _likeness_to_pointer(term: Expression) -> tuple[bool, ...]:
    """An offset of many gigabytes looks like an address too, but it is computed."""
    value = term.value
    is_plausible = value is not None and _LOWEST_POINTER <= value < 1 << 57
    return (
        isinstance(term, Builtin),
        is_plausible,
        is_plausible and not isinstance(term, Operation),
        not value,
    )
