"""PyTorch's operators in the graph, as a rerun saw them, and the source lines behind the first of them."""

from tracer.graph.host import HostBuilder
from tracer.graph.model import Provenance, Role, Value
from tracer.graph.places import place_of, users_frames
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.graph.stray_lines import add_stray_lines
from tracer.graph.terms import read_by, signed
from tracer.sass.expression import Argument
from tracer.session.operators import Act, OperatorCall, OperatorFault, TensorStep
from tracer.session.places import Place

# The tensors that these were given are in the history, and the rest of their line is not.
_ONLY_TENSORS: tuple[Act, ...] = ("moved", "loaded", "kept the size")
_GUARDED_FRAMES = 6


def place_of_call(call: OperatorCall) -> Place | None:
    return next(map(place_of, users_frames(call.stack) or call.stack), None)


class TensorHistoryBuilder:
    def __init__(self, stopped: Stopped, provenance: Provenance, host: HostBuilder) -> None:
        self._records, self._sources = stopped.records, stopped.records.sources
        self._provenance, self._host = provenance, host

    def add_to_assertion(self, fault: OperatorFault, call: OperatorCall) -> None:
        use = self._provenance.fault
        self._host.numbers.watch(call.stack, call.frames)
        for operand in fault.operands:
            if operand.history:
                self._step(operand.history, use, "bounds" if operand is fault.table else "wrote")
        if not all(operand.history for operand in fault.operands):
            self._host.whole_line(call.stack, use, "operand")
        if fault.is_padding and fault.loss_module:
            self._host.operand(self._sources.only_call(fault.loss_module), use, "operand")
        add_stray_lines(fault, self._records, self._provenance, self._host)
        for guard in self._sources.guards(users_frames(call.stack)[:_GUARDED_FRAMES]):
            value = Value(kind="host-value", subject=guard, place=Place(guard.file, guard.line))
            value.certainty = "inferred"
            self._provenance.link(value, use, "guard")
            self._host.steps(guard.steps, value, "feeds")

    def add_to_kernel(self, fault: OperatorFault) -> None:
        """Behind the load that read the element, and the pointers that stand for the tensors."""
        layouts = {operand.parameter: operand.history for operand in fault.others}
        for value in list(self._provenance.graph):
            if not isinstance(term := value.subject, Term):
                continue
            load, element = read_by(term.node), fault.element
            read = None if load is None or load.value is None else signed(load.value, load.bits)
            if isinstance(term.node, Argument):
                layout = layouts.get(term.scope.slot(term.node.offset).name)
                if layout and layout.act == "viewed":
                    self._step(layout, value, "buffer")
            elif element and element.history and read == element.value:
                self._step(element.history, value, "wrote")

    def _step(self, step: TensorStep, use: Value, role: Role, outer: OperatorCall | None = None) -> None:
        call, is_size = step.call, step.act in ("sized", "kept the size", "viewed")
        value = Value(kind="operation", subject=step, place=place_of_call(call), stack=call.stack)
        value.certainty = "inferred" if step.act == "kept the size" else "observed"
        value, is_new = self._provenance.add(step, value, use, role)
        if not is_new:
            return
        # The graph has the allocation under a kernel's views already.
        for earlier in (each for each in step.inputs if step.act != "viewed" or each.act == "viewed"):
            self._step(
                earlier, value, "size" if is_size else "value", call if users_frames(call.stack) else outer
            )
        if step.act == "changed unseen" or (step.inputs and step.act in _ONLY_TENSORS):
            return
        self._host.callers(value)
        self._host.numbers.watch(call.stack, call.frames)
        if step.act == "returned" and not step.inputs and not call.stack and outer:
            self._host.whole_line(outer.stack, value, "value", outer.expression)
        elif step.act == "returned" and not step.inputs:
            for operand in self._sources.operands(call.stack):
                self._host.operand(operand, value, "value", step.member)
                self._host.steps(operand.flow(f"{step.member}[]"), value, "value")
        elif step.act != "returned" and (step.scalars or not step.inputs or step.act == "converted"):
            # A loader's worker may have no frame of the user's, and then the loop that it serves stands in.
            called = call if users_frames(call.stack) or outer is None else outer
            self._host.whole_line(called.stack, value, "size" if is_size else "value", called.expression)
