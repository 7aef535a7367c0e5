"""The pointer itself is wrong: null, the host's, freed, or into nothing."""

from tracer.graph.pointers import Pointer, Target
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.leads import Lead
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.sass.expression import Argument, Load
from tracer.sass.results import Access
from tracer.session.addresses import Buffer
from tracer.session.history import aligned_words
from tracer.session.ledger import Allocation, Copy, Launch

_OUT_OF_MEMORY = 2


def null_pointer(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    if pointer.base and pointer.target.kind == "wild" and (failed := _failed_allocation(case, pointer.base)):
        # A slice of an arena that was never allocated is its offset from null.
        is_slice = (pointer.base.node.value or 0) <= failed[0].size
        return _ignored_failure(case, pointer.base, *failed) if is_slice else None
    if pointer.target.kind != "null" or access.space != "global":
        return None
    if pointer.base is None:
        return Judgement(
            cause="null-pointer",
            adjective="null-pointer",
            summary=f"the address {quantities.pointer(access.address.value)} is null or just above it",
            leads=leads.for_index(case, case.frames, []) + leads.at_fault(case, "used the pointer"),
            remedy="give the pointer a buffer before it is used",
        )
    return null_base(case, pointer.base)


def null_base(case: Case, base: Term) -> Judgement:
    name = case.text(base)
    if failed := _failed_allocation(case, base):
        return _ignored_failure(case, base, *failed)
    birth = _birth(case, base, "passed the null pointer")
    set_at = [lead for lead in birth if lead.from_source and isinstance(base.node, Argument)]
    unused = _never_used(case)[-1:] if isinstance(base.node, Argument) else []
    lost = [
        lead for a in unused for lead in leads.at_event(case, a, "allocated a buffer that nothing is given")
    ]
    return Judgement(
        cause="null-pointer",
        adjective="null-pointer",
        evidence=[
            f"the buffer from {case.places.host(a)} is passed to no kernel: its pointer may have been lost"
            for a in unused
        ],
        firm=case.addresses.has_ledger and not _never_written(case, base),
        summary=f"`{name}` is null{_carrier(case, base)}",
        leads=(set_at + birth)[:1] + lost + birth + leads.at_fault(case, "used it unchecked"),
        remedy=f"give `{name}` a buffer before the launch, or test it for null in the kernel",
    )


def host_pointer(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    if pointer.target.kind != "host" or pointer.base is None:
        return None
    return host_base(case, pointer.base, pointer.target)


def host_base(case: Case, base: Term, target: Target) -> Judgement:
    name, field = case.text(base), case.formulas(base.scope).field_of(base.node)
    verb = "looks like" if target.by_appearance else "is"
    remedy = "pass a copy in memory from cudaMalloc or cudaMallocManaged"
    if isinstance(base.node, Load):
        remedy = "copying a table or a struct does not copy what it points to: put that on the GPU too"
    elif field and field.type.endswith("&"):
        remedy = f"`{name}` is a reference, so only an address reaches the GPU: hold the object by value"
    place = "static data" if target.region == "static data" else target.region
    return Judgement(
        cause="host-pointer",
        firm=not target.by_appearance,
        summary=f"`{name}` = {quantities.pointer(base.node.value)} {verb} a host {place} address"
        f"{_carrier(case, base)}",
        evidence=[]
        if target.by_appearance
        else [
            f"the host's memory map has its {place} at {target.start:#x} to {target.start + target.size:#x}"
        ],
        leads=_birth(case, base, "passed the host pointer"),
        remedy=remedy,
    )


def use_after_free(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    target, base, address = pointer.target, pointer.base, access.address.value
    if base is None or target.buffer is None:
        return None
    if target.kind == "freed":
        return freed_base(case, base, target.buffer)
    # Live at the launch and in bounds, so it can only have gone while the kernel was queued or running.
    later = next((b for b in case.addresses_at(None).freed if b.allocation is target.buffer.allocation), None)
    if (
        later
        and address is not None
        and later.holds(address, access.size)
        and "misaligned" not in case.exception
    ):
        verdict = freed_base(case, base, later)
        verdict.summary = f"`{case.text(base)}` was freed after the launch, before the kernel had finished"
        verdict.remedy = "free it on the kernel's own stream, or wait for the kernel first"
        return verdict
    return None


def freed_base(case: Case, base: Term, buffer: Buffer) -> Judgement:
    assert buffer.freed
    name, scope = case.text(base), base.scope
    evidence = [
        f"{quantities.exact_amount(buffer.size)} were allocated at {case.places.host(buffer.allocation)}, "
        f"freed at {case.places.host(buffer.freed)}, and then used by `{scope.name}`"
    ]
    remedy = "free the buffer only after its last use, and take pointers anew after a reallocation"
    if scope.replay:
        evidence.append("a graph replays the pointers that it was captured with")
        remedy = "keep the buffer alive as long as the graph, and copy new data into it, or capture again"
    return Judgement(
        cause="use-after-free",
        adjective="use-after-free",
        firm=True,
        summary=f"`{name}` points into a buffer that was freed at {case.places.host(buffer.freed)}",
        evidence=evidence,
        leads=_dropped(case, base, buffer)
        + leads.at_event(case, buffer.freed, "freed the buffer")
        + leads.callers_of(case, buffer.freed, "led to the free")[:1]
        + _birth(case, base, "passed the stale pointer", source_first=True)
        + leads.at_event(case, buffer.allocation, "allocated it"),
        remedy=remedy,
    )


def _dropped(case: Case, base: Term, block: Buffer) -> list[Lead]:
    """A pool gives a block back only after the program has let go of the tensor in it."""
    tensors = (b for b in reversed(case.addresses.freed) if b.allocation.kind == "tensor" and b is not block)
    tensor = next((b for b in tensors if b.holds(base.node.value or 0)), None)
    return leads.at_event(case, tensor.freed, "let go of the tensor") if tensor and tensor.freed else []


def stray_pointer(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    base = pointer.base
    if base is None or pointer.target.kind not in ("wild", "poison"):
        return None
    dropped = case.evidence.ledger and case.evidence.ledger.dropped
    return Judgement(
        cause="unknown",
        summary=f"`{case.text(base)}` = {quantities.pointer(base.node.value)} lies in no buffer that "
        "was recorded"
        f"{_carrier(case, base)}",
        evidence=["it may never have been set, or have been overwritten or moved far from its buffer"]
        + (["or its buffer was freed in the older history that was dropped"] if dropped else []),
        leads=_birth(case, base, "passed the pointer", source_first=True) + leads.at_fault(case, "used it"),
    )


def _failed_allocation(case: Case, base: Term) -> tuple[Allocation, bool] | None:
    """The failure that left this pointer null, and whether the source ties the two together."""
    moment = base.scope.moment or 0
    failures = [e for e in case.events if isinstance(e, Allocation) and e.result and e.number < moment]
    fed_by = {(lead.place.file, lead.place.line) for lead in _birth(case, base, "")}
    fed_by |= {(step.file, step.line) for step in leads.argument_steps(base)}
    for failure in reversed(failures):
        if any((frame.file, frame.line) in fed_by for frame in case.places.host_stack(failure) if frame.line):
            return failure, True
    # A framework retries after a failure, and a program may probe for the largest size that fits.
    retried = {
        e.stack
        for e in case.events
        if isinstance(e, Allocation) and e.result == 0 and failures and e.number > failures[-1].number
    }
    return (failures[-1], False) if failures and failures[-1].stack not in retried else None


def _ignored_failure(case: Case, base: Term, failure: Allocation, tied: bool) -> Judgement:
    site = case.sources.allocation(case.places.host_stack(failure))
    why = "out of memory" if failure.result == _OUT_OF_MEMORY else f"error {failure.result}"
    total = case.evidence.device.memory_bytes
    evidence = [
        f"it asked for {quantities.exact_amount(failure.size)}"
        + (f"; the GPU has {quantities.amount(total)}" if total else "")
    ]
    if site and site.checked is False:
        evidence.append("nothing looks at the status that it returned")
    return Judgement(
        cause="failed-allocation",
        adjective="null-pointer",
        firm=tied,
        summary=f"`{case.text(base)}` is "
        f"null{f' plus {base.node.value:,}' if base.node.value else ''}, "
        f"and the allocation at {case.places.host(failure)} "
        f"had failed ({why})",
        evidence=evidence,
        leads=leads.at_event(case, failure, f"failed to allocate {quantities.amount(failure.size)}")
        + leads.for_size(case, Buffer(failure), case.text(base))
        + _birth(case, base, "passed the null pointer"),
        remedy="check the allocation's status, and ask for less at a time",
    )


def _never_used(case: Case) -> list[Allocation]:
    """The program's live buffers that no launch and no copy has been given."""
    given = [word for e in case.events if isinstance(e, Launch) for word in aligned_words(e.arguments)]
    given += [e.destination for e in case.events if isinstance(e, Copy)]
    used = {buffer.start for address in set(given) if (buffer := case.addresses.live_at(address))}
    idle = (buffer.allocation for buffer in case.addresses.live if buffer.start not in used)
    own = (a for a in idle if a.kind in ("device", "pitched", "async") and not case.places.library_call(a))
    return sorted(own, key=lambda allocation: allocation.number)


def _never_written(case: Case, base: Term) -> bool:
    return isinstance(base.node, Load) and case.writer_of(base.node, base.scope).kind == "nothing"


def _birth(case: Case, base: Term, role: str, source_first: bool = False) -> list[Lead]:
    if not isinstance(base.node, Argument):
        return leads.for_loaded(case, base) + leads.at_node(case, base.node, "fetched the pointer")
    fed = leads.argument_steps(base)
    if not fed and base.scope.slot(base.node.offset).in_aggregate:
        # What a lambda captured has no operand at the launch, but its body names the variable.
        fed = [step for step in case.sources.feeding(case.frames) if not step.computes]
    steps = leads.from_steps(fed, "set", base.node)
    launch = leads.at_launch(base.scope, role)
    return steps[:1] + launch + steps[1:] if source_first else launch + steps


def _carrier(case: Case, base: Term) -> str:
    """How the pointer reached the kernel."""
    if not isinstance(base.node, Argument):
        return ", loaded from GPU memory" if isinstance(base.node, Load) else ""
    slot, launch = base.scope.slot(base.node.offset), leads.at_launch(base.scope, "")
    how = (
        f"carried at offset {slot.offset} inside by-value argument {slot.index + 1}"
        if slot.in_aggregate
        else f"passed as argument {slot.index + 1}"
    )
    return f", {how}" + (f" by the launch at {launch[0].place}" if launch else "")
