"""Values that a loop steps: the chain of additions is walked without recursion, however long it is."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import gcd

from tracer.sass.emulate.history import Branch
from tracer.sass.emulate.slicing import Node, walk
from tracer.sass.isa.control_flow import Loop, Program
from tracer.sass.isa.induction import steps_of
from tracer.sass.isa.terms import Site, to_signed

_LONGEST_CYCLE = 80  # additions on the way from one turn's value to the next


@dataclass(frozen=True)
class Chain:
    """A value is `start`, plus each of `steps` so many times."""

    start: Node
    steps: list[tuple[Node, int]]
    each_step: list[Node]
    cycle: list[Node]  # the steps of one turn of the machine code
    loop: Loop | None  # that the cycle belongs to
    regular: bool  # each instruction added the same every time
    pcs: tuple[int, ...]


class Loops:
    """The loops of one lane, seen from the instruction at `places[0]` and its callers, at time `now`."""

    def __init__(self, program: Program, branches: list[Branch], now: int, places: tuple[int, ...]) -> None:
        self._program = program
        self._branches = branches[: bisect_left(branches, now + 1, key=lambda branch: branch.time)]
        self._places = places
        self._carriers: dict[Site, int | None] = {}
        self._steps: dict[Loop, dict[Site, int]] = {}

    def chain(self, top: Node, follows: Callable[[Node], bool]) -> Chain | None:
        """`follows` says whether an earlier addition was made at the same width."""
        links: list[tuple[Node, int]] = []
        counts: Counter[Site] = Counter()
        node = top
        while node.op == "add" and follows(node) and (index := self._carrier(node)) is not None:
            links.append((node, index))
            counts[node.site] += 1
            if len(links) > _LONGEST_CYCLE and counts[top.site] == 1:
                return None
            node = _through_pairs(node.args[index], follows)
        if not links or not (counts[top.site] > 1 or self._is_first_step(top)):
            return None
        loop = self.around(top)
        while len(links) > 1 and counts[links[-1][0].site] == 1 and not (loop and links[-1][0].pc in loop):
            links.pop()
        return self._summarise(links, counts)

    def _summarise(self, links: list[tuple[Node, int]], counts: Counter[Site]) -> Chain:
        steps: dict[tuple[Site, int], tuple[Node, int]] = {}
        regular = True
        for node, carrier in links:
            for index, arg in enumerate(node.args):
                if index != carrier:
                    first, count = steps.get((node.site, index), (arg, 0))
                    steps[node.site, index] = (first, count + 1)
                    regular &= arg is first or (arg.value is not None and arg.value == first.value)
        commonest = counts.most_common(1)[0][0]
        positions = [n for n, (node, _) in enumerate(links) if node.site == commonest][:8]
        loop = self.around(links[positions[0]][0])
        spans = [links[a:b] for a, b in pairwise(positions)]
        turn = min(spans, key=len, default=[link for link in links if loop and link[0].pc in loop])
        last, carrier = links[-1]
        pcs = tuple(dict.fromkeys(node.pc for node, _ in links))
        return Chain(
            last.args[carrier], list(steps.values()), _steps_in(links), _steps_in(turn), loop, regular, pcs
        )

    def _carrier(self, node: Node) -> int | None:
        """Which operand brings the running value."""
        if (index := self._step_operand(node)) is not None:
            return index
        variable = [index for index, arg in enumerate(node.args) if arg.op != "constant"]
        if len(variable) < 2:
            return variable[0] if variable else 0
        if node.site not in self._carriers:
            self._carriers[node.site] = next((i for i in variable if _repeats(node.site, node.args[i])), None)
        known = self._carriers[node.site]
        if known is not None:
            return known
        return max(
            variable, key=lambda i: (node.args[i].op in ("pair", "add", "low"), -abs(i - len(variable)))
        )

    def _step_operand(self, node: Node) -> int | None:
        """Where the running value enters, if the code shows that a loop steps a variable here."""
        for loop in self._program.loops_around(node.pc):
            if loop not in self._steps:
                self._steps[loop] = steps_of(self._program, loop)
            if node.site in self._steps[loop]:
                return self._steps[loop][node.site]
        return None

    def _is_first_step(self, top: Node) -> bool:
        """A step of a loop's variable that was made once, in a turn that is now complete."""
        return self._step_operand(top) is not None and not self.is_mid_turn(top)

    def around(self, node: Node) -> Loop | None:
        return next(iter(self._program.loops_around(node.pc)), None)

    def _went_round(self, loop: Loop, node: Node) -> bool:
        later = self._branches[bisect_left(self._branches, node.time, key=lambda branch: branch.time) :]
        return any(branch.target == loop.head and branch.taken >> node.lane & 1 for branch in later)

    def is_mid_turn(self, node: Node) -> bool:
        """Whether `node` stepped a value in a turn that is not complete."""
        loop = self.around(node)
        return (
            loop is not None and any(pc in loop for pc in self._places) and not self._went_round(loop, node)
        )

    def last_test(self, loop: Loop, lane: int) -> Branch | None:
        """The latest branch that could have ended the loop, and did not."""
        for branch in reversed(self._branches):
            if branch.condition and branch.pc in loop and branch.lanes >> lane & 1:
                leaves = branch.target is None or branch.target not in loop
                taken = branch.taken >> lane & 1
                if (branch.target == loop.head and taken) or (leaves and not taken):
                    return branch
        return None

    def unrolling(self, loop: Loop | None) -> int:
        """How many copies of the source's body the loop holds: each access appears that many times."""
        if loop is None:
            return 1
        code = self._program.code
        accesses: Counter[object] = Counter()
        strides = []
        for pc, instruction in self._program.instructions(loop.body):
            accesses.update((code.chain_at(pc), t.kind, t.space, t.size) for t in instruction.transfers)
            for slot, term in instruction.assignments:
                if (
                    term.op == "add"
                    and term.slots == (slot,)
                    and term.args[-1].op == "constant"
                    and len(term.args) == 2
                ):
                    strides.append(abs(to_signed(term.args[-1].detail, 32)))
        return gcd(*accesses.values(), *strides) or 1


def _steps_in(links: list[tuple[Node, int]]) -> list[Node]:
    return [arg for node, carrier in links for index, arg in enumerate(node.args) if index != carrier]


def _through_pairs(node: Node, follows: Callable[[Node], bool]) -> Node:
    while node.op in ("low", "pair") and follows(node):
        node = node.args[0]
    return node


def _repeats(site: Site, start: Node) -> bool:
    def onward(node: Node) -> tuple[Node, ...]:
        return node.args if node.op == "add" else node.args[:1] if node.op in ("low", "pair") else ()

    return any(node.site == site for node in walk([start], onward, 4 * _LONGEST_CYCLE))
