"""Tensor maps in words."""

from tracer.graph.descriptors import Descriptor, descriptors_of, is_tensor_copy
from tracer.report import quantities
from tracer.report.finding import Branch
from tracer.report.phrases import Phrases
from tracer.report.summary import Summary
from tracer.session.ledger import TensorShape
from tracer.source.type_names import name_in_symbol

_CHECK_THE_SHAPE = (
    "check the sizes, in elements, and the strides, in bytes, that the tensor map was encoded with"
)


def unsound(phrases: Phrases, descriptor: Descriptor) -> Summary:
    summary = _breach(phrases, descriptor)
    if descriptor.made is None:
        summary.evidence.append(
            "no recorded call encoded it, so its shape was read from its bytes (inferred)"
        )
    if not is_tensor_copy(phrases.stopped):
        summary.evidence.append("the access itself was not seen, so this rests on the arguments alone")
    elif not descriptor.is_named:
        summary.evidence.append("the registers no longer show that the faulting copy used this tensor map")
    return summary


def unexplained_copy(phrases: Phrases) -> Summary:
    """A tensor copy faulted, and no tensor map can be blamed."""
    named = next((d for d in descriptors_of(phrases.stopped) if d.is_named), None)
    if named is None or named.target.kind != "live":
        why = (
            "the size of its buffer is unknown"
            if named
            else "the tensor map that gave its addresses was not found"
        )
        return Summary(
            f"a bulk tensor copy faulted, and {why}",
            [_span(phrases, named)] if named else [],
            _CHECK_THE_SHAPE,
        )
    return Summary(
        f"a bulk tensor copy faulted, though {name_of(phrases, named)} stays inside its buffer",
        [_span(phrases, named)],
        "check the copy's tile and barrier in shared memory: their addresses, alignment and size",
    )


def story(phrases: Phrases, descriptor: Descriptor) -> Branch:
    made, encoded, buffer = descriptor.made, descriptor.encoded, descriptor.target.buffer
    children = [
        Branch(_shape(descriptor.shape), f"encoded at {phrases.called_at(encoded)}" if encoded else "")
    ]
    if made and made is not encoded:
        children.append(Branch(f"its address was replaced at {phrases.called_at(made)}"))
    if buffer:
        freed = f", freed at {phrases.called_at(buffer.freed)}" if buffer.freed else ""
        start, size = descriptor.target.start, descriptor.target.size
        children.append(
            Branch(
                f"its buffer is {start:#x} to {start + size:#x}",
                f"allocated at {phrases.called_at(buffer.allocation)}{freed}",
            )
        )
    return Branch(
        _span(phrases, descriptor).removeprefix("the tensor map `").replace("`", ""),
        f"given to {descriptor.scope.name}, {phrases.launched(descriptor.scope)}",
        certainty="observed" if made else "inferred",
        children=tuple(children),
    )


def name_of(phrases: Phrases, descriptor: Descriptor) -> str:
    scope, at = descriptor.scope, descriptor.location.at
    if descriptor.location.space == "argument":
        slot = scope.slot(at)
        name = slot.name.removesuffix(".opaque[0]").removesuffix("[byte 0]")
        is_its_own = slot.is_declared and (slot.field or not slot.offset)
        return f"the tensor map `{name}`" if is_its_own else f"the tensor map in {slot.position}"
    if descriptor.location.space == "constant":
        return "a tensor map in constant memory"
    if variable := phrases.stopped.evidence.code.global_at(at):
        return f"the tensor map in `{name_in_symbol(variable.name)}`"
    return f"the tensor map at {at:#x}"


def _breach(phrases: Phrases, descriptor: Descriptor) -> Summary:
    target, name, places = descriptor.target, name_of(phrases, descriptor), phrases.stopped.records.places
    if target.kind == "live":
        return _overrun(phrases, descriptor)
    if target.buffer and target.buffer.freed:
        if target.buffer.freed.number > (descriptor.scope.moment or 0):
            return Summary(
                f"the buffer of {name} was freed at {places.host(target.buffer.freed)}, after the launch",
                [_span(phrases, descriptor)],
                "free it on the kernel's own stream, or wait for the kernel first",
            )
        return Summary(
            f"{name} points into a buffer that was freed at {places.host(target.buffer.freed)}",
            [_span(phrases, descriptor)],
            "encode the tensor map again after a reallocation, or call `cuTensorMapReplaceAddress`",
        )
    what = "lies in no buffer that was recorded"
    if target.kind == "null":
        what = "is null or just above it"
    elif target.kind == "host":
        what = f"{'looks like' if target.by_appearance else 'is'} a host {target.region} address"
    return Summary(f"{name} starts at {descriptor.address:#x}, which {what}")


def _overrun(phrases: Phrases, descriptor: Descriptor) -> Summary:
    target, shape = descriptor.target, descriptor.shape
    end, places = target.start + target.size, phrases.stopped.records.places
    allocated = f", allocated at {places.host(target.buffer.allocation)}" if target.buffer else ""
    summary = Summary(
        f"{_span(phrases, descriptor)}, which ends {quantities.amount(descriptor.end - end)} past its "
        f"buffer; that has {quantities.exact_amount(target.size)}{allocated}",
        remedy=_CHECK_THE_SHAPE,
    )
    if axis := descriptor.overlong_axis:
        stride, data = shape.strides[axis - 1], shape.extent_below(axis)
        summary.evidence.append(
            f"one step along axis {axis} is {stride:,} bytes and already leaves the buffer; "
            f"the data in one step spans {quantities.counted(data, 'byte')}"
        )
    if inset := descriptor.address - target.start:
        summary.evidence.append(f"it starts at byte {inset:,} of the buffer")
    return summary


def _span(phrases: Phrases, descriptor: Descriptor) -> str:
    at_least = "at least " if descriptor.shape.is_interleaved else ""
    return f"{name_of(phrases, descriptor)} spans {at_least}{descriptor.address:#x} to {descriptor.end:#x}"


def _shape(shape: TensorShape) -> str:
    sizes = " x ".join(f"{size:,}" for size in shape.sizes)
    bits = shape.element_bits
    element = f"{bits} bits" if bits % 8 else quantities.counted(bits // 8, "byte")
    strides = quantities.listed([f"{stride:,}" for stride in shape.strides]) if shape.strides else ""
    stepping = (
        f", with {'strides' if shape.strides[1:] else 'a stride'} of {strides} bytes" if strides else ""
    )
    return f"{sizes} elements of {element}{stepping}"
