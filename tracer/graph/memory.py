"""Memory in the graph: who wrote a loaded value, or who should have, and what they worked from."""

from collections import deque
from collections.abc import Hashable

from tracer.graph.declared import field_of
from tracer.graph.device import DeviceBuilder, key_of
from tracer.graph.host import HostBuilder
from tracer.graph.model import Dimensions, HostNumber, Provenance, Role, Value
from tracer.graph.places import place_of, users_frames
from tracer.graph.scope import Scope, Term
from tracer.graph.stopped import Stopped
from tracer.graph.terms import as_float, read_by, split
from tracer.graph.writing import Writing
from tracer.session.ledger import Copy, Memset
from tracer.session.observed import HostWatch
from tracer.session.operators import TensorStep
from tracer.session.places import Frame, Place, is_from_python
from tracer.source import Wanted

_READS_FOLLOWED = 10
_SITES_FOLLOWED = 3
_KERNELS_FOLLOWED = 6
_READS_OF_A_BUFFER = 2


class MemoryBuilder:
    def __init__(
        self, stopped: Stopped, provenance: Provenance, host: HostBuilder, device: DeviceBuilder
    ) -> None:
        self._stopped = stopped
        self._records = stopped.records
        self._provenance = provenance
        self._host = host
        self._device = device
        self._unexplained: deque[tuple[Value, Scope]] = deque()

    def follow_reads(self) -> None:
        """Finding a writer re-executes a kernel, so a few reads speak for their buffer."""
        followed: list[Hashable] = []
        while self._device.reads and len(followed) < _READS_FOLLOWED:
            reader = self._device.reads.popleft()
            if not self._provenance.has_room_behind(reader):
                return
            term = reader.subject
            if not isinstance(term, Term) or not (load := read_by(term.node)):
                continue
            base = split(load.address).base
            buffer = key_of(Term(base, term.scope)) if base else load.space
            if followed.count(buffer) < (_READS_OF_A_BUFFER if term.scope is self._stopped.scope else 1):
                followed.append(buffer)
                member = field_of(self._records.evidence.code, term.scope, load)
                writing = self._provenance.writings[reader] = self._stopped.writer_of(load, term.scope)
                if not self._has_operators(reader):
                    self._writing(writing, reader, member.path if member else "")

    def _has_operators(self, reader: Value) -> bool:
        """Whether a rerun saw the one that wrote it, which leaves nothing to infer."""
        steps = (value.subject for value, _ in self._provenance.inputs(reader))
        return any(isinstance(step, TensorStep) and step.act != "changed unseen" for step in steps)

    def follow_inputs(self) -> None:
        """A kernel whose store was not found may have gone wrong by any buffer that it was given."""
        followed: set[Scope] = set()
        while self._unexplained and len(followed) < _KERNELS_FOLLOWED:
            store, scope = self._unexplained.popleft()
            if scope in followed or not self._provenance.has_room_behind(store):
                continue
            followed.add(scope)
            for pointer in dict.fromkeys(term.node.value or 0 for term in scope.pointers()):
                if writing := self._stopped.writers.possible(scope, pointer):
                    self._writer(writing, store, "may have fed", "")

    def _writing(self, writing: Writing, reader: Value, member: str) -> None:
        writer = self._writer(writing, reader, "may have written" if writing.candidate else "wrote", member)
        for skipped in writing.skipped:
            self._writer(skipped, reader, "skipped this element", member)
        if writing.nearest_fill:
            self._transfer(writing.nearest_fill, reader, "skipped this element", None)
        for source in (*filter(None, [writing.earlier]), *writing.inputs):
            is_instead = writing.candidate and source is writing.earlier
            self._writing(
                source, reader if is_instead else writer, member if source is writing.earlier else ""
            )

    def _writer(self, writing: Writing, reader: Value, role: Role, member: str) -> Value:
        event, scope = writing.event, writing.scope
        if writing.kind == "nothing" and writing.buffer:
            return self._host.event(writing.buffer.allocation, reader, "left unwritten")[0]
        if scope and writing.sites:
            return self.stores(writing, scope, reader, role)
        if isinstance(event, Copy | Memset) and not writing.operator:
            return self._transfer(event, reader, role, member, writing)
        if event:
            value, is_new = self._host.event(event, reader, role)
            if is_new:
                self._host.whole_line(value.stack, value, "value")
            return value
        declared = self._records.sources.declaration(writing.variable) if writing.variable else None
        unknown = Value(
            kind="constant" if writing.variable else "unknown", subject=writing, certainty="unknown"
        )
        unknown.place = Place(*declared) if declared else None
        return self._provenance.add((reader, "writer"), unknown, reader, role)[0]

    def _transfer(
        self,
        event: Copy | Memset,
        reader: Value,
        role: Role,
        member: str | None,
        writing: Writing | None = None,
    ) -> Value:
        """With no `member`, what it wrote does not matter, only how far it reached."""
        value, is_new = self._host.event(event, reader, role)
        site = self._records.copy_site(event) if is_new else None
        if site:
            self._host.operand(site.size, value, "extent")
        if is_new and writing and writing.host_watch and self._host_stores(writing.host_watch, value, reader):
            return value
        if site and site.source and member is not None:
            steps = site.source.contents(member) if isinstance(event, Copy) else site.source.flow()
            self._host.steps(steps, value, "value")
        elif is_new and not site:
            self._host.whole_line(value.stack, value, "value")
        return value

    def _host_stores(self, watch: HostWatch, copy: Value, reader: Value) -> bool:
        """Whether they reach the value's birth, so that no other line which fills the source is a suspect."""
        use, number = copy, HostNumber(self._as_read(watch, reader))
        for index, store in enumerate(watch.stores):
            frames = users_frames(store.stack)
            value = Value(kind="host-value", subject=store, stack=store.stack, number=number)
            value.place = place_of(next(iter(frames or store.stack), Frame()))
            use, _ = self._provenance.add((copy, "store", index), value, use, "wrote")
        if not watch.stores:
            return False
        self._host.callers(use)
        self._host.stored(watch.stores[-1], use)
        # Python's statement stores whole lists and arrays, whose elements were made elsewhere.
        is_birth = not watch.stores[-1].is_copy and not is_from_python(use.stack)
        return is_birth and any(role == "value" for _, role in self._provenance.inputs(use))

    def _as_read(self, watch: HostWatch, reader: Value) -> int | float:
        """A watchpoint sees only bytes, and the load knows their type."""
        term = reader.subject
        if not isinstance(term, Term) or not (load := read_by(term.node)) or load.value is None:
            return watch.value
        field = field_of(self._records.evidence.code, term.scope, load)
        return as_float(load) if field and field.is_float else load.value

    def stores(self, writing: Writing, scope: Scope, reader: Value, role: Role) -> Value:
        places, store, host = self._records.places, writing.store, self._host
        found = [(store.pc, store.callers)] if store else [(site.pc, ()) for site in writing.sites]
        by_line = {places.device_stack(*site): site for site in reversed(found)}
        value = reader
        for stack, (pc, callers) in list(by_line.items())[:_SITES_FOLLOWED]:
            value = Value(kind="store", subject=writing, place=places.device(pc, callers))
            value.certainty = "observed" if writing.is_observed and len(by_line) == 1 else "inferred"
            value.is_on_device, value.pcs, value.stack = True, (pc,), stack
            key = (scope, pc, writing.address if store else None)
            value, is_new = self._provenance.add(key, value, reader, role)
            if not is_new:
                continue
            host.callers(value)
            reach: Role = "overran" if writing.is_stray else "extent"
            host.dimensions(Dimensions(scope), value, reach)
            self._device.source(stack, scope, value, Wanted(is_store=True), reach)
            if store and writing.is_stray:  # what it stored is innocent
                self._device.term(Term(store.address, scope), value, reach)
                continue
            if store and store.stored:
                self._device.term(Term(store.stored, scope), value, "value")
            else:
                self._unexplained.append((value, scope))
            if writing.passed_by and writing.passed_by.condition:
                self._device.term(Term(writing.passed_by.condition, scope), value, "extent")
            if role != "skipped this element" and self._provenance.has_room_behind(value):
                steps = self._records.sources.stored_value(stack + scope.launch_stack)
                host.steps(steps, value, "value", len(stack))
        return value
