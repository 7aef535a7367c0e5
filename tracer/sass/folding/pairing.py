"""Which parts of a low word's computation carry on into a given high word.

A 64-bit value is folded from its low word alone. Its high word only tells, for each step, whether the
step was 64 bits wide, or was made in 32 bits and then extended with zeros or with its sign.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from tracer.sass.emulate.slicing import Node, walk

WORD_OPS = ("bank", "load", "atomic", "result", "special", "unknown")
_MAX_TERM = 16
_BITWISE = ("and", "or", "xor")


@dataclass(eq=False)
class HighWord:
    seen: set[Node] = field(default_factory=set)
    signs: set[Node] = field(default_factory=set)  # words that are sign-extended
    carries: set[int] = field(default_factory=set)  # the times of additions that carry into it
    wholes: set[Node] = field(default_factory=set)  # 64-bit values whose high word it uses
    shifted: set[Node] = field(default_factory=set)  # words whose top bits it uses
    words: dict[Hashable, Node] = field(default_factory=dict)  # by where they came from
    choices: dict[Node, list[Node]] = field(default_factory=dict)  # selections, by their condition
    lost: dict[int, list[Node]] = field(default_factory=dict)  # by time
    factors: set[Node] = field(default_factory=set)  # words that it multiplies by
    shuffles: list[Node] = field(default_factory=list)

    @classmethod
    def of(cls, high: Node) -> HighWord:
        found, pending = cls(), [high]
        while pending:
            node = pending.pop()
            if node not in found.seen:
                found.seen.add(node)
                pending += found._note(node)
        return found

    def _note(self, node: Node) -> tuple[Node, ...]:
        """Records what one step reveals, and returns the steps behind it that are high words too."""
        op, args = node.op, node.args
        if op == "mul":
            self.factors.update(args)
        if op in ("carry", "compare"):
            self.carries.add(node.time)
        elif op in WORD_OPS:
            self.words[origin(node)] = node
        elif op == "lost":
            self.lost.setdefault(node.time, []).append(node)
        elif op == "shuffle":
            self.shuffles.append(node)
        elif op == "select":
            self.choices.setdefault(polarity(args[0])[0], []).append(node)
            return args[1:]
        elif op in ("sar", "shr") and node.bits == 32:
            if args[1].fixed != 31:
                self.shifted.add(args[0])
            if op == "sar":
                self.signs.add(args[0])
        elif op == "high":
            self.wholes.add(args[0])
            return args
        elif op == "pair":
            return args[1:]
        elif op == "sext":
            self.signs.add(args[0])
        elif op == "shl" and args[0].op in ("pair", "sext"):
            self.shifted.add(args[0].args[0])
            return args[:1]
        elif op == "low":
            return tuple(n for n in walk(args, _towards_low_word, _MAX_TERM) if n.bits == 32)
        elif op in ("add", "mul", "neg", "not", "shl", *_BITWISE) or (op == "zext" and node.bits == 32):
            return args
        return ()

    def continues(self, node: Node, depth: int = 0) -> bool:
        """Whether a 32-bit node is the low word of a 64-bit value."""
        op, args = node.op, node.args
        if (node in self.signs and node not in self.shifted) or depth > 3:
            return False
        if op in ("add", "neg") and node.time in self.carries:
            return node.term is node.definition.term or op == "neg"
        if op in ("shl", "mul"):
            return args[0] in self.shifted and (op == "shl" or args[1].fixed is not None)
        if op == "low":
            whole = args[0]
            upper = (
                whole.args[0].args[-1] if whole.op in ("shr", "sar") and whole.args[0].op == "pair" else None
            )
            return whole in self.wholes or upper in self.shifted
        if op in _BITWISE:
            return any(arg.fixed is None and self.continues(arg, depth + 1) for arg in args)
        return op == "constant" or self.partner(node) is not None

    def partner(self, low: Node) -> Node | None:
        """The high word that was loaded, chosen, shuffled or lost together with `low`."""
        if low.op in WORD_OPS:
            return self.words.get(origin(low, ahead=4))
        if low.op == "select":
            return next(
                (node for node in self.choices.get(polarity(low.args[0])[0], ()) if node is not low), None
            )
        if low.op == "shuffle":
            alike = (
                node for node in self.shuffles if node is not low and node.args[0].lane == low.args[0].lane
            )
            return min(alike, key=lambda node: abs(node.time - low.time), default=None)
        if low.op == "lost":
            candidates = [node for node in self.lost.get(low.time, ()) if node is not low]
            return min(
                candidates, key=lambda node: abs(node.term.slots[0] - low.term.slots[0] - 1), default=None
            )
        return None


def sum_carried_into(word: Node) -> Node | None:
    """The low word of a 64-bit sum, from its high word."""
    addends = word.args if word.op == "add" else ()
    carries = (addend.args[0] for addend in addends if addend.op == "zext")
    return next((carry.low_word for carry in carries if carry.op == "carry"), None)


def polarity(test: Node) -> tuple[Node, bool]:
    """The predicate behind a test, and whether the test is its opposite."""
    return (test.args[0], True) if test.op == "not" else (test, False)


def _towards_low_word(node: Node) -> tuple[Node, ...]:
    return () if node.bits == 32 else node.args[:1] if node.op == "pair" else node.args


def origin(node: Node, ahead: int = 0) -> Hashable:
    """Where a word came from; with `ahead`, where the next word would if this one starts an aligned pair."""
    if node.op == "result":
        return node.time, 4 * node.detail[1] + ahead
    if node.op == "special":
        return (
            node.detail.replace(".low", ".high") if ahead and node.detail.endswith(".low") else (node, ahead)
        )
    if node.op == "unknown" or node.detail.size < 4:
        return node, ahead
    start = 0 if node.op == "bank" else node.args[0].value
    if start is None or node.op == "atomic":
        return node.time, node.detail.offset + ahead
    address = start + node.detail.offset
    space = "constant" if node.op == "bank" else node.space
    return (node, ahead) if ahead and address % 8 else (space, node.detail.bank, address + ahead)
