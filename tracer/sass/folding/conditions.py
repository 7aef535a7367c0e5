"""Comparisons, and the values that they choose between."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tracer.sass.emulate.slicing import Node
from tracer.sass.expression import Operation
from tracer.sass.folding.forms import Atoms, Form, number, value_of
from tracer.sass.folding.leaves import Leaves
from tracer.sass.folding.operations import Operations
from tracer.sass.folding.pairing import sum_carried_into
from tracer.sass.isa.terms import to_signed
from tracer.session.comparisons import COMPARISONS, MIRRORED

_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class Conditions:
    def __init__(
        self,
        atoms: Atoms,
        leaves: Leaves,
        operations: Operations,
        fold: Callable[[Node], Form],
        join: Callable[[Node, Node], Form],
    ) -> None:
        self._atoms = atoms
        self._leaves = leaves
        self._operations = operations
        self._fold = fold
        self._join = join

    def condition(self, node: Node, holds: bool | None, depth: int = 0) -> Form:
        """A predicate, turned round where needed so that it is true. Of `a || b`, the part that holds."""
        node, holds = _deciding_part(node, holds)
        inverted = holds is False
        if node.op in ("and", "or") and depth < 6:
            either = (node.op == "or") != inverted
            parts = tuple(self.condition(arg, holds, depth + 1) for arg in node.args)
            return self._predicate(node, "||" if either else "&&", parts, inverted)
        if node.op == "compare" and node.detail[0] in ("==", "!=") and node.args[1].fixed == 0:
            wanted = None if holds is None else holds == (node.detail[0] == "!=")
            if wanted is not None and (truth := self._truth(node.args[0], wanted, depth + 1)):
                return replace(truth, nodes=(node,))
        if node.op in ("compare", "fcompare") or _is_wide_comparison(node):
            relation, signed, a, b = self.comparison(node)
            relation = _OPPOSITES[relation] if inverted else relation
            if not a.terms and b.terms:
                relation, a, b = MIRRORED[relation], b, a
            holds_now = None if node.value is None else bool(node.value) != inverted
            if node.op == "fcompare" or _agrees(relation, a, b, signed, holds_now):
                return self._predicate(node, relation, (a, b), inverted, signed)
        if node.op == "constant":
            return number((node.value or 0) ^ inverted, 1)
        if node.op == "select" and node.args[0].value is not None and depth < 6:
            return self.condition(node.args[1] if node.args[0].value else node.args[2], holds, depth + 1)
        form = self._leaves.opaque(
            (node,), node.detail if isinstance(node.detail, str) else "a condition that is not followed"
        )
        return self._predicate(node, "==", (form, number(0, 32)), inverted) if inverted else form

    def _truth(self, word: Node, holds: bool, depth: int) -> Form | None:
        """The condition behind a word that only holds 0 or 1."""
        args = word.args
        if depth > 6 or word.value is None:
            return None
        if word.op == "select" and {args[1].fixed, args[2].fixed} == {0, 1}:
            return self.condition(args[0], holds == bool(args[1].fixed), depth)
        if word.op in ("and", "extract", "permute") and word.value == args[0].value and _is_flag(args[0]):
            return self._truth(args[0], holds, depth + 1)  # a bool, cut down to its byte
        if word.op == "shr" and args[1].fixed == 31:
            operands = (self._whole(args[0]), number(0, 32))
            operator = "<" if holds else ">="
            return self._atoms.make(
                Operation, (word,), operands, bits=1, value=1, signed=True, operator=operator
            ).form
        if word.op == ("or" if holds else "and"):
            deciding = (self._truth(arg, holds, depth + 1) for arg in args if arg.value == holds)
            return next(filter(None, deciding), None)
        return None

    def _whole(self, signed_word: Node) -> Form:
        """A sign test reads only the high word of a 64-bit value."""
        if low := sum_carried_into(signed_word):
            return self._join(low, signed_word)
        low = signed_word.low_word if signed_word.op == "load" and signed_word.detail.offset % 8 else None
        return (
            self._join(low, signed_word)
            if low and to_signed(low.value or 0, 32) >> 31 == to_signed(signed_word.value or 0, 32)
            else self._fold(signed_word)
        )

    def comparison(self, node: Node) -> tuple[str, bool | None, Form, Form]:
        if node.op != "select":
            relation, signed = node.detail
            if node.op == "compare" and signed and relation in ("<", ">=") and node.args[1].fixed == 0:
                return relation, signed, self._whole(node.args[0]), number(0, 32)
            signed = None if relation in ("==", "!=") else signed
            return (
                relation,
                signed and node.op == "compare",
                self._fold(node.args[0]),
                self._fold(node.args[1]),
            )
        _, lower, upper = node.args
        # The low words decide a tie, so their relation is the whole's. The high ones may face the other way.
        is_mirrored = {lower.detail[0][0], upper.detail[0][0]} == {"<", ">"}
        highs = upper.args[::-1] if is_mirrored else upper.args
        a, b = (self._join(low, high) for low, high in zip(lower.args, highs, strict=True))
        return lower.detail[0], upper.detail[1], a, b

    def _predicate(
        self,
        node: Node,
        operator: str,
        operands: tuple[Form, ...],
        inverted: bool,
        signed: bool | None = None,
    ) -> Form:
        value = None if node.value is None else node.value ^ inverted
        fields: dict[str, Any] = {"operator": operator, "float_inputs": node.op == "fcompare"}
        return self._atoms.make(Operation, (node,), operands, value=value, signed=signed, **fields).form

    def selection(self, words: tuple[Node, ...], test: Node, arms: Callable[[int], Form]) -> Form:
        """`arms` folds the value for a true test (1) or for a false one (2)."""
        positive = test.args[0] if test.op == "not" else test
        if positive.op == "compare" or _is_wide_comparison(positive):
            relation, signed, a, b = self.comparison(positive)
            first, second = (arms(1), arms(2))[:: -1 if test.op == "not" else 1]
            if relation[0] in "<>" and {first.key, second.key} == {a.key, b.key}:
                least = (first.key == a.key) == (relation[0] == "<")
                a, b = sorted((a, b), key=lambda form: form.rank)
                return self._operations.make("min" if least else "max", words, a, b, signed=signed)
            negative = relation[0] == "<"
            if (
                relation[0] in "<>"
                and b.value == 0
                and (first * -1).key == second.key == (a if negative else a * -1).key
            ):
                return self._operations.make("abs", words, a, signed=True)
        if test.value is None:
            return self._operations.make("select", words, self.condition(test, None), arms(1), arms(2))
        chosen = arms(1 if test.value else 2)
        other = value_of(tuple(word.args[2 if test.value else 1] for word in words))
        if (
            not chosen.terms
            and not chosen.constant
            and other is not None
            and abs(to_signed(other, chosen.bits)) < 1 << 31
        ):
            return chosen  # an offset that was not added; a null chosen over a pointer does matter
        value = chosen.value if value_of(words) is None else None
        operands = (self.condition(test, bool(test.value)), chosen)
        return self._atoms.make(Operation, words, operands, value=value, operator="select").form


def _deciding_part(node: Node, holds: bool | None) -> tuple[Node, bool | None]:
    """Looks through negations, and through `a || b` to the part that holds, however long the chain."""
    while True:
        if node.op == "not":
            node, holds = node.args[0], None if holds is None else not holds
            continue
        either = holds is not None and node.op == ("or" if holds else "and")
        deciding = next((arg for arg in node.args if arg.value == holds), None) if either else None
        if deciding is None:
            return node, holds
        node = deciding


def _agrees(relation: str, a: Form, b: Form, signed: bool | None, outcome: bool | None) -> bool:
    """An idiom that was misread must not pass for the comparison."""
    if a.value is None or b.value is None or outcome is None:
        return True
    left, right = (to_signed(a.value, a.bits), to_signed(b.value, b.bits)) if signed else (a.value, b.value)
    return bool(COMPARISONS[relation](left, right)) == outcome


def _is_flag(word: Node) -> bool:
    return word.op in ("extract", "permute") or (word.op == "select" and word.value in (0, 1))


def _is_wide_comparison(node: Node) -> bool:
    return node.op == "select" and all(arg.op == "compare" for arg in node.args)
