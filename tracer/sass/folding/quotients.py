"""Quotients and remainders as atoms, and the rewriting of n - (n / d) * d to n % d."""

from dataclasses import dataclass

from tracer.sass.arithmetic import divide
from tracer.sass.emulate.slicing import Node
from tracer.sass.expression import Operation
from tracer.sass.folding.division import Division
from tracer.sass.folding.forms import Atom, Atoms, Form, linear, merge_pcs, number
from tracer.sass.isa.terms import to_signed


@dataclass(frozen=True)
class _Identity:
    """sign * quotient * divisor == dividend - remainder"""

    sign: int
    dividend: Form
    divisor: Form
    remainder: Form


class Quotients:
    def __init__(self, atoms: Atoms) -> None:
        self._atoms = atoms
        self._identities: dict[Atom, list[_Identity]] = {}
        self._products: dict[Atom, tuple[int, _Identity]] = {}
        self._divisors: dict[Atom, Form] = {}

    def fold(self, node: Node, division: Division, dividend: Form, divisor: Form) -> Form:
        """An estimate that is still to be corrected comes out as the quotient less the corrections."""
        (n, n_sign), (d, d_sign) = _without_abs(dividend), _without_abs(divisor)
        signed = True if n is not dividend or d is not divisor else division.signed
        shift = n.atom if n.atom and n.atom.operator == ">>" and not n.atom.signed else None
        if shift and not d.terms and not shift.operands[1].terms and n is dividend:  # an even divisor
            dividend = n = shift.operands[0]
            divisor = d = d * (1 << shift.operands[1].constant)
            signed = False
        results: tuple[int | None, ...] = (None, None)
        if n.value is not None and d.value:
            results = divide(*(to_signed(v, n.bits) if signed else v for v in (n.value, d.value)))
        quotient, remainder = (
            self._atoms.make(
                Operation,
                (),
                (n, d),
                bits=n.bits,
                value=value,
                signed=signed,
                pcs=(node.pc,),
                operator=operator,
            )
            for operator, value in zip("/%", results, strict=True)
        )
        self._divisors[quotient] = self._divisors[remainder] = d
        self._identities[quotient] = [
            _Identity(n_sign * d_sign, dividend, divisor, remainder.form * n_sign),
            _Identity(1, n, d, remainder.form),
        ]
        form = remainder.form if division.remainder else quotient.form * (n_sign * d_sign * division.scale)
        if node.value is None or form.value is None:
            return form
        return form + number(to_signed(node.value - form.value, 32), form.bits)

    def multiply(self, a: Form, b: Form, pc: int) -> Form:
        """Multiplies an estimated quotient out, so that its corrections can cancel."""
        for estimate, other in ((a, b), (b, a)):
            if len(estimate.terms) != 1 or not other.terms:
                continue
            [(quotient, coefficient)] = estimate.terms.items()
            for identity in self._identities.get(quotient, ()):
                if other.key in (identity.divisor.key, (identity.divisor * -1).key):
                    product = self._atoms.multiply(quotient.form, identity.divisor, (pc,))
                    [(atom, content)] = product.terms.items()
                    self._products[atom] = (content, identity)
                    sign = 1 if other.key == identity.divisor.key else -1
                    return product * (sign * coefficient) + other * estimate.constant
        return self._atoms.multiply(a, b, (pc,))

    def reduce(self, form: Form) -> Form:
        for atom, coefficient in form.terms.items():
            steps = [(i.divisor.constant, i) for i in self._identities.get(atom, ()) if not i.divisor.terms]
            for step, identity in [self._products[atom]] if atom in self._products else steps:
                if not step or coefficient % step or identity.dividend.bits != form.bits:
                    continue
                others = linear(
                    form.bits,
                    ((a, c) for a, c in form.terms.items() if a is not atom),
                    form.constant,
                    form.pcs,
                )
                reduced = others + (identity.dividend - identity.remainder) * (
                    coefficient // step * identity.sign
                )
                if reduced.terms.keys().isdisjoint(identity.dividend.terms):
                    pcs = tuple(pc for pc in reduced.pcs if pc not in identity.dividend.pcs)
                    return linear(form.bits, reduced.terms.items(), reduced.constant, merge_pcs(pcs))
        return form

    def is_correction(self, condition: Form, chosen: Form) -> bool:
        """Whether a selection is a step of the idiom: it tests a remainder, or the divisor for zero."""
        divisors = [self._divisors[atom].key for atom in chosen.terms if atom in self._divisors]
        tested = condition.atom.operands if condition.atom and divisors else ()
        if any(form.key in divisors for form in tested) and any(
            not form.terms and not form.constant for form in tested
        ):
            return True
        has_remainder = any(atom.operator == "%" for form in tested for atom in form.terms)
        return has_remainder and any(_without_abs(form)[0].key in divisors for form in tested)


def _without_abs(form: Form) -> tuple[Form, int]:
    """Signed division works on magnitudes. Returns the signed operand, and the sign that it had."""
    if form.atom is None or form.atom.operator != "abs":
        return form, 1
    inner = form.atom.operands[0]
    return inner, -1 if to_signed(inner.value or 0, inner.bits) < 0 else 1
