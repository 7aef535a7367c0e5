"""A tensor that is not what a kernel took it for, as it is given only an address."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from tracer.diagnosis.anomaly import BAD_READS, Anomaly
from tracer.diagnosis.requirements import Room
from tracer.diagnosis.scene import Scene
from tracer.graph.model import Value
from tracer.graph.pointers import follow
from tracer.graph.scope import Term
from tracer.graph.tensors import View
from tracer.graph.terms import nodes_of
from tracer.sass.expression import Load, Operation
from tracer.session.operators import TensorStep
from tracer.session.tensors import Tensor
from tracer.source import Step

_WIDEST_NUMBER = 8  # bytes; a wider access is a vector's
# These compile a kernel for the types that they are given.
_TYPED = ("/triton/", "/numba")


@dataclass(frozen=True)
class Mismatch:
    kind: Literal["device", "strides", "dtype"]
    pointer: Term
    view: View
    item_size: int = 0  # that the kernel assumed
    is_index: bool = False  # the kernel took an index from it


def mismatch_of(scene: Scene, anomalies: Iterable[Anomaly]) -> Mismatch | None:
    """Only one that explains the fault: the kernel went where a plain tensor would have had an element."""
    requirement = scene.requirement
    if scene.stopped.library_call or not requirement.base:
        return None
    if requirement.need == "on the device":
        views = (view for view in _views(scene, requirement.base) if view.tensor.device == "cpu")
        return next((Mismatch("device", requirement.base, view) for view in views), None)
    reads = (anomaly.at.subject for anomaly in anomalies if anomaly.kind in BAD_READS)
    found = [mismatch for read in reads if isinstance(read, Term) for mismatch in _of_index(scene, read)]
    if requirement.need == "bounds" and requirement.room:
        found += _of_overrun(scene, requirement.base, requirement.room)
    return next(iter(found), None)


def explained_by(scene: Scene, mismatch: Mismatch, anomalies: list[Anomaly]) -> list[Anomaly]:
    """The bad value stays an anomaly, and what only looked odd goes.

    The remedy belongs on the launch's line, or on the one that gave the tensor its form.
    """
    launch, pointer = mismatch.pointer.scope.launch, scene.value_of(mismatch.pointer)
    places = launch and scene.provenance.by_key.get(launch.number), pointer and _shaper(scene, pointer)
    kept = [anomaly for anomaly in anomalies if anomaly.kind in BAD_READS]
    return kept + [Anomaly("mismatched tensor", value) for value in places if value]


def _shaper(scene: Scene, pointer: Value) -> Value | None:
    """The operator that a rerun saw, or else the last assignment on the tensor's way to the launch."""
    pending = [pointer]
    for use in pending:
        for origin, role in scene.provenance.inputs(use):
            step = origin.subject
            if isinstance(step, TensorStep) or (
                isinstance(step, Step) and step.kind == "assignment" and role == "feeds"
            ):
                return origin
            if role == "feeds" and origin not in pending:
                pending.append(origin)
    return None


def _views(scene: Scene, pointer: Term) -> list[View]:
    return scene.stopped.records.tensors.views(pointer.scope.launch, pointer.node.value)


def _candidates(scene: Scene, pointer: Term) -> list[View]:
    """Any view that starts there, unless the very one that was passed is known."""
    views = [view for view in _views(scene, pointer) if view.tensor.address == pointer.node.value]
    return [view for view in views if view.basis == "passed"] or views


def _of_index(scene: Scene, read: Term) -> Iterator[Mismatch]:
    load = read.node
    if not isinstance(load, Load) or (address := load.address.value) is None:
        return
    if (pointer := follow(scene.stopped.records, Term(load.address, read.scope)).base) is None:
        return
    views, size = _candidates(scene, pointer), load.bits // 8
    operations = nodes_of(scene.stopped.root.node, Operation) if scene.stopped.root else []
    is_integer = not any(node.float_inputs and load in node.inputs for node in operations)
    if views and is_integer and all(_holds_no_such_integer(view.tensor, size) for view in views):
        yield Mismatch("dtype", pointer, views[0], size, is_index=True)
    for view in views:
        is_where_dense = 0 <= address - view.tensor.address < view.tensor.count * view.tensor.item_size
        if is_where_dense and view.tensor.coordinates(address) is None:
            yield Mismatch("strides", pointer, view, is_index=True)


def _holds_no_such_integer(tensor: Tensor, size: int) -> bool:
    """Narrower elements are often packed into a word on purpose."""
    return tensor.item_size >= 4 and (size > tensor.item_size or "float" in tensor.dtype)


def _of_overrun(scene: Scene, pointer: Term, room: Room) -> Iterator[Mismatch]:
    if room.position is None or room.position < 0 or room.needed is None or room.access is None:
        return
    is_typed = any(part in (f.file or "") for f in pointer.scope.launch_stack for part in _TYPED)
    size = room.element if room.is_element_declared else room.access.size
    for view in _candidates(scene, pointer):
        tensor = view.tensor
        needed, dense = room.start + room.needed - tensor.address, tensor.count * tensor.item_size
        if not tensor.is_contiguous and dense / 2 < needed <= dense:
            yield Mismatch("strides", pointer, view)
        elif not is_typed and tensor.item_size < size <= _WIDEST_NUMBER and needed == tensor.count * size:
            yield Mismatch("dtype", pointer, view, size)
