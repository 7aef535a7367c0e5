"""Who last wrote some bytes of GPU memory, before a given launch."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import replace
from typing import Any

from tracer.graph.kernel_stores import KernelStores, pointers_into
from tracer.graph.operators import COPY_OF_LISTS, OperatorCall, Operators, writes_in_place
from tracer.graph.records import Records
from tracer.graph.scope import Scope
from tracer.graph.terms import split
from tracer.graph.writing import Writing
from tracer.sass.results import Access, SkippedStore, StoreSite
from tracer.session.addresses import Buffer
from tracer.session.evidence import Evidence
from tracer.session.history import aligned_words, offset_within
from tracer.session.ledger import AnyEvent, Copy, GraphLaunch, Launch, Memset
from tracer.session.observed import Change
from tracer.session.order import Work
from tracer.session.places import Dim3
from tracer.source.type_names import name_in_symbol

_KERNELS_TRIED = 4
_MAX_HOPS = 6
NO_RECORD = "there is no record of earlier copies and launches"


def is_poison(evidence: Evidence, value: int | None, bits: int) -> bool:
    poison, size = evidence.ledger.poison if evidence.ledger else None, max(bits // 8, 1)
    return poison is not None and value is not None and value % (1 << 8 * size) == _repeated(poison, 1, size)


class Writers:
    def __init__(self, records: Records) -> None:
        self._records, self._evidence = records, records.evidence
        self._observations = records.observations
        self._places = records.places
        self._scope_of = records.scope_of
        self._addresses_at = records.addresses_at
        self._operators = Operators(self._evidence, self._observations, self._places, self._addresses_at)
        self._stores = KernelStores(records)
        self._sorted_words: dict[int, list[int]] = {}  # of each launch's arguments

    def last(
        self, address: int, size: int, value: int | None, reader: Scope, base: int | None, hops: int = 0
    ) -> Writing:
        """`base` is the pointer that the reader went through, which tells arrays in one pool block apart."""
        if reader.moment is None or self._evidence.ledger is None:
            return Writing(kind="unknown", reason=NO_RECORD)
        order = (reader.moment, reader.launch.number if reader.replay and reader.launch else -1)
        return self._before(order, address, size, value, base, hops)

    def of_change(self, change: Change) -> Writing:
        """The call that a watch saw, with its store."""
        value = int.from_bytes(change.after, "little")
        order = (change.event or 0) + 1, -1
        return self._since(change, order, change.address, len(change.after), value, None, 0)

    def possible(self, reader: Scope, pointer: int) -> Writing | None:
        """The last call or kernel before a launch that writes through a pointer. Nothing is re-executed."""
        buffer = self._addresses_at(reader.moment).live_at(pointer)
        order = (reader.moment or 0, reader.launch.number if reader.replay and reader.launch else -1)
        for event, replay in self._executed_up_to(order[0]) if buffer else ():
            position = (replay.number, event.number) if replay else (event.number, -1)
            if buffer is None or position[0] < buffer.allocation.number:
                break
            if position < order and isinstance(event, Copy | Memset) and offset_within(event, pointer):
                return Writing(
                    kind="copy" if isinstance(event, Copy) else "memset", event=event, candidate=True
                )
            if position < order and isinstance(event, Launch) and pointer in aligned_words(event.arguments):
                scope = self._scope_of(event, replay)
                given = [at for at, word in scope.words(8).items() if word == pointer]
                if sites := self._records.store_sites(scope.function, given):
                    return Writing(
                        kind="kernel", event=event, scope=scope, candidate=True, sites=tuple(sites)
                    )
        return None

    def overtaking(self, address: int, reader: Scope) -> Copy | Memset | None:
        """A later write from another stream, unless it is known to have waited for the reader."""
        if reader.launch is None:
            return None
        own, order = Work(reader.launch, reader.replay), self._records.order
        beside = (
            e for e in self._records.events if e.number > own.call.number and e.stream != own.call.stream
        )
        writes = (e for e in beside if isinstance(e, Copy | Memset) and e.graph is None and not e.result)
        early = (e for e in writes if order.stream_of(own) is None or not order.precedes(own, Work(e)))
        return next((write for write in early if offset_within(write, address)), None)

    def in_block(self, scope: Scope, block: Dim3, address: int, size: int, value: int | None) -> Writing:
        """The thread of the same block that stored to a shared address."""
        where: dict[str, Any] = {"space": "shared", "block_index": block}
        store = scope.function and self._stores.find(scope, scope.function, address, size, value, **where)
        if not isinstance(store, Access):
            return Writing(kind="unknown", reason="no thread of the block was found to store it")
        site = StoreSite(pc=store.pc, kind=store.kind, conditional=False)
        unproven = store.stored is None or store.stored.value is None
        return Writing(
            kind="kernel", event=scope.launch, scope=scope, sites=(site,), store=store, candidate=unproven
        )

    def _executed_up_to(self, call: int) -> list[tuple[AnyEvent, GraphLaunch | None]]:
        """Latest first."""
        executed = self._records.executed
        start = bisect_left(executed, -call, key=lambda pair: -(pair[1] or pair[0]).number)
        return executed[start:]

    def _is_given(self, launch: Launch, buffer: Buffer | None, up_to: int | None = None) -> bool:
        """Whether an argument points into the buffer, or into its part up to that address."""
        if buffer is None:
            return False
        if launch.number not in self._sorted_words:
            self._sorted_words[launch.number] = sorted(aligned_words(launch.arguments))
        words = self._sorted_words[launch.number]
        return bisect_left(words, buffer.start) < bisect_right(words, buffer.end if up_to is None else up_to)

    def _before(
        self, order: tuple[int, int], address: int, size: int, value: int | None, base: int | None, hops: int
    ) -> Writing:
        buffer = self._addresses_at(order[0]).live_at(address)
        is_a_read = value is not None or not hops  # and not just the first byte of some input
        watch = self._observations.watch(buffer, address, size, value, order[0]) if is_a_read else None
        if watch and value is None:
            value = int.from_bytes(watch.value, "little")
        return self._since(watch.changes[-1] if watch else None, order, address, size, value, base, hops)

    def _since(
        self,
        change: Change | None,
        order: tuple[int, int],
        address: int,
        size: int,
        value: int | None,
        base: int | None,
        hops: int,
    ) -> Writing:
        """With a `change`, no later kernel made the value, and no earlier call need be looked at."""
        buffer = self._addresses_at(order[0]).live_at(address)
        if change and change.event is None:
            return Writing(kind="unknown", buffer=buffer, address=address, reason=_outside_the_ledger(change))
        changed_at = change.event if change else None
        poisoned = bool(buffer and buffer.allocation.poisoned) and is_poison(self._evidence, value, 8 * size)
        skipped: list[Writing] = []
        candidates: list[Writing] = []
        unchanging: list[Writing] = []
        fills: list[Copy | Memset] = []
        found = unread = None
        is_variable = self._evidence.code.global_at(address) is not None
        maker = self._operators.maker_of(buffer) if buffer else None
        makers_work = {work.number for work in maker.work} if maker else set()
        if change and changed_at not in makers_work:
            maker = None
        for event, replay in self._executed_up_to(order[0]):
            position = (replay.number, event.number) if replay else (event.number, -1)
            if position >= order or event.result not in (0, None):
                continue
            if buffer and buffer.allocation.kind != "symbol" and position[0] < buffer.allocation.number:
                break
            if position[0] < (changed_at or 0):
                break
            # A watch sees no node of the reader's own graph, and sees another graph only as a whole.
            is_watched = change is not None and position[0] < order[0]
            if maker and event.number in makers_work:
                found = replace(self._operator(maker, position, size, value, hops), is_observed=is_watched)
            elif isinstance(event, Copy | Memset) and (offset := offset_within(event, address)) is not None:
                found = self._transfer(event, position, offset, size, value, hops)
                found = replace(found, is_observed=is_watched and not (found.candidate or replay))
                if isinstance(event, Memset) and value is not None and not found.reason:
                    skipped, candidates = skipped + candidates, []  # the bytes still hold its pattern
            elif isinstance(event, Copy | Memset) and buffer and buffer.holds(event.destination):
                fills.append(event)
            elif isinstance(event, Launch) and (source := self._operators.copied_from(event, address)):
                copied = self._copy_of_lists(event, position, source, size, value, hops)
                found = replace(copied, is_observed=is_watched)
            elif isinstance(event, Launch) and event.number == changed_at:
                found = self._observed_kernel(self._scope_of(event, None), buffer, address, size, value, hops)
            elif isinstance(event, Launch) and (is_variable or self._is_given(event, buffer)):
                scope = self._scope_of(event, replay)
                is_tried = len(candidates) + len(skipped) + len(unchanging) < _KERNELS_TRIED
                kernel = self._kernel(scope, buffer, address, size, value, base, hops) if is_tried else None
                if is_watched and position[0] != changed_at:
                    if kernel and kernel.sites and not kernel.store:
                        (skipped if kernel.passed_by else unchanging).append(kernel)
                elif kernel and kernel.store:
                    found = kernel
                elif kernel:
                    (skipped if poisoned or kernel.passed_by else candidates).append(kernel)
                elif not (unread or (is_tried and scope.function)) and self._is_given(event, buffer, address):
                    unread = scope
            if found:
                break
        # A kernel that runs again need not store to each element each time.
        maker_symbol = found.scope.symbol if found and found.scope else None
        skipped += [kernel for kernel in unchanging if kernel.scope and kernel.scope.symbol != maker_symbol]
        if change and not found:
            found = Writing(kind="unknown", reason="a rerun saw the replay of a graph change it")
        fills = [] if unread and not poisoned else fills
        nearest = min(fills, key=lambda fill: abs(fill.destination - address), default=None)
        found = found or replace(
            self._no_writer(buffer, address, None if value is None else poisoned, unread),
            nearest_fill=nearest,
        )
        for candidate in reversed(candidates):
            found = replace(candidate, earlier=found)
        return replace(found, buffer=buffer, address=address, skipped=tuple(skipped))

    def _observed_kernel(
        self, scope: Scope, buffer: Buffer | None, address: int, size: int, value: int | None, hops: int
    ) -> Writing:
        assert scope.launch
        seen = Writing(kind="kernel", event=scope.launch, scope=scope, is_observed=True)
        if scope.function is None:
            return replace(seen, inputs=self._inputs_of(scope, buffer, hops))
        sites = self._stores.sites_for(scope, scope.function, buffer, address)
        outcome = self._stores.find(scope, scope.function, address, size, value, is_observed=True)
        if not isinstance(outcome, Access):
            return replace(seen, sites=sites)
        base = split(outcome.address).base
        own = self._addresses_at(scope.moment).live_at(base.value) if base and base.value else None
        is_stray = own is not None and not own.holds(address)
        site = StoreSite(pc=outcome.pc, kind=outcome.kind, conditional=False)
        return replace(seen, sites=sites or (site,), store=outcome, is_stray=is_stray)

    def _no_writer(
        self, buffer: Buffer | None, address: int, poisoned: bool | None, unread: Scope | None
    ) -> Writing:
        """`unread` is a kernel that could reach the address, and whose stores were not examined."""
        if poisoned:
            return Writing(kind="nothing", poisoned=True)
        if unread:
            return Writing(
                kind="unknown", reason=f"{unread.name} was given the buffer, and its code was not examined"
            )
        variable = self._evidence.code.global_at(address)
        if name := (variable.name if variable else buffer.allocation.name if buffer else None):
            return Writing(kind="initial", variable=name_in_symbol(name))
        if buffer is None or (buffer.allocation.poisoned and poisoned is False):
            return Writing(kind="unknown", reason="no recorded call was found to write there")
        if buffer.allocation.kind in ("managed", "pinned", "registered"):
            return Writing(
                kind="unknown", reason="the host writes such memory directly, with no call to record"
            )
        if buffer.allocation.kind == "imported":
            return Writing(
                kind="unknown",
                reason="the buffer was imported, and its owner writes it with no call to record",
            )
        return Writing(kind="nothing")

    def _operator(
        self, call: OperatorCall, position: tuple[int, int], size: int, value: int | None, hops: int
    ) -> Writing:
        start = min(position, (call.work[0].number, -1))
        launch = next((event for event in reversed(call.work) if isinstance(event, Launch)), None)
        made = Writing(
            kind="kernel" if launch else "copy",
            event=launch or call.work[-1],
            scope=self._scope_of(launch, None) if launch else None,
            operator=call.name,
            moved=call.rearranges,
        )
        if hops >= _MAX_HOPS:
            return made
        for tensor in call.inputs if value is not None and call.rearranges else ():
            if (address := self._operators.find(call, tensor, value or 0, size)) is not None:
                return replace(made, inputs=(self._before(start, address, size, value, None, hops + 1),))
        inputs = (self._before(start, tensor.start, 1, None, None, hops + 1) for tensor in call.inputs[:2])
        return replace(made, inputs=tuple(inputs))

    def _copy_of_lists(
        self, launch: Launch, position: tuple[int, int], source: int, size: int, value: int | None, hops: int
    ) -> Writing:
        scope = self._scope_of(launch, None)
        inputs = (self._before(position, source, size, value, None, hops + 1),) if hops < _MAX_HOPS else ()
        return Writing(
            kind="kernel", event=launch, scope=scope, operator=COPY_OF_LISTS, moved=True, inputs=inputs
        )

    def _transfer(
        self,
        event: Copy | Memset,
        position: tuple[int, int],
        offset: tuple[int, int],
        size: int,
        value: int | None,
        hops: int,
    ) -> Writing:
        if isinstance(event, Memset):
            holds = value is None or value % (1 << 8 * size) == _repeated(
                event.value, event.element_size, size
            )
            reason = "" if holds else "the bytes no longer hold its pattern"
            return Writing(kind="memset", event=event, candidate=not holds, reason=reason)
        if event.direction == "computed":
            return Writing(kind="copy", event=event)
        row, column = offset
        source = event.source + row * event.source_pitch + column
        on_device = self._addresses_at(position[0]).live_at(source)
        if on_device is None or on_device.allocation.kind in ("pinned", "registered"):
            # A pointer has another value in each run, so a watchpoint would not know it.
            if value is None or not event.source or (size == 8 and self._addresses_at(None).live_at(value)):
                return Writing(kind="copy", event=event)
            watch = self._observations.host_writers(event, source - event.source, size, value)
            return Writing(kind="copy", event=event, host_watch=watch)
        if hops >= _MAX_HOPS:
            return Writing(kind="copy", event=event)
        return Writing(
            kind="copy", event=event, earlier=self._before(position, source, size, value, None, hops + 1)
        )

    def _kernel(
        self,
        scope: Scope,
        buffer: Buffer | None,
        address: int,
        size: int,
        value: int | None,
        base: int | None,
        hops: int,
    ) -> Writing | None:
        function = scope.function
        if function is None:
            offsets = [at for at, word in pointers_into(buffer, scope).items() if word <= address]
            return self._opaque_kernel(scope, offsets, address, base, hops) if offsets else None
        sites = self._stores.sites_for(scope, function, buffer, address)
        if not sites:
            return None
        outcome = self._stores.find(scope, function, address, size, value)
        is_proven = (
            isinstance(outcome, Access) and outcome.stored is not None and outcome.stored.value is not None
        )
        if isinstance(outcome, Access) and not is_proven and is_poison(self._evidence, value, 8 * size):
            outcome = None  # the run had to guess its way to that store
        return Writing(
            kind="kernel",
            event=scope.launch,
            scope=scope,
            candidate=not is_proven,
            sites=sites,
            store=outcome if isinstance(outcome, Access) else None,
            passed_by=outcome if isinstance(outcome, SkippedStore) else None,
        )

    def _opaque_kernel(
        self, scope: Scope, offsets: list[int], address: int, base: int | None, hops: int
    ) -> Writing | None:
        """With no code to read, go by convention: a library's kernel takes its output before its inputs."""
        operator = self._places.library_call(scope.launch) if scope.launch else None
        addresses = self._addresses_at(scope.moment)
        buffer = addresses.live_at(address)
        is_tensor = buffer is not None and not self._places.is_pool_block(buffer.allocation)
        if is_tensor and operator and operator.startswith("aten::") and not writes_in_place(operator):
            return None
        pointers = {at: word for at, word in scope.words(8).items() if addresses.live_at(word)}
        first = next(iter(pointers), None)
        if first not in offsets or (base is not None and not base <= pointers[first] <= address):
            return None
        inputs = self._inputs_of(scope, buffer, hops, output=pointers[first])
        return Writing(kind="kernel", event=scope.launch, scope=scope, candidate=True, inputs=inputs)

    def _inputs_of(
        self, scope: Scope, buffer: Buffer | None, hops: int, output: int = 0
    ) -> tuple[Writing, ...]:
        """The writers of what a kernel with no code was given, beside its output."""
        addresses = self._addresses_at(scope.moment)
        given = dict.fromkeys(word for word in scope.words(8).values() if addresses.live_at(word))
        output = output or next((word for word in given if buffer and buffer.holds(word)), 0)
        others = [word for word in given if word != output and hops < _MAX_HOPS]
        return tuple(self.last(word, 1, None, scope, word, hops + 1) for word in others[:2])


def _outside_the_ledger(change: Change) -> str:
    if change.name:
        return f"a rerun saw {name_in_symbol(change.name)} write it, in a call that the ledger has dropped"
    return "a rerun saw it change outside any call that could be watched"


def _repeated(value: int, element_size: int, size: int) -> int:
    pattern = (value % (1 << 8 * element_size)).to_bytes(element_size, "little") * size
    return int.from_bytes(pattern[:size], "little")
