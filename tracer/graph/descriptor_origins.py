"""A tensor map in the graph: the calls that made it, the lines that fed them, and its buffer."""

from typing import NamedTuple

from tracer.graph.descriptors import Descriptor
from tracer.graph.host import HostBuilder
from tracer.graph.model import Provenance, Role, Value
from tracer.graph.records import Records
from tracer.session.ledger import TensorMap
from tracer.source import Operand

_OPERAND_COUNTS = {
    "cuTensorMapEncodeTiled": 12,
    "cuTensorMapEncodeIm2col": 15,
    "cuTensorMapEncodeIm2colWide": 16,
}


class EncodingSite(NamedTuple):
    element_type: Operand
    rank: Operand
    address: Operand
    sizes: Operand
    strides: Operand


def encoding_site(records: Records, event: TensorMap) -> EncodingSite | None:
    """None when the user's line does not make the driver's call itself."""
    operands = records.sources.call(records.places.host_stack(event))
    return EncodingSite(*operands[1:6]) if len(operands) == _OPERAND_COUNTS.get(event.api) else None


def add_descriptor(
    records: Records, provenance: Provenance, host: HostBuilder, descriptor: Descriptor
) -> None:
    fault, scope, made, encoded = provenance.fault, descriptor.scope, descriptor.made, descriptor.encoded
    # Only the address can be at fault where it lies in no live buffer.
    role: Role = "address" if descriptor.target.kind == "live" else "base"
    host.launch(scope, fault, "ran")
    # No likely size or address would suit a tensor whose first step leaves the buffer.
    if descriptor.target.buffer and not descriptor.overlong_axis:
        host.buffer(descriptor.target.buffer, fault, "bounds")
    if encoded and (encoded is made or role == "address"):
        doubts_address = encoded is made and not descriptor.overlong_axis
        _add_encoding(records, host, encoded, fault, role, doubts_address)
    if made and made is not encoded:
        value, _ = host.event(made, fault, role)
        host.whole_line(value.stack, value, "base")
    if made is None and descriptor.location.space == "argument":
        host.operand(scope.operand(scope.slot(descriptor.location.at)), fault, role)
    if made is None and scope.launch and records.is_library(scope.launch):
        host.whole_line(scope.launch_stack, fault, role)


def _add_encoding(
    records: Records, host: HostBuilder, event: TensorMap, use: Value, role: Role, doubts_address: bool
) -> None:
    value, _ = host.event(event, use, role)
    site = encoding_site(records, event)
    if site is None:
        host.whole_line(value.stack, value, "operand")
        return
    if doubts_address:
        host.operand(site.address, value, "base")
    if role == "address":
        host.operand(site.element_type, value, "operand")
        host.operand(site.rank, value, "operand")
        host.elements(site.sizes, value, "operand")
        host.elements(site.strides, value, "operand")
