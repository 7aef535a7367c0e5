"""Folds a slice into linear forms, at 32 bits or, with a high word's help, at 64."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace

from tracer.sass.emulate.history import Call
from tracer.sass.emulate.launch_state import LaunchState
from tracer.sass.emulate.slicing import Node
from tracer.sass.expression import Opaque
from tracer.sass.folding import division
from tracer.sass.folding.conditions import Conditions
from tracer.sass.folding.forms import NOT_FOLLOWED, Atoms, Form, merge_pcs, number, value_of
from tracer.sass.folding.leaves import Leaves
from tracer.sass.folding.loops import Chain, Loops
from tracer.sass.folding.operations import Operations
from tracer.sass.folding.pairing import WORD_OPS, HighWord, polarity, sum_carried_into
from tracer.sass.folding.quotients import Quotients
from tracer.sass.folding.turns import Turns
from tracer.sass.isa.control_flow import Program
from tracer.sass.isa.terms import to_signed

_MAX_DEPTH = 64
_MAX_REPEATS = 2  # of one instruction along one path
_MAX_STEPS = 6000
_MAX_LISTED_STEPS = 4  # of a sum that a loop builds from steps that vary
_WIDE_OPERATORS = {"and": "&", "or": "|", "xor": "^", "shl": "<<"}


@dataclass(frozen=True)
class _Wide:
    """One reading of a 64-bit value. The real value settles what its high word leaves open."""

    high: HighWord
    signed_literals: bool = True
    signed_words: bool = False
    narrow_factors: bool = False  # two fields of a struct that lie side by side are not one big factor


class Folder:
    def __init__(self, program: Program, launch_state: LaunchState, loops: Loops, calls: list[Call]) -> None:
        self._program = program
        self._loops = loops
        self._calls = calls
        self._atoms = Atoms()
        self._quotients = Quotients(self._atoms)
        self.turns = Turns(self._atoms, loops)
        self.leaves = Leaves(self._atoms, launch_state, self.fold)
        self._operations = Operations(self._atoms, self.leaves, self.fold)
        self.conditions = Conditions(self._atoms, self.leaves, self._operations, self.fold, self.join)
        self._folded: dict[tuple[Node, _Wide | None], Form] = {}
        self._joined: dict[tuple[Node, Node], Form] = {}
        self._divisions: dict[Node, division.Division | None] = {}
        self._open: Counter[object] = Counter()
        self._depth = 0
        self._steps = 0
        self._alone = _Wide(HighWord(), signed_literals=False)

    def fold(self, node: Node) -> Form:
        if node.bits == 1:
            return self.conditions.condition(node, None)
        if node.bits == 32:
            return self._form(node, None)
        form = self._form(node, self._alone)
        if node.value is None or form.computed in (None, node.value):
            return form
        return self._with_rest(form, node.value, node).made_by(node)

    def join(self, low: Node, high: Node, outer: _Wide | None = None) -> Form:
        """The 64-bit value that two words make."""
        if (low, high) not in self._joined:
            word = outer.high if outer and high in outer.high.seen else HighWord.of(high)
            self._joined[low, high] = self._join(low, high, word).made_by(low, high)
        return self._joined[low, high]

    def upper_half(self, low: Node, high: Node) -> Form:
        if low.value is None or low.op == "constant" or not HighWord.of(high).continues(low):
            return self.fold(high)
        return self._shifted_down(low, high)

    def _shifted_down(self, low: Node, high: Node) -> Form:
        return self._operations.make(">>", (high,), self.join(low, high), number(32, 32), signed=False)

    def _join(self, low: Node, high: Node, word: HighWord) -> Form:
        actual = value_of((low, high))
        first = self._form(low, _Wide(word))
        if actual is None or first.computed is None or first.computed == actual:
            return first
        readings = (
            _Wide(word, signed_literals=False),
            _Wide(word, signed_words=True),
            _Wide(word, narrow_factors=True),
        )
        for wide in readings:
            if (form := self._form(low, wide)).computed == actual:
                return form
        missing = to_signed(actual - first.computed, 64)
        literals = (node.value or 0 for node in word.seen if node.op in ("constant", "special", "bank"))
        if any(value and abs(to_signed(value - (missing >> 32), 32)) <= 1 for value in literals):
            return first + number(missing, 64)  # a fixed address, or a big offset
        return self._with_rest(first, actual, high)

    def _with_rest(self, form: Form, actual: int, node: Node) -> Form:
        """`form`, and a term for what its high word lacks."""
        missing, reason = actual - (form.computed or 0), "64-bit arithmetic that is not followed"
        rest = self._atoms.make(
            Opaque, (), bits=64, value=missing, identity=node, pcs=(node.pc,), reason=reason
        )
        return self._atoms.without_overflow(form) + rest.form

    def _form(self, node: Node, wide: _Wide | None) -> Form:
        """`node` modulo 2**32; with `wide`, the 64-bit value that it is, or is the low word of."""
        if (node, wide) in self._folded:
            return self._folded[node, wide]
        self._steps = self._steps + 1 if self._depth else 0
        key = (node.site, wide is None)
        carried = self._open[key] >= (1 if node.op == "select" else _MAX_REPEATS) and node.args
        if carried or self._depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            reason = (
                "carried over from earlier turns of a loop"
                if carried
                else "the result of a longer computation"
            )
            return self._fit(self.leaves.opaque((node,), reason), wide, node)
        self._depth += 1
        self._open[key] += 1
        form = self._folded[node, wide] = self._checked(self._unfolded(node, wide), node, wide)
        self._open[key] -= 1
        self._depth -= 1
        return form

    def _checked(self, form: Form, node: Node, wide: _Wide | None) -> Form:
        """An idiom that was misread must not pass for the computation."""
        if node.value is None or form.computed is None or not (form.computed - node.value) % (1 << 32):
            return form
        return self._fit(self.leaves.opaque((node,), NOT_FOLLOWED), wide, node)

    def _fit(self, form: Form, wide: _Wide | None, node: Node) -> Form:
        """To the width that is asked for."""
        if wide is None:
            return (
                form
                if form.bits == 32
                else replace(form, bits=32, constant=to_signed(form.constant, 32), nodes=())
            )
        return (
            form if form.bits == 64 else self._atoms.widen(form, node in wide.high.signs or wide.signed_words)
        )

    def _unfolded(self, node: Node, wide: _Wide | None) -> Form:
        op, args, bits = node.op, node.args, 64 if wide else 32
        if node.bits == 32 and (found := self._division(node)) and (len(found.dividend) == 2 or not wide):
            return self._fit(self._quotient(node, found), wide, node)
        if wide and not self._is_wide(node, wide):
            return self._fit(self.fold(node), wide, node)
        if op == "constant":
            value = node.value or 0
            return number(
                to_signed(value, 32) if wide and wide.signed_literals and value >> 32 == 0 else value, bits
            ).made_by(node)
        if op == "and" and any(arg.value == 0 and _is_sign_mask(arg) for arg in args):
            return number(0, bits)  # such as the size that Python adds to an index only if it is negative
        if not wide and (low := sum_carried_into(node)):
            return self._shifted_down(low, node)
        if op == "add":
            return self._sum(node, wide).made_by(node)
        if op in ("neg", "not"):
            return (self._form(args[0], wide) * -1 - number(op == "not", bits)).made_by(node)
        if op == "mul":
            return self._quotients.multiply(
                self._form(args[0], wide), self._form(args[1], wide), node.pc
            ).made_by(node)
        if op == "shl" and not (count := self.fold(args[1])).terms and 0 <= count.constant < node.bits:
            return (self._form(args[0], wide) * (1 << count.constant)).made_by(node)
        if op == "pair" and wide:
            return self.join(args[0], args[1], wide)
        if op == "sext" and wide:
            return self._atoms.widen(self.fold(args[0]), signed=True)
        if op == "zext" and args[0].bits == 1:
            return self._fit(replace(self.fold(args[0]), bits=32), wide, node)
        if op == "low":
            form = self._form(args[0], wide)
            return form if wide else replace(form, nodes=(node,))
        if op in ("pair", "sext", "zext"):
            return self._form(args[0], wide)
        return self._fit(self._nonlinear(node, wide), wide, node)

    def _is_wide(self, node: Node, wide: _Wide) -> bool:
        partner = wide.high.partner(node) if wide.narrow_factors and node.bits == 32 else None
        if partner and partner in wide.high.factors and to_signed(partner.value or 0, 32) not in (0, -1):
            return False
        return node.bits == 64 or (wide.high.continues(node) and not self.leaves.splits_arguments(node))

    def _nonlinear(self, node: Node, wide: _Wide | None) -> Form:
        partner = wide.high.partner(node) if wide and node.bits == 32 else None
        words = (node, partner) if partner else (node,)
        if node.op in (*WORD_OPS, "live"):
            return self.leaves.fold(*words)
        if node.op == "lost":
            return self._lost(words)
        if node.op == "select":
            return self._select(words)
        if node.op == "shuffle" and partner:
            return self._operations.make("shuffle", words, self.join(node.args[0], partner.args[0]))
        if wide and node.bits == 32 and node.op in _WIDE_OPERATORS:
            a, b = (
                self._form(node.args[0], wide),
                self._form(node.args[1], None if node.op == "shl" else wide),
            )
            return self._operations.wide(_WIDE_OPERATORS[node.op], a, b, node.pc)
        return self._operations.fold(node)

    def _words(self, words: tuple[Node, ...]) -> Form:
        return self.join(*words) if len(words) == 2 else self.fold(words[0])

    def _sum(self, node: Node, wide: _Wide | None) -> Form:
        chain = self._loops.chain(node, lambda link: wide is None or self._is_wide(link, wide))
        if chain is None:
            total = self._quotients.reduce(self._total([(arg, 1) for arg in node.args], wide))
            return self._operations.own_atomic(total, node)
        start = self._form(chain.start, wide)
        if chain.regular:
            cycle = self._total([(step, 1) for step in chain.cycle], wide)
            return self.turns.count(node, chain, start, self._total(chain.steps, wide), cycle)
        if len(chain.each_step) <= _MAX_LISTED_STEPS:
            return start + self._total([(step, 1) for step in chain.each_step], wide)
        return start + self._irregular(node, chain, wide)

    def _total(self, parts: list[tuple[Node, int]], wide: _Wide | None) -> Form:
        return sum((self._form(part, wide) * count for part, count in parts), number(0, 64 if wide else 32))

    def _irregular(self, node: Node, chain: Chain, wide: _Wide | None) -> Form:
        """Steps that varied: the last turn's in full, and the earlier ones as one term."""
        latest = self._total([(step, 1) for step in chain.cycle], wide)
        value = None
        if node.value is not None and chain.start.value is not None and latest.value is not None:
            value = to_signed(node.value - chain.start.value - latest.value, node.bits)
        reason = "the sum of the steps in earlier turns of a loop"
        earlier = self._atoms.make(
            Opaque, (), bits=node.bits, value=value, identity=node, pcs=chain.pcs, reason=reason
        )
        form = (
            earlier.form if wide is None or node.bits == 64 else self._atoms.widen(earlier.form, signed=True)
        )
        return latest + self._fit(form, wide, node)

    def _select(self, words: tuple[Node, ...]) -> Form:
        test = words[0].args[0]
        if words[0].term.args[2].op == "unknown" and test.value:  # only the model's own proviso
            return self._words(tuple(word.args[1] for word in words))

        def arm(index: int) -> Form:
            flipped = (polarity(word.args[0])[1] != polarity(test)[1] for word in words)
            return self._words(
                tuple(_settled(w, 3 - index if f else index) for w, f in zip(words, flipped, strict=True))
            )

        likely, condition = arm(1 if test.value else 2), self.conditions.condition(test, None)
        fixed = (
            condition.atom and condition.atom.operands and not any(f.terms for f in condition.atom.operands)
        )
        if (fixed and test.value is not None) or self._quotients.is_correction(condition, likely):
            return likely
        return self.conditions.selection(words, test, arm)

    def _lost(self, words: tuple[Node, ...]) -> Form:
        """A register that skipped code may have changed, seen against the value that it had before."""
        lost = self.leaves.opaque(words, words[0].detail)
        before = self._words(tuple(word.args[0] for word in words))
        if lost.value is None or before.value is None:
            return lost
        change = to_signed(lost.value - before.value, lost.bits)
        if moved := self.turns.advance(before, change):
            return moved
        if len(words) == 1 or abs(change) > before.value:
            return lost
        pcs = merge_pcs(word.pc for word in words)
        return (
            before
            + self._atoms.make(
                Opaque, (), bits=64, value=change, identity=words[0], pcs=pcs, reason=words[0].detail
            ).form
        )

    def _division(self, node: Node) -> division.Division | None:
        if node not in self._divisions:
            index = bisect_left(self._calls, node.time, key=lambda call: call.time)
            call = self._calls[index - 1] if index else None
            if call and division.is_helper(call.callee) and node.pc in self._program.callee_body(call.entry):
                self._divisions[node] = division.by_helper(node, call)
            else:
                found = division.by_reciprocal(node) or division.by_constant(node)
                self._divisions[node] = found or division.by_passed_magic(node)
        return self._divisions[node]

    def _quotient(self, node: Node, found: division.Division) -> Form:
        dividend = self._words(found.dividend)
        if not isinstance(found.divisor, int):
            divisor = self._words(found.divisor)
        else:
            passed = found.magic and self.leaves.argument_beside(found.magic, found.divisor)
            divisor = passed or number(found.divisor, dividend.bits)
        return self._quotients.fold(node, found, dividend, divisor).made_by(node)


def _is_sign_mask(node: Node) -> bool:
    return node.op == "sar" and node.args[1].fixed == node.bits - 1


def _settled(select: Node, index: int) -> Node:
    """One arm of a selection. Of the many that a loop makes to keep its best so far, only the last shows."""
    arm = select.args[index]
    while arm.op == "select" and arm.args[0].value is not None and arm.time < select.time:
        inner = arm.args[1] if arm.args[0].value else arm.args[2]
        if arm.site != select.site and inner.op != "select":
            break
        arm = inner
    return arm
