"""Turns forms into the expressions that people read: signs, common factors, overflow and certainty."""

from collections import Counter, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Any

from tracer.sass.arithmetic import calculate
from tracer.sass.emulate.slicing import Node
from tracer.sass.expression import (
    Argument,
    Builtin,
    CallResult,
    Certainty,
    Constant,
    Expression,
    Load,
    Opaque,
    Operation,
    Sum,
    Turn,
)
from tracer.sass.folding.forms import NOT_FOLLOWED, Atom, Form, linear, merge_pcs
from tracer.sass.isa.terms import to_signed
from tracer.session.code import Variable

_MAX_ATOMS = 110
_MAX_TERMS = 24
_SIGN_SENSITIVE = ("/", "%", ">>", "min", "max")
_NARROWING = {"int8_t": 8, "int16_t": 16}
_SURE = ("observed", "confirmed")


@dataclass(frozen=True)
class Support:
    """What the stopped warp says about the nodes of a run."""

    observed: frozenset[Node] = frozenset()
    confirmed: frozenset[Node] = frozenset()
    stopped: bool = False  # the launch's inputs were read from a stopped warp
    in_step: bool = False  # the run reached the stop on the right turn of every loop
    counted: bool = True  # and no turn was made on a guess
    steady: Callable[[int], bool] = lambda address: False  # nothing can have changed the memory there


class Writer:
    def __init__(
        self,
        support: Support,
        variables: list[Variable],
        tidy: Callable[[Form], Form],
        condition_of: Callable[[Atom], Form | None],
    ) -> None:
        self._support = support
        self._variables = variables
        self._tidy = tidy
        self._condition_of = condition_of
        self._written: dict[Hashable, Expression] = {}
        self._shown: set[Atom] = set()
        self._in_condition = False

    def write(self, form: Form, signed: bool = True, limit: int = _MAX_ATOMS) -> Expression:
        """The atoms nearest to the root are written out, and the rest cut off."""
        queue, seen = deque([form]), set[Atom]()
        while queue and len(seen) + len(queue) < limit:
            fresh = [
                atom for atom in list(self._tidy(queue.popleft()).terms)[:_MAX_TERMS] if atom not in seen
            ]
            seen.update(fresh)
            queue.extend(operand for atom in fresh for operand in atom.operands)
        self._shown |= seen
        return self._form(form, signed)

    def _form(self, form: Form, signed: bool, watch: bool = False) -> Expression:
        """With `watch`, a sum that overflowed says so."""
        form = self._tidy(form)
        value = _read(form.value, form.bits, signed)
        exact, signed_terms = _exact(form, value, signed)
        exact = exact if watch else value
        if not form.terms:
            return Constant(value=value, bits=form.bits, certainty=self._given, pcs=form.pcs)
        if (
            form.atom
            and exact == value
            and _reading(form.atom, signed) in (value, None)
            and form.computed == form.value
        ):
            return self._atom(form.atom, signed, form.nodes)
        key = (form.key, value, exact, self._in_condition and any(atom.turns for atom in form.terms))
        if key not in self._written:
            terms, constant = self._terms(form, signed_terms)
            self._written[key] = Sum(
                value=value,
                bits=form.bits,
                certainty=self._certainty(value, form.nodes, [term for _, term in terms]),
                pcs=form.pcs or next(iter(form.terms)).pcs,
                terms=tuple(terms),
                constant=constant,
                exact=exact,
            )
        return self._written[key]

    def _terms(self, form: Form, signed: bool) -> tuple[list[tuple[int, Expression]], int]:
        """The base pointer first, and a factor that the other terms share pulled out."""
        ranked = sorted(form.terms.items(), key=lambda term: _place_in_sum(*term))
        terms, constant = self._fixed_base(form)
        if _pointer_rank(*ranked[0]) and not terms:
            terms.append((1, self._atom(ranked.pop(0)[0], signed)))
        ranked, excess = ranked[:_MAX_TERMS], ranked[_MAX_TERMS:]
        common = gcd(*(coefficient for _, coefficient in ranked))
        groups: dict[int, list[tuple[Atom, int]]] = {}
        for atom, coefficient in ranked:
            groups.setdefault(common if common > 1 else abs(coefficient), []).append((atom, coefficient))
        for factor, group in groups.items():
            if factor > 1 and len(group) > 1:
                terms.append((factor, self._form(linear(form.bits, group, 0, form.pcs) // factor, True)))
            else:
                terms += [_flattened(coefficient, self._atom(atom, signed)) for atom, coefficient in group]
        merged: Counter[Expression] = Counter()
        for coefficient, term in terms:
            merged[term] += coefficient
        terms = [(coefficient, term) for term, coefficient in merged.items() if coefficient]
        if excess:
            value = _read(linear(form.bits, excess).value, form.bits, True)
            certainty = self._certainty(value, (), None)
            terms.append(
                (1, Opaque(value=value, bits=form.bits, certainty=certainty, reason="further terms"))
            )
        return terms, constant

    def _fixed_base(self, form: Form) -> tuple[list[tuple[int, Expression]], int]:
        """An address that is written in the code, as it is for a __device__ variable in some builds."""
        if (
            form.bits < 64
            or form.constant < 1 << 32
            or any(_pointer_rank(*term) > 1 for term in form.terms.items())
        ):
            return [], form.constant
        starts = (v.address for v in self._variables if v.address <= form.constant <= v.address + v.size)
        start = max(starts, default=form.constant)
        return [
            (1, Constant(value=start, bits=64, certainty=self._given, pcs=form.pcs[-1:]))
        ], form.constant - start

    def _atom(self, atom: Atom, signed: bool, nodes: tuple[Node, ...] = ()) -> Expression:
        if atom.kind is Sum:
            return self._form(atom.operands[0], bool(atom.signed), watch=atom.may_overflow)
        value = _reading(atom, signed)
        key = (atom, value, self._in_condition and atom.turns)
        if key not in self._written:
            self._written[key] = self._build(atom, value, signed, atom.nodes or nodes)
        return self._written[key]

    def _build(self, atom: Atom, value: int | None, signed: bool, nodes: tuple[Node, ...]) -> Expression:
        common: dict[str, Any] = {"value": value, "bits": atom.bits, "pcs": atom.pcs}
        if atom.operands and atom not in self._shown:
            reason = "the result of a longer computation"
            return Opaque(certainty=self._certainty(value, nodes, None), reason=reason, **common)
        signed = signed if atom.signed is None else atom.signed
        signed = signed and atom.kind is not CallResult
        inputs = [self._form(form, signed, _may_show_overflow(atom, form)) for form in atom.operands]
        if atom.operator in _NARROWING:
            return _narrowed(inputs[0], value, _NARROWING[atom.operator], atom.pcs)
        if _contradicts(atom, value, inputs):
            return Opaque(certainty=self._certainty(value, nodes, None), reason=NOT_FOLLOWED, **common)
        if atom.kind in (Argument, Builtin):
            solved = (self._support.stopped and not nodes) or all(
                n.definition.unknown >> n.lane & 1 == 0 for n in nodes
            )
            certainty = self._given if value is not None and solved else self._certainty(value, nodes, None)
        elif atom.kind is Turn:
            certainty = "confirmed" if self._support.in_step and self._support.counted else "inferred"
            common["condition"] = self._condition(atom)
        elif atom.kind is Load and self._is_steady(atom, inputs[0].value):
            certainty = self._certainty(value, nodes, inputs)
        else:
            follows = atom.kind is Operation and atom.operator != "atomic" and not atom.fields.get("is_float")
            certainty = self._certainty(value, nodes, inputs if follows else None)
        if atom.kind is Load:
            common["address"] = inputs[0]
        elif atom.kind in (Operation, CallResult):
            common["inputs"] = tuple(inputs)
        return atom.kind(certainty=certainty, **common, **atom.fields)

    def _is_steady(self, load: Atom, address: int | None) -> bool:
        """Whether what the stopped GPU holds at the address is what was loaded."""
        as_read = all(not node.definition.unknown >> node.lane & 1 for node in load.nodes)
        space = load.fields["space"]
        return space == "constant" or (space == "global" and as_read and self._support.steady(address or 0))

    def _condition(self, turn: Atom) -> Expression | None:
        """Its own mention of the turn has no condition, which keeps the graph free of cycles."""
        test = None if self._in_condition else self._condition_of(turn)
        if test is None:
            return None
        self._in_condition = True
        condition = self.write(test, limit=_MAX_ATOMS // 4)
        self._in_condition = False
        return condition

    @property
    def _given(self) -> Certainty:
        return "observed" if self._support.stopped else "inferred"

    def _certainty(
        self, value: int | None, nodes: tuple[Node, ...], inputs: list[Expression] | None
    ) -> Certainty:
        """`inputs` are given when the value follows from them alone."""
        support = self._support
        if value is None:
            return "unknown"
        if nodes and inputs is None and support.observed.issuperset(nodes):
            return "observed"
        if nodes and support.confirmed.issuperset(nodes):
            return "confirmed"
        if support.in_step and inputs is not None and all(part.certainty in _SURE for part in inputs):
            return "confirmed"
        return "inferred"


def _read(value: int | None, bits: int, signed: bool) -> int | None:
    return to_signed(value, bits) if value is not None and signed else value


def _reading(atom: Atom, signed: bool) -> int | None:
    if atom.kind is Sum:
        return _read(atom.value, 64, True)
    return _read(atom.value, max(atom.bits, 32), signed and not atom.fields.get("is_float"))


def _exact(form: Form, value: int | None, signed: bool) -> tuple[int | None, bool]:
    """The sum in unbounded integers, and whether its terms are signed. The code does not say which they
    are, so the sum has overflowed only if neither reading gives its value."""
    if value is None or form.computed is None or form.bits != 32:
        return value, signed or form.bits == 64
    for reading in (signed, not signed):
        if _unbounded(form, reading) == value:
            return value, reading
    return _unbounded(form, signed) if form.terms else value, signed


def _unbounded(form: Form, signed: bool, depth: int = 0) -> int:
    def term(atom: Atom) -> int:
        if atom.operator == "*" and atom.bits == 32 and not atom.fields.get("is_float") and depth < 8:
            return prod(_unbounded(factor, signed, depth + 1) for factor in atom.operands)
        return _reading(atom, signed) or 0

    if form.computed is None:
        return _read(form.value, form.bits, signed) or 0
    return form.constant + sum(coefficient * term(atom) for atom, coefficient in form.terms.items())


def _narrowed(whole: Expression, value: int | None, bits: int, pcs: tuple[int, ...]) -> Expression:
    """A conversion to a short or a char shows only when it changed the value: then as a sum that wrapped."""
    if value == whole.value or value is None or whole.value is None:
        return whole
    if isinstance(whole, Sum):
        return replace(whole, value=value, bits=bits, exact=whole.value, pcs=merge_pcs(pcs, whole.pcs))
    return Sum(
        value=value, bits=bits, certainty=whole.certainty, pcs=pcs, terms=((1, whole),), exact=whole.value
    )


def _contradicts(atom: Atom, value: int | None, inputs: list[Expression]) -> bool:
    """Whether a reader who works the operation out would get another value."""
    if value is None or atom.fields.get("float_inputs") or atom.fields.get("is_float"):
        return False
    result = calculate(atom.operator or "", [operand.value for operand in inputs])
    return result is not None and (result - value) % (1 << atom.bits) != 0


def _may_show_overflow(user: Atom, operand: Form) -> bool:
    """Unsigned and masked arithmetic wraps by design; a signed operand that turned negative does not."""
    return user.operator in _SIGN_SENSITIVE and bool(user.signed) and to_signed(operand.value or 0, 32) < 0


def _place_in_sum(atom: Atom, coefficient: int) -> tuple[object, ...]:
    """The same order from every build: the base, the strided parts, and the thread's own offset last."""
    while atom.kind is Sum and len(atom.operands[0].terms) == 1:
        [(atom, factor)] = atom.operands[0].terms.items()
        coefficient *= factor
    own = str(atom.fields.get("name")).startswith("threadIdx")
    return (
        -_pointer_rank(atom, coefficient),
        coefficient < 0,
        own,
        atom.operator != "*",
        -abs(coefficient),
        atom.rank,
    )


def _pointer_rank(atom: Atom, coefficient: int) -> int:
    if coefficient == 1 and atom.kind is Builtin and atom.fields["name"] in ("shared", "stack"):
        return 3
    if coefficient != 1 or atom.bits != 64 or atom.kind is Sum or atom.operator == "*":
        return 0
    return 2 if atom.kind is not Opaque and 1 << 32 <= (atom.value or 0) < 1 << 63 else 1


def _flattened(coefficient: int, term: Expression) -> tuple[int, Expression]:
    """4*(64*x) reads better as 256*x, unless the inner product overflowed."""
    if isinstance(term, Sum) and len(term.terms) == 1 and not term.constant and term.exact == term.value:
        factor, inner = term.terms[0]
        if inner.value is None or factor * inner.value == term.value:
            return coefficient * factor, inner
    return coefficient, term
