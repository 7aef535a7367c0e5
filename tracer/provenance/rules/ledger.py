"""What can still be said when the faulting address is unknown."""

from tracer import sass
from tracer.graph.pointers import classify
from tracer.graph.scope import Scope
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.leads import Lead
from tracer.provenance.rules import pointers
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.sass.expression import Argument
from tracer.session.addresses import Buffer
from tracer.session.ledger import Allocation, SlackWrite

_SUSPECTS_EXAMINED = 16


def slack_write(case: Case) -> Judgement | None:
    write = next((event for event in case.events if isinstance(event, SlackWrite)), None)
    allocation = next(
        (e for e in case.events if write and isinstance(e, Allocation) and e.number == write.allocation), None
    )
    if write is None or allocation is None or case.evidence.stop:
        return None
    buffer = Buffer(allocation)
    name = case.host_names.of_buffer(buffer)
    stores = [
        Lead(case.places.device(site.pc), "may have made the store", anchor=scope.launch)
        for scope in reversed(case.suspects[-_SUSPECTS_EXAMINED:])
        for offset, word in scope.words(8).items()
        if scope.function and buffer.holds(word)
        for site in sass.store_sites(case.evidence.code, scope.function, offset)
    ]
    past = write.offset - buffer.size
    side = f"{quantities.counted(past, 'byte') if past else 'just'} past the end"
    if write.offset < 0:
        side = f"{quantities.counted(-write.offset, 'byte')} before the start"
    return Judgement(
        cause="index-out-of-range",
        adjective="out-of-bounds",
        summary=f"something wrote {side} of `{name}`, which has {quantities.exact_amount(buffer.size)}",
        evidence=[f"the padding there no longer holds tracer's poison, but {write.data[:16].hex(' ')}"],
        leads=stores[:2]
        + leads.for_size(case, buffer, name)
        + _launches(case.suspects, "was given the buffer"),
        remedy="run again with --memcheck=sanitizer to stop at the store itself",
    )


def suspicious_argument(case: Case) -> Judgement | None:
    """A launch that was given a freed or a host pointer, or null after a failed allocation."""
    examined = case.distinct_suspects[-_SUSPECTS_EXAMINED:] + case.suspects[-_SUSPECTS_EXAMINED:]
    for scope in dict.fromkeys(examined):
        for term in pointer_arguments(scope):
            target = classify(case, term.node.value, case.addresses_at(scope.moment))
            field = case.formulas(scope).field_of(term.node)
            verdict = None
            if target.kind == "freed" and target.buffer:
                verdict = pointers.freed_base(case, term, target.buffer)
            elif target.kind == "host" and field:  # padding often holds stale host addresses
                verdict = pointers.host_base(case, term, target)
            elif target.kind == "null" and field:
                verdict = pointers.null_base(case, term)
                verdict = verdict if verdict.cause == "failed-allocation" else None
            if verdict:
                verdict.firm = False
                verdict.evidence.append(
                    "the access itself was not seen, so this rests on the arguments alone"
                )
                return verdict
    return None


def unknown(case: Case) -> Judgement:
    trace = case.trace
    if trace and trace.access and not trace.access.size:
        return _descriptor(case)
    if trace and trace.access and trace.access.address.value is not None:
        reason = (
            "the address lies in no unmapped range that the evidence shows"
            if case.addresses.has_ledger
            else "with no record of allocations, the size of the buffer and who wrote to it are unknown"
        )
    elif trace and trace.obstacles:
        reason = f"the address could not be recovered: {trace.obstacles[0]}"
    else:
        reason = "the faulting instruction's operands were not captured"
    return Judgement(
        cause="unknown",
        summary=reason,
        leads=leads.for_index(case, case.frames, [])[:1]
        + leads.at_fault(case, "faulted")
        + _launches(
            case.distinct_suspects, "launched the kernel" if case.scope else "may have launched the kernel"
        ),
    )


def _descriptor(case: Case) -> Judgement:
    """A tensor map starts with its buffer's address, which shows the argument that holds it."""
    holders = [
        word_argument(scope, offset, value)
        for scope in case.suspects
        for offset, value in scope.words(8).items()
        if scope.slot(offset).in_aggregate and case.addresses.live_at(value)
    ]
    made = [
        lead
        for term in holders[:1]
        for lead in leads.from_steps(leads.argument_steps(term), "set", term.node)
    ]
    return Judgement(
        cause="unknown",
        summary="a bulk tensor copy faulted; its addresses come from a descriptor, "
        "which tracer does not decode",
        leads=made[:1]
        + _launches(case.suspects, "launched the kernel")
        + leads.at_fault(case, "asked for the copy"),
        remedy="check the dimensions and the strides, in bytes, that were given to `cuTensorMapEncodeTiled`",
    )


def word_argument(scope: Scope, offset: int, value: int) -> Term:
    return Term(Argument(value=value, bits=64, certainty="observed", offset=offset), scope)


def pointer_arguments(scope: Scope) -> list[Term]:
    """The arguments that are pointers, or with no types to go by, that may be."""
    terms = []
    for offset, value in scope.words(8).items():
        field = scope.slot(offset).field
        if field.is_pointer if field else not scope.signature:
            terms.append(word_argument(scope, offset, value))
    return terms


def _launches(scopes: list[Scope], role: str) -> list[Lead]:
    return [
        lead for scope in reversed(scopes[-3:]) for lead in leads.at_launch(scope, f"{role} (`{scope.name}`)")
    ]
