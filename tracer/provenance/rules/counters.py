"""Indices that re-execution cannot give: tickets from an atomic counter, and values that are gone."""

import math

from tracer.graph.pointers import Pointer
from tracer.graph.terms import carriers, heaviest_path
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.sass.expression import Load, Operation
from tracer.sass.results import Access
from tracer.session.ledger import Copy, Memset


def counter_past_capacity(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    """A queue that is filled through atomicAdd got more items than it has slots."""
    base, buffer, position = pointer.base, pointer.target.buffer, pointer.position
    if base is None or buffer is None or pointer.target.kind != "live":
        return None
    if position is not None and position <= buffer.size - access.size:
        return None
    terms = tuple((c, part.node) for c, part in pointer.parts)
    driving = carriers(terms) if position is None else heaviest_path(terms)
    ticket = next((n for n in driving if isinstance(n, Operation) and n.operator == "atomic"), None)
    if ticket is None:
        return None
    name = case.text(base)
    counter = case.text(Term(ticket, base.scope))
    got = "" if ticket.value is None else f" is {quantities.number(ticket.value)}, and"
    taken = leads.at_node(case, ticket, "took the next slot from the counter")
    sized, fault = leads.for_size(case, buffer, name), leads.at_fault(case, "used the slot")
    filled, evidence = [], ["nothing stops the counter at the buffer's capacity"]
    counted_at = ticket.inputs[0].value if ticket.inputs else None
    if counted_at is not None:
        load = Load(
            space="global", address=ticket.inputs[0], value=None, bits=ticket.bits, certainty="unknown"
        )
        writing = case.writer_of(load, base.scope)
        if writing.kind == "nothing" and writing.buffer:
            return Judgement(
                cause="uninitialized-data",
                adjective="out-of-bounds",
                summary=f"the index comes from `{counter}`, a counter that was never set",
                leads=leads.for_unwritten(case, writing.buffer.allocation) + taken + fault,
                remedy="clear the counter before the launch (cudaMemset)",
            )
        threads = math.prod(base.scope.grid) * math.prod(base.scope.block)
        if isinstance(writing.event, Memset) and writing.event.value and writing.event.element_size == 1:
            start = int.from_bytes(bytes([writing.event.value & 0xFF]) * (ticket.bits // 8), "little")
            evidence = [f"a memset sets each byte, so the counter started at {start:,}"]
            filled = leads.at_event(case, writing.event, "set the counter's bytes")
        elif isinstance(writing.event, Copy) and (ticket.value or 0) > threads:
            filled = leads.for_writing(case, writing, load)[:1]
        elif writing.scope and writing.scope.symbol == base.scope.symbol:
            evidence.append("the counter was not reset after the previous launch of this kernel (inferred)")
            filled = leads.at_launch(base.scope, "launched it again with the counter as it was")
    return Judgement(
        cause="index-out-of-range",
        adjective="out-of-bounds",
        summary=f"the slot from `{counter}`{got} lies past the end of `{name}`, which has "
        f"{quantities.exact_amount(buffer.size)}, allocated at {case.places.host(buffer.allocation)}",
        evidence=evidence,
        leads=filled + sized[:1] + taken + sized[1:2] + fault + sized[2:],
        remedy="compare the slot with the capacity before the store, "
        f"or size `{name}` for the most items possible",
    )


def lost_index(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    """The pointer is good and the access faulted, so its unknown offset must have left the buffer."""
    base, buffer = pointer.base, pointer.target.buffer
    if base is None or buffer is None or pointer.target.kind != "live" or pointer.offset is not None:
        return None
    name = case.text(base)
    unknown = [
        Term(node, part.scope)
        for coefficient, part in pointer.parts
        for node in carriers(((coefficient, part.node),))
        if node.value is None and (isinstance(node, Load) or not node.operands)
    ]
    sources = [lead for term in unknown[:1] for lead in leads.for_loaded(case, term)]
    return Judgement(
        cause="index-out-of-range",
        adjective="out-of-bounds",
        summary=f"`{name}` points into a live buffer of {quantities.exact_amount(buffer.size)}, "
        "so the index left it; "
        "its value could not be recovered",
        evidence=[f"`{case.text(term)}` is unknown" for term in unknown[:1] if isinstance(term.node, Load)],
        leads=leads.for_index(case, case.frames, [term.node for term in unknown])[:1]
        + leads.at_fault(case, "indexed the buffer")
        + sources[:1]
        + leads.for_size(case, buffer, name),
        remedy="check the index against the buffer's length",
    )
