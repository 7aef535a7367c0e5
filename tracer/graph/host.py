"""Host code in the graph: recorded calls, their callers, and the source lines that fed them."""

from itertools import pairwise
from typing import Literal

from tracer.graph.host_numbers import HostNumbers
from tracer.graph.model import Caller, Dimensions, Provenance, Role, Value
from tracer.graph.places import place_of, users_frames
from tracer.graph.records import Records
from tracer.graph.scope import Scope
from tracer.session.addresses import Buffer
from tracer.session.ledger import Allocation, Copy, Event, Free, GraphLaunch, Launch, Limit, Memset, TensorMap
from tracer.session.observed import HostStore
from tracer.session.places import Place, Stack, is_from_python
from tracer.source import ASKED, Operand, Step

EVENT_KINDS: dict[
    type[Event], Literal["allocation", "free", "copy", "memset", "launch", "limit", "tensor-map"]
] = {
    Allocation: "allocation",
    Free: "free",
    Copy: "copy",
    Memset: "memset",
    Launch: "launch",
    GraphLaunch: "launch",
    Limit: "limit",
    TensorMap: "tensor-map",
}
_MAX_CALLERS = 6
_PACKING_FRAMES = 2


class HostBuilder:
    def __init__(self, records: Records, provenance: Provenance) -> None:
        self._records = records
        self._provenance = provenance
        self.numbers = HostNumbers(records, provenance)

    def steps(self, steps: list[Step], use: Value, role: Role, device_frames: int = 0) -> None:
        """`device_frames` says how many frames of the slice's stack were the GPU's."""
        values = [self._value(step, device_frames) for step in steps]
        for step, value in zip(steps, values, strict=True):
            for user in step.feeds:
                if user == ASKED:
                    is_read = step.is_content and role == "index" and not value.is_on_device
                    self._provenance.link(value, use, "may have written" if is_read else role)
                else:
                    is_read = step.is_content and values[user].is_on_device and not value.is_on_device
                    onward: Role = "size" if steps[user].kind == "allocation" else "feeds"
                    self._provenance.link(value, values[user], "may have written" if is_read else onward)

    def operand(self, operand: Operand | None, use: Value, role: Role, member: str = "") -> None:
        if operand and self._provenance.has_room_behind(use):
            own = self._value(operand.step(member), 0)
            self._provenance.link(own, use, role)
            self.steps(operand.flow(member), own, "feeds")

    def elements(self, array: Operand, use: Value, role: Role) -> None:
        """For an operand that matters by what it holds, and not by where it lies."""
        own = self._value(array.step(), 0)
        self._provenance.link(own, use, role)
        self.steps(array.elements(), own, "feeds")

    def whole_line(self, stack: Stack, use: Value, role: Role, text: str = "") -> None:
        """For a library's call, whose operands cannot be matched with what its kernels were given."""
        if not self._provenance.has_room_behind(use):
            return
        sources, is_python = self._records.sources, is_from_python(stack)
        for operand in (not is_python and sources.call(stack)) or sources.operands(stack, text):
            self.operand(operand, use, role)
            if (is_python or role == "value") and self._provenance.has_room_behind(use):
                self.steps(operand.contents(), use, role)

    def unmatched(self, scope: Scope, use: Value, role: Role) -> None:
        """For a launch whose line does not spell its operands, as when a helper packs them."""
        frames = users_frames(scope.launch_stack)
        value, is_new = self._provenance.add(
            (scope, "operands"), Value(kind="host-value", subject=Dimensions(scope)), use, role
        )
        for depth in range(_PACKING_FRAMES) if is_new else ():
            for operand in self._records.sources.arguments(frames[depth:]):
                self.operand(operand, value, "feeds")

    def callers(self, callee: Value) -> None:
        frames = users_frames(callee.stack) or (callee.stack if callee.kind == "access" else ())
        places = list(dict.fromkeys(map(place_of, frames)))
        for depth, (called, place) in enumerate(pairwise(places[: 1 + _MAX_CALLERS]), 1):
            if called.function == "main":
                break
            caller = Value(
                kind="frame",
                subject=Caller(called, depth),
                place=place,
                certainty="inferred" if callee.kind == "store" else "observed",
                is_on_device=callee.is_on_device,
            )
            callee, _ = self._provenance.add((callee, place), caller, callee, "called")

    def event(self, event: Event, use: Value, role: Role) -> tuple[Value, bool]:
        places = self._records.places
        kind, stack = EVENT_KINDS[type(event)], places.host_stack(event)
        value = Value(kind=kind, subject=event, place=places.host(event), stack=stack)
        value, is_new = self._provenance.add(event.number, value, use, role)
        if is_new:
            self.callers(value)
        return value, is_new

    def launch(self, scope: Scope, use: Value, role: Role) -> None:
        if scope.launch:
            value, _ = self.event(scope.launch, use, role)
            if scope.replay:
                self.event(scope.replay, value, "replayed")
        elif scope.parent:
            stack = scope.launch_stack
            place = next(map(place_of, users_frames(stack) or stack), None)
            value = Value(kind="launch", subject=scope, place=place, certainty="inferred", stack=stack)
            value.is_on_device = True
            self.launch(scope.parent, self._provenance.add(scope, value, use, role)[0], "ran")

    def dimensions(self, dimensions: Dimensions, use: Value, role: Role) -> None:
        value = Value(kind="host-value", subject=dimensions)
        value, is_new = self._provenance.add(dimensions, value, use, role)
        if not is_new:
            return
        self.launch(dimensions.scope, value, "passed")
        if site := dimensions.scope.site:
            for operand in (site.shared,) if dimensions.is_shared else (site.grid, site.block):
                self.operand(operand, value, "feeds")
        elif dimensions.scope.launch and not self._records.places.library_call(dimensions.scope.launch):
            self.unmatched(dimensions.scope, value, "feeds")

    def buffer(self, buffer: Buffer, use: Value, role: Role) -> None:
        value, _ = self.event(buffer.allocation, use, role)
        if buffer.freed:
            self.event(buffer.freed, use, "freed")
        if self._provenance.by_key.setdefault((value, "size"), use) is not use:
            return
        site = self._records.sources.allocation(value.stack)
        if site and site.size and not buffer.allocation.pitch:
            self.operand(site.size, value, "size")
        else:
            self.whole_line(value.stack, value, "size")

    def stored(self, store: HostStore, use: Value) -> None:
        """The lines that fed the value which a watched statement stored."""
        self.numbers.watch(store.stack, store.frames)
        for operand, is_container in self._records.sources.stored(store.stack):
            if not is_container:
                self.operand(operand, use, "value")
            elif self._provenance.has_room_behind(use):
                self.steps(operand.elements(), use, "value")

    def _value(self, step: Step, device_frames: int) -> Value:
        is_on_device = step.frame is not None and step.frame < device_frames
        value = Value(
            kind="operation" if is_on_device else "host-value",
            subject=step,
            place=Place(step.file, step.line),
            certainty="inferred",
            is_on_device=is_on_device,
        )
        value = self._provenance.by_key.setdefault(step.key, value)
        if not value.is_on_device:
            self.numbers.ask(value, step)
        return value
