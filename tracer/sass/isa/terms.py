"""The small language that instructions are lifted to.

Execution, slicing, solving and static analysis all read this form, so that each opcode's meaning is
written once, in `semantics`. A term's `op` is a leaf listed at `Term`, or a key of `primitives`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from tracer.sass.results import AccessKind

# Every kind of register has a range of slots in one file.
UNIFORM = 256
IN_FLIGHT = 504  # no register: the words that a copy between spaces carries
PREDICATE = 512
UNIFORM_PREDICATE = 520
SLOTS = 528
STACK_POINTER = 1
BLOCK_BARRIER = "block"

MemorySpace = Literal["global", "shared", "local", "constant", "generic"]


@dataclass(frozen=True, eq=False)
class Term:
    """A value of 1, 32 or 64 bits.

    Leaves, with their `detail`: "register" (slot), "constant" (value), "special" (name), "bank" (a Cell
    of constant memory) and "unknown" (reason). Values that no primitive computes: "load" and "atomic"
    (a Cell, after the address), "result" (the callee and the word, after its arguments) and "lost" (the
    reason, after the value that the register had before).
    """

    op: str
    bits: int
    args: tuple[Term, ...] = ()
    detail: Any = None

    def walk(self) -> Iterator[Term]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    @cached_property
    def slots(self) -> tuple[int, ...]:
        """The registers that it reads."""
        return tuple(dict.fromkeys(term.detail for term in self.walk() if term.op == "register"))

    @cached_property
    def ops(self) -> frozenset[str]:
        return frozenset(term.op for term in self.walk())

    @cached_property
    def size(self) -> int:
        return 1 + sum(arg.size for arg in self.args)

    def equals(self, value: int) -> bool:
        return self.op == "constant" and self.detail == value


Site = tuple[int, Term]  # instructions with the same text share their terms, so it takes the PC too


@dataclass(frozen=True)
class Cell:
    """Up to one word of memory, `offset` bytes after an address or the start of a constant bank."""

    offset: int
    size: int = 4
    signed: bool = False
    bank: int = 0


@dataclass(frozen=True, eq=False)
class Transfer:
    """One access to memory. A copy between spaces is two."""

    kind: AccessKind
    space: MemorySpace
    address: Term
    size: int
    loaded: tuple[tuple[int, Term], ...] = ()  # slot, and its "load" or "atomic" term
    stored: tuple[Term, ...] = ()  # word by word
    enabled: Term | None = None  # a predicate besides the instruction's guard
    lanes: int = 32  # the addresses of any later lanes are ignored


@dataclass(frozen=True)
class Control:
    # Lanes "meet" and go on together; those that "gather" go on apart from lanes that gave another mask.
    kind: Literal[
        "jump", "table", "call", "return", "exit", "trap", "open", "leave", "join", "meet", "gather"
    ]
    targets: tuple[int, ...] = ()
    # The address of an indirect call, a table's entry less the next PC, or the lanes that meet.
    operand: Term | None = None
    barrier: str = ""  # the convergence barrier that is opened, left or joined, or BLOCK_BARRIER


@dataclass(frozen=True, eq=False)
class Instruction:
    guard: Term | None = None
    assignments: tuple[tuple[int, Term], ...] = ()  # all are computed before any is written
    transfers: tuple[Transfer, ...] = ()
    control: Control | None = None
    modelled: bool = True

    @cached_property
    def results(self) -> tuple[tuple[int, Term], ...]:
        return self.assignments + tuple(pair for transfer in self.transfers for pair in transfer.loaded)


def to_signed(value: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return value - (1 << bits) if bits > 1 and value >> (bits - 1) else value


def constant(value: int, bits: int = 32) -> Term:
    return Term("constant", bits, detail=value & ((1 << bits) - 1))


def register(slot: int) -> Term:
    return Term("register", 1 if slot >= PREDICATE else 32, detail=slot)


def unknown(reason: str, bits: int = 32) -> Term:
    return Term("unknown", bits, detail=reason)


ZERO = constant(0)
TRUE = constant(1, 1)
FALSE = constant(0, 1)


def apply(op: str, *args: Term, bits: int | None = None, detail: Any = None) -> Term:
    return Term(op, bits or args[0].bits, args, detail)


def add(*terms: Term) -> Term:
    kept = [term for term in terms if not term.equals(0)] or [terms[0]]
    return kept[0] if len(kept) == 1 else apply("add", *kept)


def carrying_sum(carry: Term) -> Term:
    """The 32-bit sum that a carry comes out of. Code that wants only the high word discards it."""
    total = carry.args[0]
    addends = total.args if total.op == "add" else (total,)
    words = [addend.args[0] for addend in addends if addend.op == "zext"]
    fixed = sum(addend.detail for addend in addends if addend.op == "constant")
    # The adder subtracts by adding the complement and one.
    signed = [negate(word.args[0]) if word.op == "not" else word for word in words]
    return add(*signed, constant(fixed - sum(word.op == "not" for word in words)))


def negate(term: Term) -> Term:
    return constant(-term.detail, term.bits) if term.op == "constant" else apply("neg", term)


def invert(term: Term) -> Term:
    if term.op == "constant":
        return constant(~term.detail, term.bits)
    return term.args[0] if term.op == "not" else apply("not", term)


def multiply(a: Term, b: Term) -> Term:
    for factor, other in ((a, b), (b, a)):
        if factor.equals(0):
            return factor
        if factor.equals(1):
            return other
    return apply("mul", a, b)


def logic(op: str, a: Term, b: Term) -> Term:
    """`op` is "and", "or" or "xor"."""
    for fixed, other in ((a, b), (b, a)):
        if fixed.equals(0):
            return fixed if op == "and" else other
        if fixed.equals((1 << a.bits) - 1):
            return {"and": other, "or": fixed, "xor": invert(other)}[op]
    return apply(op, a, b)


def shift(op: str, value: Term, count: Term) -> Term:
    return value if count.equals(0) or value.equals(0) else apply(op, value, count)


def compare(relation: str, a: Term, b: Term, *, signed: bool = False) -> Term:
    return apply("compare", a, b, bits=1, detail=(relation, signed))


def select(condition: Term, chosen: Term, otherwise: Term) -> Term:
    if condition.op == "constant":
        return chosen if condition.detail else otherwise
    return apply("select", condition, chosen, otherwise, bits=chosen.bits)


def extend(term: Term, *, signed: bool = False) -> Term:
    if term.op == "constant":
        return constant(to_signed(term.detail, term.bits) if signed else term.detail, 64)
    return apply("sext" if signed else "zext", term, bits=64)


def extract(term: Term, position: int, width: int, *, signed: bool = False) -> Term:
    return term if width == 32 else apply("extract", term, detail=(position, width, signed))


def as_word(predicate: Term) -> Term:
    return constant(predicate.detail) if predicate.op == "constant" else apply("zext", predicate, bits=32)


def halves(lower: Term, upper: Term) -> Term:
    """A word from the low 16 bits of each."""
    return apply("permute", lower, constant(0x5410), upper)


def pair(low_word: Term, high_word: Term) -> Term:
    if low_word.op == high_word.op == "constant":
        return constant(low_word.detail | high_word.detail << 32, 64)
    return apply("pair", low_word, high_word, bits=64)


def low(term: Term) -> Term:
    if term.op == "constant":
        return constant(term.detail)
    return term.args[0] if term.op == "pair" else apply("low", term, bits=32)


def high(term: Term) -> Term:
    if term.op == "constant":
        return constant(term.detail >> 32)
    return term.args[1] if term.op == "pair" else apply("high", term, bits=32)
