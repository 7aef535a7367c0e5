"""An access was wider than its address was aligned."""

from tracer.graph.pointers import Pointer
from tracer.graph.terms import linear_terms, nodes_of
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.sass.expression import Argument, Load
from tracer.sass.results import Access


def misaligned(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    address, size, base = access.address.value, access.size, pointer.base
    if "misaligned" not in case.exception or (address is not None and address % size == 0):
        return None
    casts = [step for step in case.sources.feeding(case.frames) if step.kind == "cast"]
    found = leads.from_steps(casts[:1], "cast to a wider type in", None)
    evidence = []
    odd = [
        (coefficient * inner, Term(node, part.scope))
        for coefficient, part in pointer.parts
        for inner, node in linear_terms(part.node)
        if node.value is not None and coefficient * inner * node.value % size
    ]
    if base and base.node.value and base.node.value % size:
        evidence.append(f"`{case.text(base)}` = {base.node.value:#x} was already misaligned")
        if isinstance(base.node, Argument):
            steps = [step for step in leads.argument_steps(base) if step.computes or step.kind == "cast"]
            moved = leads.from_steps(steps, "offset", base.node)
            found = (
                moved[:1] + leads.at_launch(base.scope, "passed the misaligned pointer") + found + moved[1:]
            )
        else:
            found += leads.for_loaded(case, base)
    for scale, term in odd[:2]:
        offset = scale * (term.node.value or 0)
        scaled = case.text(term) if scale == 1 else f"{scale}*{case.text(term)}"
        evidence.append(f"`{scaled}` adds {offset:,} bytes, which is no multiple of {size}")
    index, given = leads.for_index(case, case.frames, [term.node for _, term in odd]), []
    for _, term in odd[:1]:
        for load in nodes_of(term.node, Load)[:1]:
            given += leads.for_loaded(case, Term(load, term.scope))
        for argument in nodes_of(term.node, Argument)[:1]:
            given += leads.for_value_argument(case, Term(argument, term.scope))
    fault = leads.at_fault(case, f"accessed {size} bytes at once")
    found += (index[:1] + given[:1] if casts else given[:1] + index[:1]) + fault + index[1:] + given[1:]
    where = (
        "the address is not on one"
        if address is None
        else f"{quantities.pointer(address)} is {address % size} past one"
    )
    return Judgement(
        cause="misaligned-cast",
        adjective="misaligned",
        firm=True,
        summary=f"an access of {size} bytes needs a boundary of {size}, and {where}",
        evidence=evidence,
        leads=found,
        remedy=f"pad rows and offsets to a multiple of {size} bytes, "
        "or use narrower accesses where they are not",
    )
