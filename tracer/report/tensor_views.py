"""The tensors that bear on a fault, and the module and the library's line that it happened in."""

from collections.abc import Iterator

from tracer.diagnosis.mismatches import Mismatch
from tracer.graph.model import Provenance
from tracer.graph.places import place_of
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.graph.tensors import View
from tracer.graph.terms import nodes_of, split
from tracer.report import tensors
from tracer.report.finding import TensorView, Within
from tracer.report.phrases import Phrases
from tracer.report.summary import Summary
from tracer.sass.expression import Argument, Load
from tracer.session.library_frames import library_frame

_MAX_TENSORS = 12


def within(stopped: Stopped) -> Within | None:
    stack = stopped.common_suspect.launch_stack if stopped.common_suspect else ()
    module, frame = stopped.module, library_frame(stack)
    if module is None and frame is None:
        return None
    return Within(
        text=tensors.module_name(stopped.records.modules.shortened(module)) if module else None,
        module=module.path or None if module else None,
        module_type=module.type if module else None,
        place=place_of(frame) if frame else None,
        source=stopped.evidence.library_lines.get(f"{frame.file}:{frame.line}") if frame else None,
    )


def tensors_of(phrases: Phrases, provenance: Provenance, mismatch: Mismatch | None) -> tuple[TensorView, ...]:
    """Those that the cause speaks of come first."""
    operators, shortened = phrases.stopped.evidence.operators, phrases.stopped.records.tensors.shortened
    if operators and operators.is_explained:
        return tuple(
            _shown(View(shortened(each.tensor), "passed"), None, each.passed_as, each.at)
            for each in operators.operands
        )
    found: dict[int, TensorView] = {}
    for view, pointer, coordinates in _met(phrases, provenance, mismatch):
        shown = _shown(view, _parameter(pointer), phrases.text(pointer) if pointer else "?", coordinates)
        found.setdefault(view.tensor.address, shown)
    return tuple(found.values())[:_MAX_TENSORS]


def _shown(
    view: View, parameter: str | None, unnamed: str, coordinates: tuple[int, ...] | None
) -> TensorView:
    tensor = view.tensor
    return TensorView(
        name=tensor.name,
        passed_as=parameter,
        label=tensors.element(tensor.name or unnamed, coordinates),
        text=tensors.layout(tensor),
        dtype=tensor.dtype,
        shape=tensor.shape,
        strides=tensor.strides,
        device=tensor.device,
        coordinates=coordinates,
        library=tensor.library,
        is_weight=tensor.is_weight,
        certainty="inferred" if view.is_inferred else "observed",
    )


def _met(
    phrases: Phrases, provenance: Provenance, mismatch: Mismatch | None
) -> Iterator[tuple[View, Term | None, tuple[int, ...] | None]]:
    stopped = phrases.stopped
    if mismatch:
        yield mismatch.view, mismatch.pointer, None
    terms = [value.subject for value in provenance.graph if isinstance(value.subject, Term)]
    lookup, root = phrases.lookup, stopped.root
    terms += [Term(load, root.scope) for load in nodes_of(root.node, Load)] if root else []
    if lookup and root:
        yield from _read(phrases, Term(lookup.index, root.scope))
        if lookup.table and lookup.table.tensor.name:
            yield lookup.table, None, None
    for term in sorted(
        terms, key=lambda term: (term.scope is not stopped.scope, not isinstance(term.node, Load))
    ):
        yield from _read(phrases, term)
        if isinstance(term.node, Argument | Load) and term.node.bits == 64:
            views = stopped.records.tensors.views(term.scope.launch, term.node.value)
            yield from ((view, term, None) for view in views[:1])


def _read(phrases: Phrases, term: Term) -> Iterator[tuple[View, Term | None, tuple[int, ...] | None]]:
    if isinstance(term.node, Load) and (found := phrases.formulas(term.scope).tensor_element(term.node)):
        base = split(term.node.address).base
        yield found[0], Term(base, term.scope) if base else None, found[1]


def _parameter(pointer: Term | None) -> str | None:
    """Only a name that the kernel itself has for it."""
    slot = pointer.scope.slot(pointer.node.offset) if pointer and isinstance(pointer.node, Argument) else None
    return slot.name if slot and slot.is_declared else None


def with_mismatch(summary: Summary, mismatch: Mismatch) -> Summary:
    """What the kernel made of it becomes the first fact."""
    view, parameter = mismatch.view, _parameter(mismatch.pointer)
    if mismatch.kind == "device":
        text, remedy = tensors.on_the_cpu(view.tensor, parameter)
    elif mismatch.kind == "strides":
        text, remedy = tensors.not_contiguous(view.tensor, parameter)
    else:
        text, remedy = tensors.wrong_dtype(view.tensor, parameter, mismatch.item_size, mismatch.is_index)
    # Without a sighting of the launch, it may have been given another view of the same memory.
    is_inferred = view.is_inferred or (mismatch.kind == "strides" and view.basis != "passed")
    return Summary(text + " (inferred)" * is_inferred, [summary.text], remedy)
