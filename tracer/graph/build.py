"""Builds the graph of a fault: the address, its guards, the room that it had, and all that fed them."""

from tracer.graph.descriptor_origins import add_descriptor
from tracer.graph.descriptors import blamed_descriptor
from tracer.graph.device import DeviceBuilder, key_of
from tracer.graph.host import HostBuilder
from tracer.graph.memory import MemoryBuilder
from tracer.graph.model import Dimensions, Provenance, Value
from tracer.graph.places import users_frames
from tracer.graph.pointers import follow
from tracer.graph.races import RaceBuilder
from tracer.graph.records import HEAP_LIMIT, STACK_LIMIT
from tracer.graph.rerun_tensors import rerun_sightings
from tracer.graph.scope import Scope, Term
from tracer.graph.stopped import Stopped
from tracer.graph.suspects import telling_suspects
from tracer.graph.tensor_history import TensorHistoryBuilder
from tracer.graph.terms import heaviest_path, nodes_of, split
from tracer.graph.writing import Writing
from tracer.sass.expression import Argument, CallResult, Load
from tracer.sass.results import Access
from tracer.session.addresses import Buffer
from tracer.session.history import aligned_words
from tracer.session.ledger import Allocation, Copy, Launch
from tracer.session.places import Place
from tracer.source import Wanted

_POINTERS_FOLLOWED = 16
_STACKS_FOLLOWED = 6
_PLAIN_KINDS = ("device", "pitched", "async")


def build(stopped: Stopped) -> Provenance:
    stopped.records.progress("following the address back")
    stopped.records.tensors.add(rerun_sightings(stopped))
    return _FaultBuilder(stopped).build()


class _FaultBuilder:
    def __init__(self, stopped: Stopped) -> None:
        self._stopped, self._records = stopped, stopped.records
        self._fault = Value(
            kind="access",
            place=stopped.place,
            certainty=stopped.trace.certainty if stopped.trace else "unknown",
            is_on_device=True,
            pcs=stopped.site[:1] if stopped.site else (),
            stack=stopped.frames,
        )
        self._provenance = Provenance(self._fault, lambda: self._records.sources.program.definitions_followed)
        self._host = HostBuilder(self._records, self._provenance)
        self._device = DeviceBuilder(self._records, self._provenance, self._host)
        self._memory = MemoryBuilder(stopped, self._provenance, self._host, self._device)

    def build(self) -> Provenance:
        stopped, fault, root = self._stopped, self._fault, self._stopped.root
        access = stopped.trace.access if stopped.trace else None
        self._host.callers(fault)
        operators, history = (
            stopped.evidence.operators,
            TensorHistoryBuilder(stopped, self._provenance, self._host),
        )
        # What was seen of an operator's tensors leaves nothing to infer from its kernel.
        if operators and operators.call and operators.is_explained:
            history.add_to_assertion(operators, operators.call)
            self._host.numbers.fill()
            return self._provenance
        if descriptor := blamed_descriptor(stopped):
            add_descriptor(self._records, self._provenance, self._host, descriptor)
            self._host.numbers.fill()
            return self._provenance
        if root and access:
            self._add_access(access, root)
        elif root:
            self._device.term(root, fault, "condition")
        if stopped.common_suspect and not access:
            self._device.source(stopped.frames, stopped.common_suspect, fault, Wanted(), "index")
        if "stack overflow" in stopped.exception or (access and access.space == "local"):
            self._add_limit(STACK_LIMIT, fault)
        if stopped.slack_write:
            self._add_slack_write(stopped.slack_write[1])
        for suspect in telling_suspects(stopped):
            self._add_launch(suspect, is_traced=bool(root and (access is None or access.size)))
        if operators:
            history.add_to_kernel(operators)
        self._memory.follow_reads()
        self._memory.follow_inputs()
        RaceBuilder(stopped, self._provenance, self._host).add()
        self._host.numbers.fill()
        return self._provenance

    def _add_access(self, access: Access, address: Term) -> None:
        fault, scope, frames = self._fault, address.scope, self._stopped.frames
        pointer = follow(self._records, address)
        base = pointer.base.node if pointer.base else None
        self._device.term(address, fault, "base" if base is address.node else "address")
        name = scope.slot(base.offset).name if isinstance(base, Argument) else ""
        wanted = Wanted(name, access.kind != "read", access.space == "shared")
        self._device.source(frames, scope, fault, wanted, "index")
        self._add_inlined_lines(address)
        for guard in access.guards:
            self._device.term(Term(guard, scope), fault, "guard")
        if access.space in ("shared", "local"):
            self._add_arrays(scope, is_shared=access.space == "shared")
        elif isinstance(base, CallResult):
            self._add_limit(HEAP_LIMIT, self._provenance.by_key.get(base, fault))
        elif pointer.base:
            self._add_lifetimes(pointer.base)

    def _add_inlined_lines(self, address: Term) -> None:
        """An instruction knows which inlined calls it came through, where the source may not."""
        nodes = [*nodes_of(address.node, Load), *heaviest_path(split(address.node).terms)]
        stacks = {
            self._records.places.device_stack(node.pcs[0]): node
            for node in reversed(nodes)
            if node.pcs and node.operands
        }
        stacks.pop(self._stopped.frames, None)
        for stack, node in list(stacks.items())[-_STACKS_FOLLOWED:]:
            if use := self._provenance.by_key.get(node):
                steps = self._records.sources.feeding(stack, Wanted(is_store=False))
                self._host.steps(
                    steps, use, "loaded from" if isinstance(node, Load) else "operand", len(stack)
                )

    def _add_arrays(self, scope: Scope, is_shared: bool) -> None:
        arrays = [
            a for a in self._records.sources.arrays_at(self._stopped.frames) if a.is_shared == is_shared
        ]
        for array in (array for array in arrays if not array.is_extern):
            value = Value(kind="allocation", subject=array, place=Place(array.file, array.line))
            value.certainty, value.is_on_device = "inferred", True
            self._provenance.link(value, self._fault, "bounds")
            self._host.steps(array.steps, value, "size")
        if is_shared and all(array.is_extern for array in arrays):
            self._host.dimensions(Dimensions(scope, is_shared=True), self._fault, "bounds")

    def _add_limit(self, which: int, use: Value) -> None:
        if limit := self._records.limit_set(which):
            value, _ = self._host.event(limit, use, "bounds")
            self._host.whole_line(value.stack, value, "size")

    def _add_lifetimes(self, base: Term) -> None:
        """Every free of that address, even after the launch, and every allocation that left none."""
        use, address = self._provenance.by_key.get(key_of(base), self._fault), base.node.value or 0
        held = self._records.addresses_at(base.scope.moment).live_at(address)
        freed = [buffer for buffer in self._records.addresses_at(None).freed if buffer.holds(address)]
        for buffer in freed[-2:]:
            if buffer.freed and (held is None or buffer.allocation is held.allocation):
                self._host.event(buffer.freed, use, "freed")
        if held is None and not freed:
            failures = [e for e in self._records.events if isinstance(e, Allocation) and e.result]
            for failure in failures[-2:]:
                self._host.buffer(Buffer(failure), use, "buffer")
        if not address and isinstance(base.node, Argument):
            self._add_unused_buffer()

    def _add_unused_buffer(self) -> None:
        events, addresses = self._records.events, self._stopped.addresses
        given = {word for e in events if isinstance(e, Launch) for word in aligned_words(e.arguments)}
        given |= {e.destination for e in events if isinstance(e, Copy)}
        used = {buffer.start for address in given if (buffer := addresses.live_at(address))}
        idle = (
            b.allocation for b in addresses.live if b.start not in used and b.allocation.kind in _PLAIN_KINDS
        )
        own = [allocation for allocation in idle if not self._records.places.library_call(allocation)]
        if own:
            self._host.event(max(own, key=lambda allocation: allocation.number), self._fault, "may be meant")

    def _add_slack_write(self, buffer: Buffer) -> None:
        """The store was not seen, so every store to the buffer is a candidate."""
        self._host.buffer(buffer, self._fault, "bounds")
        for scope in reversed(telling_suspects(self._stopped)):
            given = [at for at, word in scope.words(8).items() if buffer.holds(word)]
            sites = self._records.store_sites(scope.function, given)
            writing = Writing(
                kind="kernel", event=scope.launch, scope=scope, candidate=True, sites=tuple(sites)
            )
            self._memory.stores(writing, scope, self._fault, "skipped this element")

    def _add_launch(self, scope: Scope, is_traced: bool) -> None:
        self._host.dimensions(Dimensions(scope), self._fault, "shaped the grid")
        for term in () if is_traced else scope.pointers()[:_POINTERS_FOLLOWED]:
            self._device.term(term, self._fault, "base")
        if not users_frames(self._stopped.frames) and scope.launch and self._records.is_library(scope.launch):
            self._host.whole_line(scope.launch_stack, self._fault, "operand")
