"""Where a pointer came from, and what it points into."""

from dataclasses import dataclass
from typing import Literal

from tracer.graph.records import Records
from tracer.graph.scope import Term
from tracer.graph.terms import signed, split
from tracer.graph.writers import is_poison
from tracer.sass.expression import Argument, Expression, Operation
from tracer.session.addresses import Buffer
from tracer.session.evidence import HostRegion

_NULL_PAGE = 1 << 16
_MAIN_STACK = range(0x7FFC_0000_0000, 0x8000_0000_0000)
_PROGRAM_HEAP = range(0x5500_0000_0000, 0x6600_0000_0000)


@dataclass(frozen=True)
class Target:
    """ "outside" is in no allocation, but in the unmapped reservation that guards `buffer`."""

    kind: Literal["live", "freed", "outside", "host", "null", "poison", "wild", "unknown"]
    start: int = 0
    size: int = 0
    buffer: Buffer | None = None
    region: str = ""
    by_appearance: bool = False  # with no memory map, judged from where Linux puts such memory
    is_pooled: bool = False  # `start` and `size` are those of one array in `buffer`, a pool's block


@dataclass(frozen=True)
class Pointer:
    """An address as base plus offset, followed into the parent kernel if one computed the base."""

    base: Term | None
    parts: tuple[tuple[int, Term], ...]
    offset: int | None  # from the base
    target: Target

    @property
    def position(self) -> int | None:
        """Of the access, from the start of its buffer."""
        if self.base is None or self.base.node.value is None or self.offset is None:
            return None
        return self.base.node.value + self.offset - self.target.start


def follow(records: Records, address: Term) -> Pointer:
    parts: list[tuple[int, Term]] = []
    base: Term | None = None
    inner: Term | None = address
    while inner:
        pieces = split(inner.node)
        parts += [(coefficient, Term(term, inner.scope)) for coefficient, term in pieces.terms]
        base = Term(pieces.base, inner.scope) if pieces.base else None
        inner = base and _behind(base)
    value, start = address.node.value, base.node.value if base else None
    offset = None if value is None or start is None else signed(value - start)
    target = classify(records, start if base else value, (base or address).scope.moment)
    return Pointer(base, tuple(parts), offset, target)


def passed_by_parent(term: Term) -> Term | None:
    launch, parent = term.scope.device_launch, term.scope.parent
    if isinstance(term.node, Argument) and launch and parent and term.node.offset in launch.arguments:
        return Term(launch.arguments[term.node.offset], parent)
    return None


def classify(records: Records, value: int | None, moment: int | None) -> Target:
    addresses, evidence = records.addresses_at(moment), records.evidence
    if value is None:
        return Target("unknown")
    value %= 1 << 64
    if variable := evidence.code.global_at(value):
        return Target("live", variable.address, variable.size, addresses.live_at(value))
    if buffer := addresses.live_at(value):
        if span := records.tensors.pooled_span(buffer.allocation, value):
            return Target("live", span.start, len(span), buffer, is_pooled=True)
        return Target("live", buffer.start, buffer.size, buffer)
    if buffer := addresses.freed_at(value):
        return Target("freed", buffer.start, buffer.size, buffer)
    if value < _NULL_PAGE:
        return Target("null")
    if is_poison(evidence, value, 64):
        return Target("poison")
    if region := addresses.host_region_at(value):
        return Target("host", region.start, region.end - region.start, region=_region_name(region))
    for buffer in addresses.live:
        guard = buffer.allocation.guard
        if value == buffer.end or (guard and guard.reserved_start <= value < guard.reserved_end):
            return Target("outside", buffer.start, buffer.size, buffer)
    if not evidence.host_map and (value in _MAIN_STACK or value in _PROGRAM_HEAP):
        return Target("host", region="stack" if value in _MAIN_STACK else "heap", by_appearance=True)
    return Target("wild" if addresses.has_ledger else "unknown")


def _behind(base: Term) -> Term | None:
    """The pointer that this one was made from: the parent kernel's, the one chosen, or the one rounded."""
    node: Expression = base.node
    if isinstance(node, Operation) and node.operator in ("select", "shuffle", "&"):
        inputs = [
            operand
            for operand in node.inputs
            if (operand.bits == 64 and operand.operands) or isinstance(operand, Argument)
        ]
        return Term(inputs[-1], base.scope) if inputs else None
    return passed_by_parent(base)


def _region_name(region: HostRegion) -> str:
    if region.name in ("[stack]", "[heap]"):
        return region.name.strip("[]")
    return "static data" if region.name.startswith("/") and not region.name.startswith("/dev/") else "memory"
