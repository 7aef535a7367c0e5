"""Backward recomputation: works out values that re-execution could not know from registers that survived."""

from collections.abc import Iterable, Iterator

from tracer.sass.runtime import is_allocator
from tracer.sass.slicing import Node, walk
from tracer.sass.terms import to_signed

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
        open_nodes = set(_unknown_behind(wanted))
        self.is_complete &= len(open_nodes) < _MAX_NODES
        if not open_nodes:
            return
        facts = [
            (node, value)
            for node, value in registers
            if node.op in ("result", "atomic") or not open_nodes.isdisjoint(_unknown_behind([node], 60))
        ]
        open_nodes.update(_unknown_behind(node for node, _ in facts))
        nodes = sorted(open_nodes, key=lambda node: (node.order, node.lane, node.op, node.term.slots))
        for node, value in facts:
            if node.value is None:
                node.value = value
                self.observed.add(node)
        self.derived.update(_propagate(nodes))
        for node in reversed(nodes):
            self._try(nodes, _lost_bits(node))
        for node in nodes:
            self._try(nodes, _as_in_memory(node))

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
            filled = [*results, *_propagate(nodes)] if results else []
            if results and address.value is not None and address.value < (results[0].args[0].value or 0):
                self.assumed.update(filled)
                self.supposed_null = True
            else:
                for node in filled:
                    node.value = None

    def _try(self, nodes: list[Node], guesses: Iterable[tuple[Node, int]]) -> None:
        """Keeps the first guess that adds no contradiction."""
        before = None
        for node, value in guesses:
            before = _contradictions(nodes) if before is None else before
            node.value = value
            filled = [node, *_propagate(nodes)]
            if _contradictions(nodes) <= before:
                self.assumed.update(filled)
                return
            for each in filled:
                each.value = None


def _unknown_behind(roots: Iterable[Node], limit: int = _MAX_NODES) -> Iterator[Node]:
    def onward(node: Node) -> Iterable[Node]:
        return () if node.op == "lost" else (arg for arg in node.args if arg.value is None)

    return walk((root for root in roots if root.value is None), onward, limit)


def _propagate(nodes: list[Node]) -> list[Node]:
    """Forwards and backwards, until nothing more follows."""
    filled: list[Node] = []
    while True:
        count = len(filled)
        for node in nodes:
            if node.value is None:
                node.value = node.compute()
                filled += [node] if node.value is not None else []
        halves = {(node.args[0], node.op): node.value for node in nodes if node.op in ("low", "high")}
        for node in reversed(nodes):
            for arg, value in _invert(node, halves):
                if arg.value is None:
                    arg.value = value & (1 << arg.bits) - 1
                    filled.append(arg)
        if len(filled) == count:
            return filled


def _invert(node: Node, halves: dict[tuple[Node, str], int | None]) -> list[tuple[Node, int]]:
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
    if node.op == "low" and (upper := halves.get((args[0], "high"))) is not None:
        return [(args[0], result | upper << 32)]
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


def _contradictions(nodes: list[Node]) -> int:
    return sum(node.value is not None and node.compute() not in (None, node.value) for node in nodes)
