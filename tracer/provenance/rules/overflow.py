"""An index wrapped around in 32 bits."""

from tracer.graph.pointers import Pointer
from tracer.graph.terms import carriers, factors, linear_terms, nodes_of, wrapped
from tracer.graph.writers import is_poison
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.rules.data import guilty_load
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.sass.expression import Argument, Load, Sum
from tracer.sass.results import Access

_WIDEN = "do the arithmetic in 64 bits: widen the first operand before the multiplication"


def index_overflow(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    for coefficient, part in pointer.parts:
        for node in carriers(((coefficient, part.node),)):
            if isinstance(node, Sum) and wrapped(node) and node.exact is not None and node.value is not None:
                scale = coefficient if node is part.node else None
                if verdict := _judge(case, access, pointer, Term(node, part.scope), node, scale):
                    return verdict
    return _wrapped_earlier(case, access, pointer) or _wrapped_on_host(case, pointer)


def _wrapped_earlier(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    """The kernel that stored the index overflowed while computing it."""
    term, stride = guilty_load(case, access, pointer) or (None, 0)
    writing = case.writer_of(term.node, term.scope) if term and isinstance(term.node, Load) else None
    if not term or not writing or not writing.store or not writing.store.stored or not writing.scope:
        return None
    for node in carriers(((1, writing.store.stored),)):
        if isinstance(node, Sum) and wrapped(node) and not _has_wild(nodes_of(node, Load)):
            steps = [
                s for s in case.sources.stored_value(case.places.device_stack(writing.store.pc)) if s.computes
            ]
            return Judgement(
                cause="index-overflow",
                adjective="out-of-bounds",
                firm=_would_fit(pointer, stride * ((node.exact or 0) - (node.value or 0))),
                summary=f"`{case.formulas(writing.scope).definition(node)}` is {node.exact:,}, "
                "which wraps to "
                f"{node.value:,} in {node.bits}-bit arithmetic",
                evidence=[
                    f"`{writing.scope.name}` computed it, and stored it in `{case.text(term)}` (inferred)"
                ],
                leads=leads.at_node(case, node, "the arithmetic wrapped here")
                + leads.from_steps(steps[:1], "computed", writing.event)
                + leads.for_loaded(case, term),
                remedy=_WIDEN,
            )
    return None


def _wrapped_on_host(case: Case, pointer: Pointer) -> Judgement | None:
    """An argument differs by a multiple of 2^32 from what its source spells."""
    for coefficient, part in pointer.parts:
        for stride, node in factors(part.node, coefficient):
            operand = part.scope.operand(part.scope.slot(node.offset)) if isinstance(node, Argument) else None
            exact = operand.exact({}) if operand else None
            lost = 0 if exact is None or node.value is None else exact - node.value
            if lost and lost % (1 << 32) == 0 and _would_fit(pointer, stride * lost):
                term = Term(node, part.scope)
                steps = [step for step in leads.argument_steps(term) if step.computes]
                return Judgement(
                    cause="index-overflow",
                    adjective="out-of-bounds",
                    firm=True,
                    summary=f"`{case.text(term)}` should be {exact:,}, "
                    f"which wrapped to {node.value:,} on the host",
                    evidence=["without the wrap, the access would lie inside the buffer"],
                    leads=leads.from_steps(steps[:1], "computed", node)
                    + leads.for_value_argument(case, term),
                    remedy=_WIDEN,
                )
    return None


def _would_fit(pointer: Pointer, correction: int) -> bool:
    position = pointer.position
    return (
        position is not None
        and pointer.target.kind == "live"
        and 0 <= position + correction < pointer.target.size
    )


def _judge(
    case: Case, access: Access, pointer: Pointer, term: Term, node: Sum, scale: int | None
) -> Judgement | None:
    assert node.exact is not None and node.value is not None
    loads = nodes_of(node, Load)
    if any(is_poison(case.evidence, load.value, load.bits) for load in loads):
        return None
    fits = None
    if scale and pointer.target.kind == "live" and pointer.position is not None:
        fits = 0 <= pointer.position + scale * (node.exact - node.value) <= pointer.target.size - access.size
    below_zero = node.exact < 0 < node.value
    subtracts = node.constant < 0 or any(coefficient < 0 for coefficient, _ in linear_terms(node))
    # A wild loaded value overflows whatever it is multiplied by; the overflow is then only a symptom.
    if loads and not fits and not (below_zero and subtracts) and (fits is False or _has_wild(loads)):
        return None
    if fits is False and not below_zero:
        return None

    text = case.formulas(term.scope).definition(node)
    is_unsigned = node.value > 0 and (below_zero or node.value >> 31)
    width = f"{'unsigned ' if is_unsigned else ''}{node.bits}-bit arithmetic"
    evidence = ["without the wrap, the access would lie inside the buffer"] if fits else []
    base = case.text(pointer.base) if pointer.base else "the pointer"
    if pointer.offset is not None:
        side = "before" if pointer.offset < 0 else "past"
        evidence.append(f"the access lands {quantities.amount(abs(pointer.offset))} {side} `{base}`")
    launch = term.scope is not case.scope
    folded = leads.for_index(case, term.scope.launch_stack if launch else case.frames, [node])
    here = leads.at_node(case, node, "the arithmetic wrapped here")
    fault = leads.at_fault(case, "used the wrapped index")
    # The optimiser often credits an index's arithmetic to the line that uses it.
    credited_to_use = bool(here and fault and here[0].place == fault[0].place)
    return Judgement(
        cause="index-overflow",
        adjective="out-of-bounds",
        firm=bool(fits or (below_zero and subtracts)),
        summary=f"`{text}` is {node.exact:,}, which wraps to {node.value:,} in {width}",
        evidence=evidence,
        leads=(folded[:1] if credited_to_use else []) + here + folded + fault,
        remedy="compare before subtracting, or use a signed type: an unsigned difference is never negative"
        if below_zero
        else _WIDEN,
    )


def _has_wild(loads: list[Load]) -> bool:
    return any(load.value is None or not 0 <= load.value < 1 << 24 for load in loads)
