"""Linear forms: the algebra that slices are folded in, before they become expressions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import gcd
from typing import Any

from tracer.sass.emulate.slicing import Node
from tracer.sass.expression import Argument, Expression, Operation, Sum, Turn
from tracer.sass.isa.terms import to_signed

_MAX_PCS = 24
_FACTOR_ORDER = ("turn", "blockIdx", "threadIdx", "other", "gridDim", "blockDim", "argument")
NOT_FOLLOWED = "arithmetic that could not be put in source form"


@dataclass(eq=False)
class Atom:
    """A value that sums do not look into. An atom of kind Sum is a 32-bit form widened to 64 bits."""

    kind: type[Expression]
    bits: int
    value: int | None  # unsigned
    operands: tuple[Form, ...] = ()
    fields: dict[str, Any] = field(default_factory=dict)  # those of the expression that it becomes
    signed: bool | None = None  # how it reads its operands; None for the way that it is read itself
    nodes: tuple[Node, ...] = ()  # that hold its words
    pcs: tuple[int, ...] = ()
    may_overflow: bool = True
    unrolled: int = 1  # of a turn: how many turns of the source one turn of the machine code makes

    @property
    def operator(self) -> str | None:
        return self.fields.get("operator")

    @cached_property
    def form(self) -> Form:
        return Form(self.bits if self.bits in (1, 64) else 32, {self: 1})

    @cached_property
    def rank(self) -> tuple[int, str]:
        """Orders factors as people write them, whatever the compiler did: what varies, then its stride."""
        if self.kind in (Sum, Operation) and self.operands:
            return min(form.rank for form in self.operands)
        name = str(self.fields.get("name", ""))
        family = {Turn: "turn", Argument: "argument"}.get(self.kind, name.partition(".")[0])
        detail = f"{self.fields['offset']:05}" if self.kind is Argument else name
        return _FACTOR_ORDER.index(family if family in _FACTOR_ORDER else "other"), detail

    @cached_property
    def turns(self) -> bool:
        return self.kind is Turn or any(atom.turns for form in self.operands for atom in form.terms)


@dataclass(frozen=True, eq=False)
class Form:
    """constant + coefficient*atom + ..., modulo 2**bits."""

    bits: int
    terms: dict[Atom, int] = field(default_factory=dict)
    constant: int = 0
    pcs: tuple[int, ...] = ()
    nodes: tuple[Node, ...] = ()

    @cached_property
    def computed(self) -> int | None:
        total = self.constant
        for atom, coefficient in self.terms.items():
            if atom.value is None:
                return None
            total += coefficient * atom.value
        return total & (1 << self.bits) - 1

    @property
    def value(self) -> int | None:
        """It may be known, from a register, even where its terms are not."""
        return value_of(self.nodes) if self.computed is None else self.computed

    @cached_property
    def key(self) -> Hashable:
        return self.bits, frozenset(self.terms.items()), self.constant

    @property
    def atom(self) -> Atom | None:
        """The atom that is the whole of this form, if one is."""
        return next(iter(self.terms)) if list(self.terms.values()) == [1] and not self.constant else None

    @property
    def rank(self) -> tuple[int, str]:
        return min((atom.rank for atom in self.terms), default=(len(_FACTOR_ORDER), ""))

    @property
    def content(self) -> int:
        """The common factor, with the sign that leaves the first coefficient positive."""
        coefficients = [*self.terms.values(), self.constant]
        return gcd(*coefficients) * (-1 if max(coefficients) <= 0 else 1)

    def __add__(self, other: Form) -> Form:
        terms = dict(self.terms)
        for atom, coefficient in other.terms.items():
            terms[atom] = terms.get(atom, 0) + coefficient
        pcs = merge_pcs(*(form.pcs for form in (self, other) if form.terms))
        return linear(self.bits, terms.items(), self.constant + other.constant, pcs)

    def __sub__(self, other: Form) -> Form:
        return self + other * -1

    def __mul__(self, factor: int) -> Form:
        scaled = ((atom, coefficient * factor) for atom, coefficient in self.terms.items())
        return linear(self.bits, scaled, self.constant * factor, self.pcs)

    def __floordiv__(self, factor: int) -> Form:
        divided = ((atom, coefficient // factor) for atom, coefficient in self.terms.items())
        return linear(self.bits, divided, self.constant // factor, self.pcs)

    def made_by(self, *nodes: Node) -> Form:
        """The same sum, as the value of `nodes`: one for each of its words, or one for both."""
        whole = sum(node.bits for node in nodes) == self.bits
        pcs = self.pcs if self.atom else merge_pcs([nodes[0].pc], self.pcs)
        return replace(self, pcs=pcs, nodes=nodes if whole else ())


def linear(
    bits: int, terms: Iterable[tuple[Atom, int]], constant: int = 0, pcs: tuple[int, ...] = ()
) -> Form:
    wrapped = ((atom, to_signed(coefficient, bits)) for atom, coefficient in terms)
    return Form(bits, {atom: c for atom, c in wrapped if c}, to_signed(constant, bits), pcs)


def number(value: int, bits: int) -> Form:
    return linear(bits, (), value)


def merge_pcs(*groups: Iterable[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(pc for group in groups for pc in group if pc))[:_MAX_PCS]


def value_of(nodes: tuple[Node, ...]) -> int | None:
    """Of one node, or of a low and a high word."""
    words = [node.value for node in nodes if node.value is not None]
    return sum(word << 32 * n for n, word in enumerate(words)) if words and len(words) == len(nodes) else None


class Atoms:
    """Makes each distinct atom once, so that equal terms cancel and a value used twice is one node."""

    def __init__(self) -> None:
        self._made: dict[object, Atom] = {}

    def make(
        self,
        kind: type[Expression],
        nodes: tuple[Node, ...],
        operands: tuple[Form, ...] = (),
        *,
        bits: int | None = None,
        value: int | None = None,
        signed: bool | None = None,
        identity: Hashable = None,
        pcs: tuple[int, ...] | None = None,
        **fields: Any,
    ) -> Atom:
        """Width, value and instruction are those of `nodes` unless they are given."""
        bits = bits or sum(node.bits for node in nodes)
        value = value_of(nodes) if value is None else value & (1 << max(bits, 32)) - 1
        key = (
            kind,
            bits,
            value,
            signed,
            identity,
            tuple(fields.items()),
            tuple(form.key for form in operands),
        )
        if key not in self._made:
            pcs = merge_pcs(node.pc for node in nodes) if pcs is None else pcs
            self._made[key] = Atom(kind, bits, value, operands, fields, signed, nodes, pcs)
        return self._made[key]

    def widen(self, form: Form, signed: bool) -> Form:
        value = form.value
        value = to_signed(value, 32) if signed and value is not None else value
        if not form.terms and value is not None:
            return replace(number(value, 64), pcs=form.pcs)
        # The two extensions agree on most values, and then they should cancel.
        identity = signed and (value is None or value < 0)
        atom = self.make(Sum, (), (form,), bits=64, value=value, identity=identity, pcs=())
        atom.signed = atom.signed or signed
        return atom.form

    def without_overflow(self, form: Form) -> Form:
        """For a sum whose widened words may be parts of wider values, so that a wrap in one means nothing."""
        terms = (
            (replace(atom, may_overflow=False) if atom.kind is Sum else atom, c)
            for atom, c in form.terms.items()
        )
        return linear(form.bits, terms, form.constant, form.pcs)

    def multiply(self, a: Form, b: Form, pcs: tuple[int, ...]) -> Form:
        if not a.terms or not b.terms:
            return a * b.constant if a.terms else b * a.constant
        scale = a.content * b.content
        a, b = sorted((f if f.content == 1 else f // f.content for f in (a, b)), key=lambda f: f.rank)
        value = None if a.value is None or b.value is None else a.value * b.value
        factors = frozenset((a.key, b.key))  # in either order
        if factors not in self._made:
            self._made[factors] = self.make(
                Operation, (), (a, b), bits=a.bits, value=value, pcs=pcs, operator="*"
            )
        return self._made[factors].form * scale
