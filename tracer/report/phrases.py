"""Places, calls, terms and writers in a few words, as seen from the faulting line."""

from collections.abc import Iterable
from functools import cache

from tracer.graph.declared import variable_of
from tracer.graph.lookups import failed_lookup
from tracer.graph.places import place_of, users_frames
from tracer.graph.scope import Scope, Term
from tracer.graph.stopped import Stopped
from tracer.graph.terms import nodes_of, wrapped
from tracer.graph.writing import Writing
from tracer.report import quantities
from tracer.report.formulas import Formulas
from tracer.report.streams import StreamNames
from tracer.sass.expression import Argument, Builtin, Expression, Load, Opaque, Operation, Sum, Turn
from tracer.session.ledger import (
    Allocation,
    Call,
    Copy,
    Event,
    Free,
    GraphLaunch,
    Launch,
    Limit,
    Memset,
    TensorMap,
)
from tracer.session.observed import HostStore
from tracer.session.places import Place

_MAX_OPERAND_CHARACTERS = 40


class Phrases:
    def __init__(self, stopped: Stopped) -> None:
        self.stopped = stopped
        self.formulas = cache(self._formulas)
        self.lookup = failed_lookup(stopped)
        self.streams = StreamNames(stopped.records)
        self._home = stopped.place.file
        self._kernel = place_of(stopped.frames[-1]).function if stopped.frames else None

    def text(self, term: Term) -> str:
        """A loaded value goes by the element that it came from."""
        node, formulas = term.node, self.formulas(term.scope)
        if isinstance(node, Load) and not variable_of(self.stopped.evidence.code, node):
            return formulas.element(node)
        return formulas.text(node)

    def stored(self, writing: Writing, readers: Iterable[object]) -> str | None:
        """A store moves only bits, and a load of them knows their type."""
        stored = writing.store.stored if writing.store else None
        if stored is None or stored.value is None or writing.scope is None:
            return None
        loads = (term for term in readers if isinstance(term, Term) and _has_bits(term.node, stored.value))
        typed = next(loads, Term(stored, writing.scope))
        return self.formulas(typed.scope).value(typed.node)

    def detail(self, term: Term) -> str:
        node, scope = term.node, term.scope
        place = self.stopped.records.places.device(node.pcs[0]) if node.pcs else None
        at = f" at {self.where(place)}" if place else ""
        if isinstance(node, Argument):
            slot = scope.slot(node.offset)
            operand = scope.operand(slot)
            passed = f" ({operand.text})" if operand and not slot.name.startswith(operand.text) else ""
            if operand and (len(operand.text) > _MAX_OPERAND_CHARACTERS or operand.text.isdigit()):
                passed = ""
            return f"{slot.position}{passed or self._equal_operand(term, slot.is_named)}"
        if isinstance(node, Turn) and self._is_recursive():
            return "calls that were open"
        if isinstance(node, Turn):
            loop = (
                place
                and place.file
                and place.line
                and self.stopped.records.sources.loop_variable(place.file, place.line)
            )
            return (
                f"turns done by the loop over {loop[0]} at line {loop[1]}"
                if loop
                else f"turns done by the loop{at}"
            )
        if isinstance(node, Sum) and wrapped(node):
            return f"wrapped from {node.exact}{at}"
        if isinstance(node, Opaque):
            return node.reason
        return "" if isinstance(node, Builtin) else ("loaded" if isinstance(node, Load) else "computed") + at

    def where(self, place: Place) -> str:
        if not place.line and place.offset is not None and place.function == self._kernel:
            return f"offset {place.offset:#x}"
        return f"line {place.line}" if place.line and place.file == self._home else str(place)

    def called_at(self, event: Event) -> str:
        """The user's line, and its caller when that line is in a helper."""
        places = self.stopped.records.places
        frames = [place_of(frame) for frame in users_frames(places.host_stack(event))]
        library = places.library_call(event)
        through = f", through `{library}`" if library else ""
        if len(frames) < 2 or frames[1].function in ("<module>", frames[0].function):
            return self.where(places.host(event)) + through
        return (
            f"{self.where(frames[0])} in {frames[0].function}, called from {self.where(frames[1])}{through}"
        )

    def event(self, event: Event) -> str:
        match event:
            case Allocation(result=failure) if failure:
                return f"failed allocation of {quantities.amount(event.size)}"
            case Allocation():
                kind = "" if event.kind == "device" else f"{event.kind} "
                return f"{kind}allocation of {quantities.amount(event.size)}"
            case Copy(direction="computed"):
                return f"write of up to {quantities.amount(event.size)} through `{event.api}`"
            case Memset() if event.api.startswith("cuStream") or "BatchMemOp" in event.api:
                return f"stream write of {event.value:#x}"
            case Copy():
                direction = {
                    "to-device": " to the GPU",
                    "to-host": " to the host",
                    "on-device": " on the GPU",
                }
                size = quantities.amount(event.size * event.rows)
                return f"copy of {size}{direction.get(event.direction, '')}"
            case Memset():
                return f"memset of {quantities.amount(event.size * event.rows)} to {event.value:#x}"
            case Launch():
                return f"launch of {self.stopped.records.scope_of(event, None).name}"
            case Limit():
                return f"limit set to {quantities.amount(event.value)}"
            case TensorMap():
                return (
                    f"tensor map over {quantities.amount(event.shape.extent)}"
                    if event.shape
                    else "tensor map"
                )
            case GraphLaunch():
                return "replay of a graph"
            case Free():
                return "free"
        return self.stopped.records.places.runtime_call(event) if isinstance(event, Call) else event.api

    def writer(self, writing: Writing) -> str:
        if writing.is_stray:
            return f"{self._writer(writing, 'seen overwritten')}, which was given no pointer into this buffer"
        if writing.is_observed:
            return self._writer(writing, "seen written")
        if not writing.overwriter:
            return self._writer(writing, "last written")
        later = f"the {self.event(writing.overwriter)} at {self.called_at(writing.overwriter)}"
        return f"{self._writer(writing, 'written')}; {later}, on another stream, may have overwritten it"

    def _writer(self, writing: Writing, verb: str) -> str:
        event, verb = (
            writing.event,
            "possibly written" if writing.candidate and not writing.is_observed else verb,
        )
        if writing.operator and event:
            place = self.where(self.stopped.records.places.host(event))
            return f"{'moved' if writing.moved else 'made'} by `{writing.operator}` at {place}"
        if writing.store and writing.store.space == "shared":
            return f"{verb} by another thread of the block"
        if writing.scope:
            return f"{verb} by {writing.scope.name}, {self.launched(writing.scope)}"
        if isinstance(event, Copy):
            site = self.stopped.records.copy_site(event)
            source = f" from {site.source.text}" if site and site.source else ""
            return f"{verb} by a {self.event(event)}{source} at {self.called_at(event)}"
        if event:
            return f"{verb} by a {self.event(event)} at {self.called_at(event)}"
        if writing.kind == "unknown":
            return f"writer unknown: {writing.reason}"
        unwritten = "never written" if writing.poisoned else "written by no recorded call"
        text = f"{unwritten} since it was allocated" if writing.kind == "nothing" else "its initial value"
        if (fill := writing.nearest_fill) and writing.buffer:
            start = fill.destination - writing.buffer.start
            end = start + fill.size + (fill.rows - 1) * fill.destination_pitch
            text += (
                f"; the call at {self.called_at(fill)} filled bytes {start:,} to {end:,} of "
                f"{writing.buffer.size:,}"
            )
        return text

    def host_store(self, store: HostStore) -> Place:
        return next(map(place_of, users_frames(store.stack) or store.stack), Place())

    def launched(self, scope: Scope) -> str:
        if scope.launch and scope.replay:
            return (
                f"captured into a graph at {self.called_at(scope.launch)}, "
                f"replayed at {self.called_at(scope.replay)}"
            )
        if scope.launch:
            return f"launched at {self.called_at(scope.launch)}"
        made = scope.device_launch
        if made and scope.parent:
            place = self.where(self.stopped.records.places.device(made.pc, made.callers))
            return (
                f"launched at {place} by thread {quantities.coordinates(made.thread)} of {scope.parent.name}"
            )
        return f"launched by {scope.parent.name}" if scope.parent else "its launch was not recorded"

    def _formulas(self, scope: Scope) -> Formulas:
        root = self.stopped.root
        operations = nodes_of(root.node, Operation) if root else []
        floats = {operand for node in operations if node.float_inputs for operand in node.inputs}
        return Formulas(scope, self.stopped.records, floats, self._bounds_name(scope))

    def _bounds_name(self, scope: Scope) -> dict[Expression, str]:
        """A library does not name its kernel's arguments."""
        lookup = self.lookup if scope is self.stopped.scope else None
        if not (lookup and isinstance(lookup.bound, Argument)) or scope.slot(lookup.bound.offset).is_named:
            return {}
        table = lookup.table.tensor.name if lookup.table else None
        return {lookup.bound: f"{table}.shape[{lookup.axis}]" if table else "bound"}

    def _is_recursive(self) -> bool:
        access = self.stopped.trace.access if self.stopped.trace else None
        return (
            access is not None and access.space == "local" and len(set(access.callers)) < len(access.callers)
        )

    def _equal_operand(self, term: Term, is_named: bool) -> str:
        """A library does not name its kernel's arguments, but its caller may have passed the same number."""
        call = [] if is_named else self.stopped.records.sources.call(term.scope.launch_stack)
        operands = [operand for operand in call if not operand.text.isdigit()]
        same = list(
            dict.fromkeys(o.text for o in operands if o.number == term.node.value not in (None, 0, 1))
        )
        return f" (equals {quantities.listed(same)})" if same else ""


def _has_bits(node: Expression, bits: int) -> bool:
    return node.value is not None and (node.value - bits) % (1 << node.bits) == 0
