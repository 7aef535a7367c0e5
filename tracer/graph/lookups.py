"""A failed assertion that compared an index with a bound, and the tensor that the bound belongs to."""

from dataclasses import dataclass

from tracer.graph.declared import slot_read_by
from tracer.graph.scope import Scope
from tracer.graph.stopped import Stopped
from tracer.graph.tensors import View
from tracer.graph.terms import nodes_of
from tracer.sass.expression import Argument, Constant, Expression, Load, Operation
from tracer.session.places import is_from_python

_ORDERINGS = ("<", "<=", ">", ">=")


@dataclass(frozen=True)
class Lookup:
    index: Load
    bound: Expression | None  # None when the index was found negative
    table: View | None
    axis: int = 0


def failed_lookup(stopped: Stopped) -> Lookup | None:
    root = stopped.root
    if not (root and stopped.trace and stopped.trace.assertion and is_from_python(root.scope.launch_stack)):
        return None
    loads = [load for load in nodes_of(root.node, Load) if load.space == "global" and load.value is not None]
    for test in nodes_of(root.node, Operation):
        if test.operator not in _ORDERINGS or test.float_inputs or len(test.inputs) != 2:
            continue
        for side, bound in (test.inputs, test.inputs[::-1]):
            index = next((load for load in nodes_of(side, Load) if load in loads and _is(side, load)), None)
            found = index and _is_given(root.scope, bound) and _lookup(stopped, root.scope, index, bound)
            if found:
                return found
    return None


def _is(side: Expression, load: Load) -> bool:
    """Perhaps chosen, widened or read as unsigned on the way."""
    return side.value is not None and (side.value - (load.value or 0)) % (1 << load.bits) == 0


def _is_given(scope: Scope, node: Expression) -> bool:
    return isinstance(node, Argument | Constant) or (
        isinstance(node, Load) and bool(slot_read_by(scope, node))
    )


def _lookup(stopped: Stopped, scope: Scope, index: Load, bound: Expression) -> Lookup | None:
    value, limit = index.value or 0, bound.value or 0
    if limit > 0 and not 0 <= value < limit:
        tables = {
            view: view.tensor.shape.index(limit)
            for view in _inputs(stopped, scope, index)
            if limit in view.tensor.shape
        }
    elif value < 0 == limit and (stopped.library_call or "").startswith("aten::embedding"):
        tables = {view: 0 for view in _inputs(stopped, scope, index) if view.tensor.is_weight}
    else:
        return None
    likeliest = [view for view in tables if view.tensor.is_weight] or list(tables)
    table, axis = (likeliest[0], tables[likeliest[0]]) if len(likeliest) == 1 else (None, 0)
    return Lookup(index, bound if limit else None, table, axis)


def _inputs(stopped: Stopped, scope: Scope, index: Load) -> list[View]:
    """The launch's tensors, but for its result and the indices, which may have the same length by chance."""
    tensors, launch = stopped.records.tensors, scope.launch
    views = (tensors.at(launch, word) for word in scope.words(8).values())
    return [
        view
        for view in views
        if launch and view and (index.address.value or 0) not in view.tensor.span
        if not tensors.is_result(launch, view.tensor.address)
    ]
