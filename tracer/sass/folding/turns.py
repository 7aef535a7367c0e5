"""Counts what a loop has added in turns of the source's loop, however the compiler unrolled it."""

from dataclasses import replace

from tracer.sass.emulate.slicing import Node
from tracer.sass.expression import Sum, Turn
from tracer.sass.folding.forms import Atom, Atoms, Form, merge_pcs, number
from tracer.sass.folding.loops import Chain, Loops
from tracer.sass.isa.control_flow import Loop
from tracer.sass.isa.terms import to_signed


class Turns:
    def __init__(self, atoms: Atoms, loops: Loops) -> None:
        self._atoms = atoms
        self._loops = loops
        self.loop_of: dict[Atom, tuple[Loop, int]] = {}  # with the lane
        self._strides: dict[Atom, tuple[Atom, Form]] = {}  # for a multiple of a turn: it, and its factor

    def count(self, node: Node, chain: Chain, start: Form, total: Form, cycle: Form) -> Form:
        """`total` is all that the chain added to `start`; `cycle` is what a turn of machine code adds."""
        if not cycle.content:
            return start + total
        copies = self._loops.unrolling(chain.loop)
        copies = copies if cycle.content % copies == 0 else 1
        stride = cycle // copies
        turns = max(_times_in(total, stride) - (copies == 1 and self._loops.is_mid_turn(node)), 0)
        rest = start + total - stride * turns
        # A loop that finishes what an unrolled one began goes on counting its turns.
        for atom, coefficient in start.terms.items():
            earlier, factor = self._strides.get(atom, (None, start))
            if earlier and (factor * coefficient).key == stride.key and self._continues(earlier, chain):
                rest -= Form(rest.bits, {atom: coefficient})
                turns, copies = turns + (earlier.value or 0), max(copies, earlier.unrolled)
        return rest + self._times(self._turn(chain.loop, node.lane, turns, chain.pcs, copies), stride)

    def _continues(self, earlier: Atom, chain: Chain) -> bool:
        loop = self.loop_of.get(earlier, (None, 0))[0]
        return not (loop and chain.loop and loop != chain.loop and chain.loop.head in loop)

    def _turn(self, loop: Loop | None, lane: int, turns: int, pcs: tuple[int, ...], copies: int) -> Atom:
        turn = self._atoms.make(
            Turn, (), bits=32 if turns < 1 << 31 else 64, value=turns, identity=loop or pcs, pcs=pcs
        )
        turn.pcs, turn.unrolled = merge_pcs(turn.pcs, pcs), max(turn.unrolled, copies)
        if loop:
            self.loop_of[turn] = (loop, lane)
        return turn

    def _times(self, turn: Atom, stride: Form) -> Form:
        counter = (
            self._atoms.widen(turn.form, True) if stride.bits > turn.bits else Form(stride.bits, {turn: 1})
        )
        product = self._atoms.multiply(counter, stride, turn.pcs)
        for atom, coefficient in product.terms.items():
            self._strides[atom] = (turn, stride // coefficient)
        return product

    def _moved(self, form: Form, atom: Atom, by: int) -> Form:
        """`form` with the turn in `atom` counted `by` further."""
        turn, factor = self._strides[atom]
        loop, lane = self.loop_of.get(turn, (None, 0))
        later = self._turn(loop, lane, (turn.value or 0) + by, turn.pcs, turn.unrolled)
        coefficient = form.terms[atom]
        return form - Form(form.bits, {atom: coefficient}) + self._times(later, factor * coefficient)

    def advance(self, form: Form, change: int) -> Form | None:
        """`form` as it would be after enough further turns to add `change`."""
        if not change:
            return form
        for atom, coefficient in form.terms.items():
            factor = self._strides[atom][1].value if atom in self._strides else None
            stride = coefficient * to_signed(factor or 0, form.bits)
            if stride and change % stride == 0 and change // stride > 0:
                return self._moved(form, atom, change // stride)
        return None

    def absorb(self, form: Form) -> Form:
        """Counts the earlier copies of an unrolled body as turns, instead of as an offset."""
        for atom, coefficient in form.terms.items():
            if atom in self._strides and self._strides[atom][0].unrolled > 1:
                turn, factor = self._strides[atom]
                stride = factor * coefficient
                copies = _times_in(form, stride)
                if copies and -min(turn.unrolled, turn.value or 0) <= copies < 2 * turn.unrolled:
                    moved = self._moved(form, atom, copies) - stride * copies
                    if len(moved.terms) <= len(form.terms):
                        return replace(moved, pcs=form.pcs, nodes=form.nodes)
            elif atom.kind is Sum and form.constant and form.constant % coefficient == 0:
                inner = atom.operands[0]
                moved = self.absorb(inner + number(form.constant // coefficient, 32))
                if moved.terms.keys() != inner.terms.keys():
                    outer = form - Form(64, {atom: coefficient}, form.constant)
                    whole = outer + self._atoms.widen(moved, bool(atom.signed)) * coefficient
                    if whole.computed == form.computed:
                        return replace(whole, pcs=form.pcs, nodes=form.nodes)
        return form


def _times_in(total: Form, stride: Form) -> int:
    leading = next(iter(stride.terms), None)
    return (
        total.terms.get(leading, 0) // stride.terms[leading] if leading else total.constant // stride.constant
    )
