"""Where a slice ends: thread indices, arguments, loads, results of calls, and what could not be followed."""

from collections.abc import Callable
from dataclasses import replace

from tracer.sass.emulate.launch_state import WINDOW_SIZE, LaunchState
from tracer.sass.emulate.slicing import Node
from tracer.sass.expression import Argument, Builtin, CallResult, Load, Opaque, Operation, SpaceName, Sum
from tracer.sass.folding.forms import Atoms, Form, number, value_of
from tracer.sass.isa.terms import Cell

_USERS_BANK = 3
_BANK_SIZE = 1 << 16


class Leaves:
    def __init__(self, atoms: Atoms, launch_state: LaunchState, fold: Callable[[Node], Form]) -> None:
        self._atoms = atoms
        self._launch_state = launch_state
        self._fold = fold

    def fold(self, *words: Node) -> Form:
        """One word, or the two words of a 64-bit leaf."""
        node = words[0]
        if node.op == "bank":
            return self._constant(words, node.detail, number(node.detail.offset, 32))
        if node.op == "special":
            return self._special(words)
        if node.op == "result":
            inputs = tuple(map(self._fold, node.args))
            return self._atoms.make(CallResult, words, inputs, identity=node, function=node.detail[0]).form
        if node.op not in ("load", "atomic"):
            return self.opaque(
                words, node.detail if isinstance(node.detail, str) else "the lanes that are running"
            )
        cell: Cell = node.detail
        address = self._fold(node.args[0])
        address = address + number(cell.offset, address.bits) if cell.offset else address
        if node.op == "atomic":
            return self._atoms.make(Operation, words, (address,), identity=node, operator="atomic").form
        if node.space == "constant":
            return self._constant(words, cell, address)
        start = self._launch_state.constants_start
        if start and address.bits == 64 and 0 <= address.constant - start < _BANK_SIZE:
            return self._constant(
                words, replace(cell, bank=_USERS_BANK), _truncated(address - number(start, 64))
            )
        located = (self.address(address, node.space),)
        bits = 8 * cell.size * len(words)
        identity = None if value_of(words) is not None else node
        return self._atoms.make(Load, words, located, bits=bits, identity=identity, space=node.space).form

    def opaque(self, words: tuple[Node, ...], reason: str) -> Form:
        return self._atoms.make(Opaque, words, identity=words[0], reason=reason).form

    def address(self, form: Form, space: SpaceName) -> Form:
        """In the terms of its own space, and from the start of that space or of a variable."""
        if space == "global":
            return form
        if form.bits == 64 and space in self._launch_state.windows:
            form = _truncated(form - number(self._launch_state.windows[space], 64))
        if space == "shared":
            start = self._launch_state.shared_start
            origin = self._atoms.make(Builtin, (), bits=32, value=start, name="shared").form
            return replace(origin + form - number(start, 32), nodes=form.nodes, pcs=form.pcs)
        return form

    def space_of(self, generic_address: Form) -> SpaceName:
        """That of its base, since a bad index can carry an address out of its own space's window."""
        name: SpaceName
        for place in (generic_address.constant, generic_address.value or 0):
            for name in ("local", "shared"):
                if 0 <= place - self._launch_state.windows[name] < WINDOW_SIZE:
                    return name
        return "global"

    def argument_beside(self, word: Node, value: int) -> Form | None:
        """The argument just before or after `word` that holds `value`."""
        start = word.detail.offset + (0 if word.op == "bank" else word.args[0].value or 0)
        for at in (start - 4, start + 4, start - 8, start + 8) if word.detail.bank == 0 else ():
            offset = at - self._launch_state.kernel.parameter_base
            if offset >= 0 and self._launch_state.constant(Cell(at), 0, word.pc) == value:
                return self._atoms.make(
                    Argument, (), bits=32, value=value, pcs=(word.pc,), offset=offset
                ).form
        return None

    def narrow_argument(self, word: Form, node: Node, position: int, width: int) -> Form | None:
        """An argument of one or two bytes, cut out of the word around it."""
        atom = word.atom
        if atom is None or atom.kind is not Argument or position % 8 or width % 8:
            return None
        offset = atom.fields["offset"] + position // 8
        if (atom.fields["offset"], 4) in self._launch_state.kernel.parameters:
            return None
        return self._atoms.make(Argument, (node,), bits=width, offset=offset).form

    def _special(self, words: tuple[Node, ...]) -> Form:
        name, value = words[0].detail, value_of(words)
        if name.partition(".")[0] in self._launch_state.windows and value is not None:
            return number(value, 32 * len(words))
        return self._atoms.make(Builtin, words, name=name).form

    def _constant(self, words: tuple[Node, ...], cell: Cell, address: Form) -> Form:
        bits, value = 8 * cell.size * len(words), value_of(words)
        offset = address.constant - self._launch_state.kernel.parameter_base
        if cell.bank == 0 and not address.terms and offset >= 0:
            return self._atoms.make(Argument, words, bits=bits, offset=offset).form
        if cell.bank == 0 and not address.terms and address.constant in self._launch_state.builtins:
            return self._atoms.make(
                Builtin, words[:1], name=self._launch_state.builtins[address.constant]
            ).form
        if cell.bank in (0, 2) and not address.terms and value is not None:  # the driver's or the compiler's
            return number(value, max(bits, 32))
        return self._atoms.make(Load, words, (address,), bits=bits, space="constant", bank=cell.bank).form

    def splits_arguments(self, low: Node) -> bool:
        """Whether the word after `low` belongs to another argument, so that the two are no pair."""
        if low.op != "bank" or low.detail.bank != 0:
            return False
        offset = low.detail.offset - self._launch_state.kernel.parameter_base
        return (
            low.detail.offset in self._launch_state.builtins
            or (offset, 4) in self._launch_state.kernel.parameters
        )


def _truncated(form: Form) -> Form:
    result = number(form.constant, 32)
    for atom, coefficient in form.terms.items():
        widened = atom.operands[0] if atom.kind is Sum else Form(32, {atom: 1})
        result += widened * coefficient
    return replace(result, pcs=(*form.pcs, *result.pcs), nodes=form.nodes[:1] if len(form.nodes) == 2 else ())
