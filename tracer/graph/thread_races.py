"""Looks for a missing barrier in the kernels that made a fault's values."""

from collections.abc import Iterator
from typing import NamedTuple

from tracer import sass
from tracer.graph.kernel_stores import KernelStores, relaunch_of
from tracer.graph.model import Provenance, Value
from tracer.graph.race import ThreadRace
from tracer.graph.scope import Scope, Term
from tracer.graph.stopped import Stopped
from tracer.graph.terms import read_by
from tracer.graph.writing import Writing
from tracer.sass.expression import Load
from tracer.sass.results import Access, Conflict, Touch
from tracer.session.places import Dim3

_EARLIER_KERNELS = 2


class Found(NamedTuple):
    race: ThreadRace
    at: Value  # the read, or the nearest value that it fed


class ThreadRaces:
    def __init__(self, stopped: Stopped, provenance: Provenance) -> None:
        self._stopped, self._records, self._provenance = stopped, stopped.records, provenance
        self._stores = KernelStores(stopped.records)

    def find(self) -> Iterator[Found]:
        """Nearest the fault first. PyTorch's and the libraries' own kernels are taken to be sound."""
        stopped = self._stopped
        if stopped.scope and stopped.block and not stopped.library_call:
            yield from self._in_block(stopped.scope, stopped.block, self._provenance.fault)
            yield from self._between_blocks(stopped.scope)
        writers: dict[str, tuple[Value, Writing, Scope]] = {}
        for value in self._provenance.graph:
            writing = value.subject
            if isinstance(writing, Writing) and writing.scope and writing.scope is not stopped.scope:
                writers.setdefault(writing.scope.symbol, (value, writing, writing.scope))
        for value, writing, scope in [w for w in writers.values() if self._has_shared(w[2])][
            :_EARLIER_KERNELS
        ]:
            if not (scope.launch and self._records.places.library_call(scope.launch)):
                yield from self._in_block(scope, writing.store.block if writing.store else (0, 0, 0), value)

    def _has_shared(self, scope: Scope) -> bool:
        return scope.function is not None and any("STS" in text for text in scope.function.instructions)

    def _reads(self, scope: Scope) -> Iterator[tuple[Value, Load]]:
        for value in self._provenance.graph:
            term = value.subject
            if isinstance(term, Term) and term.scope is scope and (load := read_by(term.node)):
                yield value, load

    def _is_of_shared(self, load: Load) -> bool:
        """An atomic's read does not say."""
        texts = filter(None, map(self._records.evidence.code.text_at, load.pcs))
        return load.space == "shared" or any("ATOMS" in text for text in texts)

    def _own_buffers(self, scope: Scope) -> dict[range, tuple[Value, Load]]:
        """The global buffers that the launch both reads on the way and writes."""
        found: dict[range, tuple[Value, Load]] = {}
        addresses = self._records.addresses_at(scope.moment)
        for value, load in self._reads(scope):
            address = load.address.value if load.space == "global" else None
            buffer = addresses.live_at(address) if address else None
            if (
                address
                and buffer
                and scope.function
                and self._stores.sites_for(scope, scope.function, buffer, address)
            ):
                found.setdefault(range(buffer.start, buffer.end), (value, load))
        return found

    def _in_block(self, scope: Scope, block: Dim3, otherwise: Value) -> Iterator[Found]:
        reads, buffers = list(self._reads(scope)), self._own_buffers(scope)
        is_followed = scope is self._stopped.scope and self._is_followed_whole()
        if scope.function is None or (
            is_followed and not buffers and not any(self._is_of_shared(r[1]) for r in reads)
        ):
            return
        self._records.progress(f"looking for a missing barrier in {scope.name}")
        by_pc = {pc: value for value, load in reversed(reads) for pc in load.pcs}
        nearest = next((value for value, load in reads if self._is_of_shared(load)), otherwise)
        for conflict in sass.conflicts_in_block(
            relaunch_of(self._records, scope, scope.function), block, buffers
        ):
            at = by_pc.get(conflict.read.pc)
            if at or conflict.space == "shared":
                yield Found(
                    ThreadRace(scope=scope, conflict=conflict, is_certain=at is not None), at or nearest
                )

    def _is_followed_whole(self) -> bool:
        has_gap = any(
            value.kind == "unknown" and isinstance(value.subject, Term) for value in self._provenance.graph
        )
        return self._stopped.root is not None and not has_gap

    def _between_blocks(self, scope: Scope) -> Iterator[Found]:
        trace, function = self._stopped.trace, scope.function
        access, buffers = trace.access if trace else None, self._own_buffers(scope)
        if not (access and function and buffers):
            return
        if not sass.has_only_block_barriers(relaunch_of(self._records, scope, function)):
            return
        for value, load in buffers.values():
            text = self._records.evidence.code.text_at(load.pcs[0]) if load.pcs else None
            # Atomic and volatile reads are meant to meet other blocks' writes.
            if value.kind != "load" or text is None or "STRONG" in text or load.address.value is None:
                continue
            store = self._stores.find(
                scope, function, load.address.value, max(load.bits // 8, 1), None, space="global"
            )
            if isinstance(store, Access) and store.block != access.block:
                conflict = Conflict(
                    space="global",
                    address=load.address.value,
                    read=Touch(load.pcs[0], (), "read", access.block, access.thread),
                    write=Touch(store.pc, store.callers, store.kind, store.block, store.thread),
                    is_write_first=store.pc < load.pcs[0],
                )
                # Algorithms that work in place race like this on purpose.
                yield Found(ThreadRace(scope=scope, conflict=conflict, is_certain=False), value)
