"""From a slice of a run to source-like expressions."""

from tracer.sass.emulate.runner import Runner
from tracer.sass.emulate.slicing import Node, Slicer
from tracer.sass.expression import Expression, SpaceName
from tracer.sass.folding.folder import Folder
from tracer.sass.folding.forms import Atom, Form
from tracer.sass.folding.loops import Loops
from tracer.sass.folding.writing import Support, Writer

__all__ = ["Explainer", "Support"]


class Explainer:
    """Explains values as they stood at time `now`, at the instruction and the callers in `places`."""

    def __init__(
        self, runner: Runner, slicer: Slicer, support: Support, now: int, places: tuple[int, ...]
    ) -> None:
        machine = runner.machine
        self._slicer = slicer
        self._loops = Loops(machine.program, runner.branches, now, places)
        self._folder = Folder(machine.program, machine.launch_state, self._loops, runner.calls)
        variables = machine.launch_state.code.variables
        self._writer = Writer(support, variables, self._folder.turns.absorb, self._kept_going)

    def value(self, *words: Node) -> Expression:
        """One node, or a low and a high word."""
        return self._writer.write(
            self._folder.join(*words) if len(words) == 2 else self._folder.fold(words[0])
        )

    def address(self, node: Node, space: SpaceName) -> Expression:
        return self._writer.write(self._folder.leaves.address(self._folder.fold(node), space), signed=False)

    def space_of(self, generic_address: Node) -> SpaceName:
        return self._folder.leaves.space_of(self._folder.fold(generic_address))

    def base_words(self, address: Node) -> list[tuple[Node, int]]:
        """The words of a pointer that is the one unknown term of a known address, with their values."""
        form = self._folder.fold(address)
        unknown = [atom for atom in form.terms if atom.value is None]
        if address.value is None or len(unknown) != 1 or (form.terms[unknown[0]], unknown[0].bits) != (1, 64):
            return []
        value = address.value - ((form - unknown[0].form).computed or 0)
        words = unknown[0].nodes if len(unknown[0].nodes) == 2 else ()
        return [(word, value >> 32 * n & 0xFFFFFFFF) for n, word in enumerate(words) if word.value is None]

    def upper_half(self, low: Node, high: Node) -> Expression:
        """`high`, as the upper half of a 64-bit value if it is one."""
        return self._writer.write(self._folder.upper_half(low, high))

    def condition(self, node: Node, holds: bool) -> Expression:
        """Worded so that it is true."""
        return self._writer.write(self._folder.conditions.condition(node, holds), limit=40)

    def _kept_going(self, turn: Atom) -> Form | None:
        loop, lane = self._folder.turns.loop_of.get(turn, (None, 0))
        test = loop and self._loops.last_test(loop, lane)
        if not test or test.condition is None:
            return None
        return self._folder.conditions.condition(
            self._slicer.node(test.condition, lane), bool(test.taken >> lane & 1)
        )
