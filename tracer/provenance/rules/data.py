"""An index or a pointer that came out of memory was bad, or had never been written."""

from tracer.graph.pointers import Pointer, follow
from tracer.graph.terms import carriers, factors, heaviest_path, nodes_of
from tracer.graph.writers import Writing, is_poison
from tracer.provenance import leads
from tracer.provenance.case import Case, Term
from tracer.provenance.rules.judgement import Judgement
from tracer.report import quantities
from tracer.sass.expression import Load, Operation, Turn
from tracer.sass.results import Access

# With no ledger, an offset this large is taken to have left any buffer.
_FAR = 1 << 28


def bad_loaded_pointer(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    base = pointer.base
    if base is None or not isinstance(base.node, Load) or pointer.target.kind not in ("wild", "poison"):
        return None
    writing = case.writer_of(base.node, base.scope)
    if unwritten := _uninitialised(case, base, writing, "pointer"):
        return unwritten
    return Judgement(
        cause="bad-index-data",
        summary=f"the pointer loaded from `{case.formulas(base.scope).element(base.node)}` is "
        f"{quantities.pointer(base.node.value)}, which lies in no buffer",
        leads=leads.for_loaded(case, base) + leads.at_node(case, base.node, "loaded the pointer"),
        remedy="check what writes that element, and that the kernel reads it with the same type and layout",
    )


def bad_index_data(case: Case, access: Access, pointer: Pointer) -> Judgement | None:
    culprit = guilty_load(case, access, pointer)
    if culprit is None:
        return None
    term, stride = culprit
    assert isinstance(term.node, Load)
    writing = case.writer_of(term.node, term.scope)
    if unwritten := _uninitialised(case, term, writing, "index"):
        return unwritten
    if _serves_another_pointer(case, term.node, pointer):
        return None
    value, target = term.node.value or 0, pointer.target
    element = case.formulas(term.scope).element(term.node)
    summary = f"an index loaded from `{element}` is {quantities.number(term.node.value)}"
    room = target.size // abs(stride) if stride and target.kind == "live" else None
    if room is not None and 0 <= value < room:
        summary += ", which is past the end of its row"
    elif room is not None and pointer.base:
        unit = "element" if abs(stride) <= access.size else "row"
        summary += f"; `{case.text(pointer.base)}` has room for {quantities.counted(room, unit)}"
    # A value just past the end is as easily the buffer's fault.
    is_wild = value < 0 or (room is not None and value > 16 * room)
    sized = (
        leads.for_size(case, target.buffer, case.text(pointer.base)) if target.buffer and pointer.base else []
    )
    written = leads.for_loaded(case, term)
    return Judgement(
        cause="bad-index-data",
        adjective="out-of-bounds",
        firm=is_wild and writing.kind != "unknown",
        summary=summary,
        evidence=_compared_with_nan(case, writing)
        + _other_reading(term.node, room)
        + (
            [] if is_wild or room is None else ["if that value is meant to be valid, the buffer is too small"]
        ),
        leads=written[:2]
        + leads.at_node(case, term.node, "loaded it, and nothing checks its range")
        + written[2:]
        + sized[:1],
        remedy=f"keep such values out of `{element.partition('[')[0]}`, or have the kernel skip them",
    )


def guilty_load(case: Case, access: Access, pointer: Pointer) -> tuple[Term, int] | None:
    """The loaded value that takes the address out of bounds, and its stride where that is plain."""
    target, position = pointer.target, pointer.position
    if target.kind == "live" and position is not None and 0 <= position <= target.size - access.size:
        return None
    if found := _past_its_row(pointer):
        return found
    heaviest = heaviest_path(tuple((c, part.node) for c, part in pointer.parts))
    for coefficient, part in pointer.parts:
        strides = {node: coefficient * stride for stride, node in factors(part.node)}
        for node in carriers(((coefficient, part.node),)):
            if (
                isinstance(node, Turn)
                and node in heaviest
                and (bound := _wild_bound(case, node, target.size))
            ):
                return Term(bound, part.scope), 0
            if not isinstance(node, Load) or node.bank == 4:
                continue
            stride = strides.get(node, 0)
            moved = stride * (node.value or 0)
            if is_poison(case.evidence, node.value, node.bits):
                return Term(node, part.scope), stride
            if target.kind == "live" and position is not None:
                # Without it the access is in bounds, and it is not a small step over the edge.
                alone = 0 <= position - moved <= target.size and not 0 <= moved < target.size // 2
                if alone or (node in heaviest and (not stride or abs(moved) >= target.size)):
                    return Term(node, part.scope), stride
            elif node in heaviest and target.kind == "unknown" and abs(pointer.offset or 0) >= _FAR:
                return Term(node, part.scope), stride
    return None


def _past_its_row(pointer: Pointer) -> tuple[Term, int] | None:
    """Of two loaded indices, the inner one, when the outer is in range and the inner is not."""
    loads = [
        (stride, node.value, Term(node, part.scope))
        for coefficient, part in pointer.parts
        for stride, node in factors(part.node, coefficient)
        if isinstance(node, Load) and node.value is not None and stride > 0
    ]
    if len(loads) != 2 or pointer.target.kind != "live":
        return None
    (step, column, term), (pitch, row, _) = sorted(loads, key=lambda load: load[0])
    is_row_inside = step < pitch and 0 <= row * pitch < pointer.target.size
    return (term, step) if is_row_inside and not 0 <= column * step < pitch else None


def _serves_another_pointer(case: Case, load: Load, pointer: Pointer) -> bool:
    """A parent kernel that made a good pointer from the same value loaded the right thing, and misused it."""
    scope = case.scope
    if not scope or not scope.parent or not scope.device_launch or not load.value:
        return False
    for argument in scope.device_launch.arguments.values():
        if any(other.address.value == load.address.value for other in nodes_of(argument, Load)):
            other = follow(case, Term(argument, scope.parent))
            if other.target != pointer.target and 0 < (other.position or 0) < other.target.size:
                return True
    return False


def _compared_with_nan(case: Case, writing: Writing) -> list[str]:
    """A search for a best value keeps its initial answer when every candidate is NaN."""
    stored = writing.store.stored if writing.store else None
    if not isinstance(stored, Operation) or stored.operator != "select":
        return []
    test = stored.inputs[0]
    if not isinstance(test, Operation) or not test.float_inputs or not test.pcs:
        return []
    if all(quantities.real(operand.value, operand.bits) != "nan" for operand in test.inputs):
        return []
    return [f"it was chosen by a comparison with NaN at {case.places.device(test.pcs[0])} (inferred)"]


def _other_reading(load: Load, room: int | None) -> list[str]:
    """Bytes written as one type and read as another."""
    bits = (load.value or 0) % (1 << load.bits)
    low, high = bits & 0xFFFFFFFF, bits >> 32
    if room and high and max(low, high) < room and (low or high == 1):
        return [f"read as two 32-bit numbers it is {low} and {high}, both in range: the types may differ"]
    real = float(quantities.real(bits, load.bits)) if load.bits in (32, 64) else 0
    if 1e-3 <= abs(real) <= 1e6:
        return [f"read as a floating-point number it is {real:g}: the bytes may be of another type"]
    return []


def _wild_bound(case: Case, turn: Turn, size: int) -> Load | None:
    """A loaded limit that would run the loop past every byte of the buffer."""
    loads = nodes_of(turn.condition, Load) if turn.condition else []
    return next((load for load in loads if size and load.value is not None and load.value > size), None)


def _uninitialised(case: Case, term: Term, writing: Writing, role: str) -> Judgement | None:
    load, origin = term.node, writing
    assert isinstance(load, Load)
    while origin.kind == "copy" and origin.earlier:
        origin = origin.earlier
    poisoned = is_poison(case.evidence, load.value, load.bits) and load.bits >= 16
    # With no poison to see, a kernel that stores only sometimes leaves the same doubt.
    doubtful = (
        origin.kind == "kernel"
        and origin.candidate
        and bool(origin.sites)
        and all(site.conditional for site in origin.sites)
        and bool(origin.earlier and origin.earlier.kind == "nothing")
    )
    if origin.kind != "nothing" and not poisoned and not doubtful:
        return None
    element = case.formulas(term.scope).element(load)
    held = "still holds the poison that tracer fills fresh memory with" if poisoned else "holds leftovers"
    skipping = [f"`{kernel.scope.name}`" for kernel in origin.skipped if kernel.scope]
    evidence = [f"it {held}: {(load.value or 0) % (1 << load.bits):#x}"]
    evidence += [] if poisoned else _other_reading(load, None)
    if skipping:
        evidence.append(f"{quantities.listed(skipping)} stores to this buffer, but not to every element")
    if poisoned:
        evidence.append(
            "without tracer it holds whatever was there before, often zero, so the program may seem to work"
        )
    allocation = origin.buffer.allocation if origin.buffer else None
    return Judgement(
        cause="uninitialized-data",
        adjective="out-of-bounds" if role == "index" else "illegal",
        firm=poisoned,
        summary=f"the {role} loaded from `{element}` "
        + ("was never written" if poisoned else "may never have been written"),
        evidence=evidence,
        leads=leads.for_loaded(case, term)[: 3 if origin.nearest_fill else 2]
        + (leads.for_unwritten(case, allocation) if allocation else [])
        + leads.at_node(case, load, "loaded it"),
        remedy="check the size of the call that fills it"
        if origin.nearest_fill
        else "clear the buffer after allocating it (cudaMemset), or write every element before it is read",
    )
