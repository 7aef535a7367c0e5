"""The tensors that a rerun saw given to the failing operator, placed at this run's addresses."""

from collections.abc import Iterator
from math import isnan

from msgspec.structs import replace

from tracer.graph.scope import Scope
from tracer.graph.stopped import Stopped
from tracer.graph.terms import as_float, nodes_of, split
from tracer.sass.expression import Load
from tracer.session.operators import Operand
from tracer.session.tensors import Sighting, Tensor


def rerun_sightings(stopped: Stopped) -> Iterator[Sighting]:
    fault, scope = stopped.evidence.operators, stopped.scope
    if not (fault and scope and scope.launch):
        return
    placed = [
        *_by_parameter(scope, fault.operands),
        *(_by_load(stopped, fault.element) if fault.element else ()),
    ]
    for tensor in dict.fromkeys(placed):
        buffer = stopped.records.addresses_at(scope.launch.number).live_at(tensor.address)
        if buffer and buffer.holds(tensor.span.start, len(tensor.span)):
            yield Sighting(tensor, buffer.allocation.number, scope.launch.number)


def _by_parameter(scope: Scope, operands: list[Operand]) -> Iterator[Tensor]:
    """A Triton kernel's arguments have the same names in both runs."""
    tensors = {operand.parameter: operand.tensor for operand in operands}
    for offset, word in scope.words(8).items():
        if (slot := scope.slot(offset)).is_declared and slot.name in tensors:
            yield replace(tensors[slot.name], address=word)


def _by_load(stopped: Stopped, element: Operand) -> Iterator[Tensor]:
    """The operator may have given its kernel a contiguous copy, whose elements lie otherwise."""
    for load in nodes_of(stopped.root.node, Load) if stopped.root else ():
        base, address = split(load.address).base, load.address.value
        if base and base.value and address and element.value is not None:
            tensor = replace(element.tensor, address=base.value)
            at = tensor.coordinates(address)
            is_there = at == element.at or (at is not None and tensor.is_contiguous)
            if is_there and _has_read(load, element.value, address - base.value, tensor):
                yield tensor


def _has_read(load: Load, value: float, offset: int, tensor: Tensor) -> bool:
    """A kernel may load just one half of an index."""
    if load.value is None or load.bits > 8 * tensor.item_size:
        return False
    if isinstance(value, int):
        return ((value >> 8 * (offset % tensor.item_size)) - load.value) % (1 << load.bits) == 0
    return load.bits == 8 * tensor.item_size and (
        as_float(load) == value or (isnan(value) and isnan(as_float(load)))
    )
