"""Summaries of an access whose pointer was itself wrong."""

from tracer.diagnosis.requirements import Requirement
from tracer.graph.declared import field_of
from tracer.graph.pointers import Target
from tracer.graph.scope import Term
from tracer.report import quantities
from tracer.report.phrases import Phrases
from tracer.report.summary import Summary
from tracer.sass.expression import Argument, Load
from tracer.sass.results import Access
from tracer.session.addresses import Buffer
from tracer.session.ledger import Allocation, Free

_OUT_OF_MEMORY = 2


def misaligned(access: Access) -> Summary:
    address, size = access.address.value, access.size
    where = (
        "the address is not on one"
        if address is None
        else f"{quantities.pointer(address)} is {address % size} past one"
    )
    return Summary(f"an access of {size} bytes needs a boundary of {size}, and {where}")


def null(phrases: Phrases, requirement: Requirement) -> Summary:
    if base := requirement.base:
        return Summary(f"`{phrases.text(base)}` is null{_carrier(phrases, base)}")
    address = requirement.access.address.value if requirement.access else None
    return Summary(f"the address {quantities.pointer(address)} is null or just above it")


def on_the_host(phrases: Phrases, base: Term, target: Target) -> Summary:
    name, field = phrases.text(base), field_of(phrases.stopped.evidence.code, base.scope, base.node)
    mapped = (
        f"the host's memory map has its {target.region} "
        f"at {target.start:#x} to {target.start + target.size:#x}"
    )
    evidence = [] if target.by_appearance else [mapped]
    remedy = "pass a copy in memory from cudaMalloc or cudaMallocManaged"
    if isinstance(base.node, Load):
        remedy = "copying a table or a struct does not copy what it points to: put that on the GPU too"
    elif member := phrases.stopped.records.sources.captured_member(phrases.stopped.frames):
        evidence.insert(
            0, f"the lambda names the member `{member}`, so it captured `this` (read from source)"
        )
        remedy = "copy the members to locals before the lambda, or capture `*this`"
    elif field and field.type.endswith("&"):
        remedy = f"`{name}` is a reference, so only an address reaches the GPU: hold the object by value"
    return Summary(
        f"`{name}` = {quantities.pointer(base.node.value)} {'looks like' if target.by_appearance else 'is'} "
        f"a host {target.region} address{_carrier(phrases, base)}",
        evidence,
        remedy,
    )


def freed(phrases: Phrases, base: Term, buffer: Buffer, free: Free) -> Summary:
    places, scope, name = phrases.stopped.records.places, base.scope, phrases.text(base)
    life = (
        f"{quantities.exact_amount(buffer.size)} were allocated at {places.host(buffer.allocation)}, "
        f"freed at {places.host(free)}"
    )
    if free.number > (scope.moment or 0):
        return Summary(
            f"`{name}` was freed after the launch, before the kernel had finished",
            [life],
            "free it on the kernel's own stream, or wait for the kernel first",
        )
    summary = Summary(
        f"`{name}` points into a buffer that was freed at {places.host(free)}",
        [f"{life}, and then used by `{scope.name}`"],
        "free the buffer only after its last use, and take pointers anew after a reallocation",
    )
    if scope.replay:
        summary.evidence.append("a graph replays the pointers that it was captured with")
        summary.remedy = (
            "keep the buffer alive as long as the graph, and copy new data into it, or capture again"
        )
    return summary


def never_allocated(phrases: Phrases, base: Term, failure: Allocation) -> Summary:
    records = phrases.stopped.records
    site, total = (
        records.sources.allocation(records.places.host_stack(failure)),
        records.evidence.device.memory_bytes,
    )
    why = "out of memory" if failure.result == _OUT_OF_MEMORY else f"error {failure.result}"
    asked = f"it asked for {quantities.exact_amount(failure.size)}"
    evidence = [asked + (f"; the GPU has {quantities.amount(total)}" if total else "")]
    if site and site.checked is False:
        evidence.append("nothing looks at the status that it returned")
    offset = f" plus {base.node.value:,}" if base.node.value else ""
    return Summary(
        f"`{phrases.text(base)}` is null{offset}, "
        f"and the allocation at {records.places.host(failure)} had failed ({why})",
        evidence,
        "check the allocation's status, and ask for less at a time",
    )


def stray(phrases: Phrases, base: Term) -> Summary:
    ledger, address = phrases.stopped.evidence.ledger, quantities.pointer(base.node.value)
    if isinstance(base.node, Load):
        return Summary(
            f"the pointer loaded from `{phrases.text(base)}` is {address}, which lies in no buffer"
        )
    evidence = ["it may never have been set, or have been overwritten or moved far from its buffer"]
    evidence += (
        ["or its buffer was freed in the older history that was dropped"] if ledger and ledger.dropped else []
    )
    return Summary(
        f"`{phrases.text(base)}` = {address} lies in no buffer that was recorded{_carrier(phrases, base)}",
        evidence,
    )


def _carrier(phrases: Phrases, base: Term) -> str:
    """How the pointer reached the kernel."""
    if not isinstance(base.node, Argument):
        return ", loaded from GPU memory" if isinstance(base.node, Load) else ""
    slot, launch = base.scope.slot(base.node.offset), base.scope.launch
    how = f"passed as argument {slot.index + 1}"
    if slot.in_aggregate:
        how = f"carried at offset {slot.offset} inside by-value argument {slot.index + 1}"
    return f", {how}" + (f" by the launch at {phrases.stopped.records.places.host(launch)}" if launch else "")
