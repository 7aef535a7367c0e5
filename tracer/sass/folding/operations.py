"""Steps that are not linear: shifts, masks, bit fields and floating point."""

from collections.abc import Callable
from math import gcd
from typing import Any

from tracer.sass.arithmetic import calculate
from tracer.sass.emulate.slicing import Node
from tracer.sass.expression import Operation
from tracer.sass.folding.forms import Atom, Atoms, Form, number, value_of
from tracer.sass.folding.leaves import Leaves
from tracer.sass.isa.terms import to_signed

_SYMBOLS = {
    "and": "&",
    "or": "|",
    "xor": "^",
    "shl": "<<",
    "shr": ">>",
    "sar": ">>",
    "fneg": "-",
    "fabs": "abs",
}
_SYMBOLS |= {
    "to_integer": "int",
    "to_float": "float",
    "popcount": "popc",
    "highest_bit": "bfind",
    "reverse_bits": "brev",
}
_FLOAT_OPS = ("float", "fneg", "fabs", "to_float")

_Byte = tuple[Node, int, bool] | None  # a word, which of its bytes, and whether only its sign; None for zero


class Operations:
    def __init__(self, atoms: Atoms, leaves: Leaves, fold: Callable[[Node], Form]) -> None:
        self._atoms = atoms
        self._leaves = leaves
        self._fold = fold

    def make(
        self, operator: str, words: tuple[Node, ...], *operands: Form, signed: bool | None = None
    ) -> Form:
        return self._atoms.make(Operation, words, operands, signed=signed, operator=operator).form

    def fold(self, node: Node) -> Form:
        op, args = node.op, node.args
        if op in _FLOAT_OPS:
            return self._float(node)
        if op == "extract":
            return self._field(node, args[0], *node.detail)
        if op == "permute" and (field := self._permutation(node)):
            return field
        if op == "high" and args[0].op == "shl" and (spilled := self._spilled(node, *args[0].args)):
            return spilled
        if op == "and" and args[0].op == "permute" and args[1].fixed in (0xFF, 0xFFFF):
            return self._field(node, args[0], 0, args[1].fixed.bit_length(), signed=False)
        operands = tuple(map(self._fold, args[:1] if op == "shuffle" else args))
        count = args[1].fixed if op == "sar" and node.bits == 32 else None
        if count is not None and (narrowed := self._narrowed(node, operands[0], count)):
            return narrowed
        if op == "high":
            return self.make(">>", (node,), operands[0], number(32, 32))
        if node.value is not None and not any(form.terms for form in operands) and op != "ballot":
            return number(node.value, node.bits).made_by(node)
        if op == "shuffle" and args[0].lane == node.lane:
            return operands[0]
        if op in ("and", "or", "xor", "min", "max"):
            operands = tuple(sorted(operands, key=lambda form: form.rank))
        if op == "max" and not node.detail and operands[1].key == number(0, node.bits).key:
            return operands[0]  # nothing unsigned is below zero
        if op == "or" and any(_is_below(a, b) for a, b in (operands, operands[::-1])):
            return (operands[0] + operands[1]).made_by(node)
        if op == "and" and not operands[1].terms:
            return self._masked(node, operands[0], operands[1].constant)
        signed = {"sar": True, "abs": True, "min": node.detail, "max": node.detail, "shuffle": None}.get(
            op, False
        )
        if op == "to_integer":
            return self._atoms.make(
                Operation, (node,), operands, signed=False, operator="int", float_inputs=True
            ).form
        return self.make(_SYMBOLS.get(op, op), (node,), *operands, signed=signed)

    def own_atomic(self, total: Form, node: Node) -> Form:
        """Compilers let one lane add for the warp; each takes that result plus its rank as its own."""
        for shuffle, coefficient in total.terms.items():
            atomic = shuffle.operands[0].atom if shuffle.operator == "shuffle" and coefficient == 1 else None
            rank = next(filter(_counts_lower_lanes, total.terms), None)
            if atomic and atomic.operator == "atomic" and rank:
                own = Form(total.bits, {shuffle: 1, rank: total.terms[rank]})
                rest = total - own
                nodes = () if rest.terms or rest.constant or node.bits != own.bits else (node,)
                value = value_of(nodes) if own.value is None else own.value
                return (
                    rest
                    + self._atoms.make(
                        Operation,
                        nodes,
                        atomic.operands,
                        bits=own.bits,
                        value=value,
                        identity=shuffle,
                        pcs=atomic.pcs,
                        operator="atomic",
                    ).form
                )
        return total

    def wide(self, operator: str, a: Form, b: Form, pc: int) -> Form:
        """An operation on 64 bits, of which no one register held the result."""
        scale = 1
        if operator == "&" and a.terms and not b.terms and b.constant:
            scale = gcd(a.content, b.constant & -b.constant)
            a, b = a // scale, b // scale
        value = calculate(operator, (a.value, b.value))
        return (
            self._atoms.make(Operation, (), (a, b), bits=64, value=value, pcs=(pc,), operator=operator).form
            * scale
        )

    def _narrowed(self, node: Node, form: Form, count: int) -> Form | None:
        """(x << 16) >> 14 is how compilers cut x down to a short and multiply that by four."""
        spare = next((n for n in (24, 16) if count <= n and form.terms and form.content % (1 << n) == 0), 0)
        if not spare or node.value is None:
            return None
        scale = 1 << spare - count
        value = to_signed(node.value, 32) // scale
        return (
            self._step(f"int{32 - spare}_t", node, value, form // (1 << spare), signed=None) * scale
        ).made_by(node)

    def _masked(self, node: Node, form: Form, mask: int) -> Form:
        """Compilers move an element's size inside a mask. It reads better outside: 4*(x & 255)."""
        if _fits(form, mask) or (mask < 0 and -mask & mask == -mask and form.content % mask == 0):
            return form
        zeros, atom, value = (mask & -mask).bit_length() - 1, form.atom, form.value
        if mask <= 0 or not zeros or node.value is None or value is None:
            return self.make("&", (node,), form, number(mask, 32), signed=False)
        if form.content % (1 << zeros) == 0:
            form //= 1 << zeros
        elif atom and atom.operator == ">>" and not atom.operands[1].terms and atom.bits == 32:
            shifted = (to_signed(value, 32) if atom.signed else value) >> zeros
            operands = (atom.operands[0], atom.operands[1] + number(zeros, 32))
            form = self._step(">>", node, shifted, *operands, signed=atom.signed)
        else:
            return self.make("&", (node,), form, number(mask, 32), signed=False)
        return (
            self._step("&", node, node.value >> zeros, form, number(mask >> zeros, 32)) * (1 << zeros)
        ).made_by(node)

    def _step(
        self, operator: str, node: Node, value: int | None, *operands: Form, signed: bool | None = False
    ) -> Form:
        """A word on the way to the value of `node`, which no register held."""
        return self._atoms.make(
            Operation, (), operands, bits=32, value=value, signed=signed, pcs=(node.pc,), operator=operator
        ).form

    def _spilled(self, node: Node, whole: Node, count: Node) -> Form | None:
        """The bits that a left shift pushes out of a word are a right shift of that word."""
        signed = whole.op == "sext"
        if count.fixed is None or not 0 < count.fixed <= 32 or not (signed or whole.op == "pair"):
            return None
        if not signed and whole.args[1].fixed != 0:
            extension = whole.args[1]
            if not (extension.op == "sar" and extension.args[0] is whole.args[0]):
                return None
            signed = True
        form, right = self._fold(whole.args[0]), 32 - count.fixed
        narrowed = self._narrowed(node, form, right) if signed else None
        return narrowed or self.make(">>", (node,), form, number(right, 32), signed=signed)

    def _field(self, node: Node, source: Node, position: int, width: int, signed: bool) -> Form:
        if source.op == "permute" and not (position % 8 or width % 8):
            run = _run(_bytes_of(source)[position // 8 : (position + width) // 8])
            source, position = (run[0], 8 * run[1]) if run and run[2] == width // 8 else (source, position)
        form = self._fold(source)
        if not form.terms and node.value is not None:
            return number(node.value, 32).made_by(node)
        if argument := self._leaves.narrow_argument(form, node, position, width):
            return argument
        atom = form.atom
        if atom and not position and atom.bits <= width:
            if atom.value == node.value:
                return form
            return self._atoms.make(
                atom.kind, (node,), atom.operands, bits=atom.bits, pcs=atom.pcs, **atom.fields
            ).form
        if position:
            value = None if source.value is None else source.value >> position
            form = self._step(">>", node, value, form, number(position, 32))
        if signed:
            return self.make(f"int{width}_t", (node,), form)
        return (
            form
            if position + width == 32
            else self.make("&", (node,), form, number((1 << width) - 1, 32), signed=False)
        )

    def _permutation(self, node: Node) -> Form | None:
        """A permutation of bytes that only picks a field and extends it."""
        pieces = _bytes_of(node)
        run = _run(pieces)
        if run is None:
            return None
        source, first, count = run
        if count == 4:
            return self._fold(source)
        for signed, filler in ((False, None), (True, (source, first + count - 1, True))):
            if all(piece == filler for piece in pieces[count:]):
                return self._field(node, source, 8 * first, 8 * count, signed)
        return None

    def _float(self, node: Node) -> Form:
        name, args = node.detail[0] if node.op == "float" else _SYMBOLS[node.op], node.args
        if name == "fma" and (quotient := _float_division(node)):
            name, args = "/", quotient
        if (
            name == "+"
            and (kept := [arg for arg in args if arg.fixed != 1 << node.bits - 1]) != list(args)
            and kept
        ):
            return self._fold(kept[0])  # adding -0 is how a float is moved
        if name == "+" and args[1].op == "fneg":
            name, args = "-", (args[0], args[1].args[0])
        elif name == "+" and args[0].op == "fneg":
            name, args = "-", (args[1], args[0].args[0])
        operands = tuple(map(self._fold, args))
        fields: dict[str, Any] = {"operator": name, "is_float": True, "float_inputs": node.op != "to_float"}
        signed = node.op == "to_float" and node.detail[0]
        bits = node.detail[2] if node.op == "float" else node.detail[1] if node.op == "to_float" else None
        return self._atoms.make(Operation, (node,), operands, bits=bits, signed=signed, **fields).form


def _counts_lower_lanes(atom: Atom) -> bool:
    masked = atom.operands[0].atom if atom.operator == "popc" else None
    parts = masked.operands if masked and masked.operator == "&" else ()
    return any(part.atom and part.atom.fields.get("name") == "lanemask_lt" for part in parts)


def _is_below(small: Form, large: Form) -> bool:
    """Whether `small` always fits in the low bits that `large` leaves clear, so that | adds them."""
    most = small.constant
    for atom, coefficient in small.terms.items():
        mask = atom.operands[1] if atom.operator == "&" else None
        if coefficient < 0 or mask is None or mask.terms or mask.constant < 0:
            return False
        most += coefficient * mask.constant
    return small.constant >= 0 and most < (large.content & -large.content)


def _fits(form: Form, mask: int) -> bool:
    """Whether a mask keeps every bit of a narrow value."""
    atom = form.atom
    return bool(atom and mask == (1 << atom.bits) - 1 and atom.value is not None and atom.value <= mask)


def _bytes_of(node: Node, depth: int = 0) -> list[_Byte]:
    if node.fixed == 0:
        return [None] * 4
    if node.op != "permute" or node.args[1].fixed is None or depth > 4:
        return [(node, index, False) for index in range(4)]
    pool = _bytes_of(node.args[0], depth + 1) + _bytes_of(node.args[2], depth + 1)
    choices = [node.args[1].fixed >> 4 * index & 15 for index in range(4)]
    return [
        piece and (piece[0], piece[1], piece[2] or choice > 7)
        for choice in choices
        for piece in [pool[choice & 7]]
    ]


def _run(pieces: list[_Byte]) -> tuple[Node, int, int] | None:
    """The word, first byte and length of the consecutive bytes that `pieces` start with."""
    if not pieces or pieces[0] is None or pieces[0][2]:
        return None
    source, first, _ = pieces[0]
    length = next((n for n, piece in enumerate(pieces) if piece != (source, first + n, False)), len(pieces))
    return source, first, length


def _float_division(node: Node) -> tuple[Node, Node] | None:
    """a / b ends as q + r*(a - b*q), where r is near 1/b."""
    estimate = node.args[2]
    for residue in node.args[:2]:
        if residue.op == "float" and residue.detail[0] == "fma" and estimate in residue.args[:2]:
            divisor = residue.args[residue.args[0] is estimate]
            if divisor.op == "float" and divisor.detail[0] == "+":  # -G code negates by adding to zero
                divisor = next((arg for arg in divisor.args if arg.fixed is None), divisor)
            if divisor.op == "fneg":
                return residue.args[2], divisor.args[0]
    return None
