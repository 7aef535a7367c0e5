"""An index wrapped around in 32 bits."""

from tracer.provenance import leads, wording
from tracer.provenance.case import Case, Term
from tracer.provenance.pointers import Pointer
from tracer.provenance.rules.judgement import Judgement
from tracer.provenance.terms import carriers, linear_terms, nodes_of, wrapped
from tracer.provenance.writers import is_poison
from tracer.sass.expression import Load, Sum
from tracer.sass.results import Access


def index_overflow(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    for coefficient, part in pointer.parts:
        for node in carriers(((coefficient, part.node),)):
            if isinstance(node, Sum) and wrapped(node) and node.exact is not None and node.value is not None:
                scale = coefficient if node is part.node else None
                if verdict := _judge(case, access, pointer, Term(node, part.scope), node, scale):
                    return verdict
    return None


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
        evidence.append(f"the access lands {wording.amount(abs(pointer.offset))} {side} `{base}`")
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
        else "do the arithmetic in 64 bits: widen the first operand before the multiplication",
    )


def _has_wild(loads: list[Load]) -> bool:
    return any(load.value is None or not 0 <= load.value < 1 << 24 for load in loads)
