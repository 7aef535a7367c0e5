"""Backward recomputation: works out values that re-execution could not know from registers that survived."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tracer.sass.emulate.device_runtime import is_allocator
from tracer.sass.emulate.slicing import Node, walk
from tracer.sass.isa.terms import to_signed

_MAX_NODES = 1500
_MAX_GUESSED_BITS = 6


class Solver:
    """Fills in the `value` of nodes, and remembers how sure each is."""

    def __init__(self) -> None:
        self.observed: set[Node] = set()  # found in a real register
        self.derived: set[Node] = set()  # follows exactly from such values
        self.assumed: set[Node] = set()  # rests on a guess, or on memory as it is now
        self.is_complete = True  # no limit has left unknown nodes out
        self.supposed_null = False

    def solve(self, wanted: Iterable[Node], registers: Iterable[tuple[Node, int]]) -> None:
        """`registers` pairs each unknown node that a register held at the stop with the real value."""
        # Not a set: the order of the guesses decides which are kept, and must be the same in every replay.
        open_nodes = dict.fromkeys(_unknown_behind(wanted))
        self.is_complete &= len(open_nodes) < _MAX_NODES
        if not open_nodes:
            return
        facts = [
            (node, value)
            for node, value in registers
            if node.op in ("result", "atomic")
            or not open_nodes.keys().isdisjoint(_unknown_behind([node], 60))
        ]
        open_nodes |= dict.fromkeys(_unknown_behind(node for node, _ in facts))
        nodes = sorted(open_nodes, key=lambda node: (node.order, node.lane, node.op, node.term.slots))
        for node, value in facts:
            if node.value is None:
                node.value = value
                self.observed.add(node)
        equations = _Equations(nodes)
        self.derived.update(equations.propagate(nodes))
        for node in reversed(nodes):
            self._try(equations, _lost_bits(node))
        for node in nodes:
            self._try(equations, _as_in_memory(node))

    def infer(self, facts: Iterable[tuple[Node, int]], source: Node) -> None:
        """Takes values that follow exactly from that of `source`."""
        for node, value in facts:
            node.value = value
            (self.assumed if source in self.assumed else self.derived).add(node)

    def suppose_null(self, addresses: Iterable[Node]) -> None:
        """An access that faults within the size asked of an allocator must have been given a null."""
        for address in addresses:
            nodes = sorted(_unknown_behind([address]), key=lambda node: node.order)
            results = [node for node in nodes if node.op == "result" and is_allocator(node.detail[0])]
            for result in results:
                result.value = 0
            filled = [*results, *_Equations(nodes).propagate(nodes)] if results else []
            if results and address.value is not None and address.value < (results[0].args[0].value or 0):
                self.assumed.update(filled)
                self.supposed_null = True
            else:
                for node in filled:
                    node.value = None

    def _try(self, equations: "_Equations", guesses: Iterable[tuple[Node, int]]) -> None:
        """Keeps the first guess that adds no contradiction."""
        for node, value in guesses:
            node.value = value
            filled = [node, *equations.propagate([node])]
            contradicted = list(filter(_is_contradicted, equations.around(filled)))
            values = [each.value for each in filled]
            for each in filled:
                each.value = None
            if all(map(_is_contradicted, contradicted)):
                for each, found in zip(filled, values, strict=True):
                    each.value = found
                self.assumed.update(filled)
                return


class _Equations:
    """Each node ties its value to those of its operands. A new value bears only on the nodes around it."""

    def __init__(self, nodes: list[Node]) -> None:
        self._order = {node: position for position, node in enumerate(nodes)}
        self._users: dict[Node, list[Node]] = defaultdict(list)
        for node in nodes:
            for arg in node.args:
                self._users[arg].append(node)

    def around(self, changed: Iterable[Node]) -> list[Node]:
        """Operands come before their users. The two halves of one value count as neighbours."""
        near: set[Node] = set()
        for node in changed:
            near.update([node], self._users[node], self._users[node.args[0]] if node.op == "high" else ())
        return sorted(near & self._order.keys(), key=self._order.__getitem__)

    def propagate(self, changed: list[Node]) -> list[Node]:
        """Forwards and backwards, until nothing more follows."""
        filled: list[Node] = []
        while changed:
            computed = self._forwards(changed)
            filled += computed
            count = len(filled)
            for node in reversed(self.around([*changed, *computed])):
                for arg, value in _invert(node, self._upper_half(node)):
                    if arg.value is None:
                        arg.value = value & (1 << arg.bits) - 1
                        filled.append(arg)
            changed = filled[count:]
        return filled

    def _forwards(self, changed: list[Node]) -> list[Node]:
        computed: list[Node] = []
        pending = self.around(changed)
        for node in pending:
            if node.value is None and (value := node.compute()) is not None:
                node.value = value
                computed.append(node)
                pending += self._users[node]
        return computed

    def _upper_half(self, low: Node) -> int | None:
        halves = self._users[low.args[0]] if low.op == "low" else ()
        return next((half.value for half in halves if half.op == "high" and half.value is not None), None)


def _unknown_behind(roots: Iterable[Node], limit: int = _MAX_NODES) -> Iterator[Node]:
    def onward(node: Node) -> Iterable[Node]:
        return () if node.op == "lost" else (arg for arg in node.args if arg.value is None)

    return walk((root for root in roots if root.value is None), onward, limit)


def _invert(node: Node, upper_half: int | None) -> list[tuple[Node, int]]:
    """Operands that a known result determines."""
    result, args = node.value, node.args
    unknown = [arg for arg in args if arg.value is None]
    if result is None or not unknown:
        return []
    known = [arg.value for arg in args if arg.value is not None]
    if node.op == "pair":
        return [(args[0], result), (args[1], result >> 32)]
    if node.op == "select" and args[0].value is not None:
        return [(args[1] if args[0].value else args[2], result)]
    if node.op == "shuffle" and args[1].value is not None:
        return [(args[0], result)]
    if node.op == "low" and upper_half is not None:
        return [(args[0], result | upper_half << 32)]
    if len(unknown) > 1:
        return []
    if node.op == "mul" and known[0] and node.bits == 64 and unknown[0].op in ("sext", "zext"):
        quotient, remainder = divmod(to_signed(result, 64), to_signed(known[0], 64))
        return [] if remainder else [(unknown[0], quotient)]
    if node.op == "mul" and known[0] & 1:
        return [(unknown[0], result * pow(known[0], -1, 1 << node.bits))]
    operand = {
        "add": result - sum(known),
        "xor": result ^ sum(known),
        "neg": -result,
        "not": ~result,
        "sext": result,
        "zext": result,
    }.get(node.op)
    return [] if operand is None else [(unknown[0], operand)]


def _lost_bits(node: Node) -> Iterator[tuple[Node, int]]:
    """Operands that a result determines except for their top bits, the smallest first."""
    unknown = [arg for arg in node.args if arg.value is None]
    if node.value is None or len(unknown) != 1:
        return
    known = [arg.value for arg in node.args if arg.value is not None]
    if node.op == "low" and (inner := _truncated_operand(node)):
        yield inner
    if node.op == "shl" and unknown[0] is node.args[0] and known[0] < node.bits:
        factor = 1 << known[0]
    elif node.op == "mul" and known[0]:
        factor = known[0]
    else:
        return
    yield from ((unknown[0], value) for value in _cofactors(node.value, factor, node.bits))


def _cofactors(product: int, factor: int, bits: int) -> list[int]:
    lost = (factor & -factor).bit_length() - 1
    if product % (1 << lost):
        return []
    period = 1 << bits - lost
    first = (product >> lost) * pow(factor >> lost, -1, period) % period
    tops = range(1 << lost) if lost <= _MAX_GUESSED_BITS else (0, (1 << lost) - 1, (1 << lost - 1) - 1)
    return sorted((first + top * period for top in tops), key=lambda value: abs(to_signed(value, bits)))


def _truncated_operand(node: Node) -> tuple[Node, int] | None:
    """From only the low word of base + scale*index, the index that is nearest to zero."""
    total = node.args[0]
    unknown = [arg for arg in total.args if arg.value is None]
    if total.op != "add" or len(unknown) != 1 or unknown[0].op != "mul" or node.value is None:
        return None
    return unknown[0], to_signed(node.value - sum(arg.value or 0 for arg in total.args), 32) % (1 << 64)


def _as_in_memory(node: Node) -> Iterator[tuple[Node, int]]:
    if node.op == "load" and node.value is None and (value := node.in_memory()) is not None:
        yield node, value


def _is_contradicted(node: Node) -> bool:
    return node.value is not None and node.compute() not in (None, node.value)
