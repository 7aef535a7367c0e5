"""Runs loads and stores. A thread's own stack and the constant banks are the only memory with contents."""

import numpy as np

from tracer.bounds.batch import Batch, Registers
from tracer.bounds.reach import SHARED, Reach, Site
from tracer.bounds.values import UNKNOWN, Value, merge, open_probes
from tracer.sass.emulate.launch_state import WINDOW_SIZE
from tracer.sass.isa import terms
from tracer.sass.isa.primitives import Lanes
from tracer.sass.isa.terms import Transfer
from tracer.session.device import WARP_SIZE

_MOST_PLACES = 16  # that the threads of one access may name, for its contents to be followed
_OTHER_BLOCKS = range(WINDOW_SIZE, 16 * WINDOW_SIZE)  # the shared memory of the rest of a cluster


def stack_slot(address: int) -> int:
    """Words of local memory are kept among the registers."""
    return terms.SLOTS + address % WINDOW_SIZE // 4


def forget_stack(registers: Registers) -> None:
    for slot in [slot for slot in registers if slot >= terms.SLOTS]:
        del registers[slot]


class Accesses:
    def __init__(self, batch: Batch, reach: Reach) -> None:
        self._batch = batch
        self._reach = reach
        self._tags = {pointer.tag for pointer in batch.subject.pointers}

    def run(
        self, transfer: Transfer, guard: Value | None, registers: Registers, here: Lanes, pc: int
    ) -> Registers:
        """Returns what it loads, and changes the stack in `registers`."""
        batch = self._batch
        enabled = batch.evaluate(transfer.enabled, registers, here, pc) if transfer.enabled else None
        conditions = [condition for condition in (guard, enabled) if condition is not None]
        surely = perhaps = here
        for condition in conditions:
            known = condition.known_in(here)
            holds = known if condition.bits is None else known & condition.bits
            surely, perhaps = surely & holds, perhaps & (holds | ~known)
        address = batch.evaluate(transfer.address, registers, perhaps, pc)
        located = address.known_in(surely)
        spaces = self._spaces(transfer, address, located)
        if transfer.space not in ("local", "constant"):
            self._reach.depends_on_data |= located is not perhaps and bool((perhaps & ~located).any())
            for probe in open_probes(address, *conditions):
                probe.misses_accesses |= any(v.strides.get(probe, 0) is None for v in (address, *conditions))
            self._note(transfer, address, spaces, pc)
        if transfer.stored:
            self._store(transfer, address, spaces.get("local"), perhaps & ~located, registers, pc)
            for probe in open_probes(*conditions):
                probe.limit(here, 0)
        return self._load(transfer, address, spaces, registers, pc)

    def _spaces(self, transfer: Transfer, address: Value, threads: Lanes) -> dict[str, Lanes]:
        if address.bits is None:
            return {}
        if transfer.space != "generic":
            return {transfer.space: threads}
        spaces = {"global": threads}
        for name, start in self._batch.subject.launch_state.windows.items():
            inside = address.bits - np.uint64(start) < (
                _OTHER_BLOCKS.stop if name == "shared" else WINDOW_SIZE
            )
            if (threads & inside).any():
                spaces[name], spaces["global"] = threads & inside, spaces["global"] & ~inside
        return spaces

    def _note(self, transfer: Transfer, address: Value, spaces: dict[str, Lanes], pc: int) -> None:
        if address.bits is None:
            return
        # The hardware faults on a misaligned access, or takes the low bits for a count of bytes to leave out.
        aligned = address.bits & transfer.size - 1 == 0
        site = Site(pc, SHARED, transfer.size, transfer.kind == "read")
        if "shared" in spaces:
            offsets = address.bits.astype(np.uint32).view(np.int32)
            in_window = offsets - np.int32(self._batch.cluster_rank * WINDOW_SIZE)
            offsets = np.where(np.abs(in_window) < WINDOW_SIZE // 2, in_window, offsets)
            own = (offsets < _OTHER_BLOCKS.start) | (offsets >= _OTHER_BLOCKS.stop)
            naming = self._batch.ranks % WARP_SIZE < transfer.lanes if transfer.lanes < WARP_SIZE else True
            self._reach.add(site, offsets, spaces["shared"] & aligned & own & naming, self._batch)
        if "global" in spaces:
            threads, origin = spaces["global"] & aligned, address.origin
            tags = [origin] if isinstance(origin, int) else np.unique(np.where(threads, origin, 0)).tolist()
            for tag in self._tags.intersection(tags):
                self._reach.add(site._replace(tag=tag), address.bits, threads & (origin == tag), self._batch)
            self._reach.depends_on_data |= not self._tags.issuperset(tags) and bool(
                (threads & ~np.isin(origin, list(self._tags))).any()
            )

    @staticmethod
    def _places(address: Value, threads: Lanes) -> list[tuple[int, Lanes]] | None:
        """Each address with its threads. Contents differ from place to place, so no turn may be skipped."""
        assert address.bits is not None
        for probe in open_probes(address):
            probe.limit(threads, 0)
        places = address.bits if len(address.bits) == 1 else np.unique(address.bits[threads])
        if len(places) > _MOST_PLACES:
            return None
        return [(place, threads & (address.bits == place)) for place in places.tolist()]

    def _store(
        self,
        transfer: Transfer,
        address: Value,
        local: Lanes | None,
        unsure: Lanes,
        registers: Registers,
        pc: int,
    ) -> None:
        places = [] if local is None else self._places(address, local)
        if places is None or (unsure.any() and self._may_be_on_stack(transfer, address, unsure)):
            forget_stack(registers)
            return
        is_plain = transfer.kind == "write" and transfer.size >= 4
        for place, threads in places:
            for index, word in enumerate(transfer.stored):
                value = self._batch.evaluate(word, registers, threads, pc) if is_plain else UNKNOWN
                slot = stack_slot(place) + index
                whole = len(places) == 1 and np.array_equal(threads, self._batch.running)
                registers[slot] = value if whole else merge(threads, value, registers.get(slot, UNKNOWN))

    def _may_be_on_stack(self, transfer: Transfer, address: Value, threads: Lanes) -> bool:
        if transfer.space == "local":
            return True
        elsewhere = np.isin(address.origin, list(self._tags))
        if address.bits is not None:
            start = np.uint64(self._batch.subject.launch_state.windows["local"])
            elsewhere = elsewhere | address.known_in(threads) & (address.bits - start >= WINDOW_SIZE)
        return bool((threads & ~elsewhere).any())

    def _load(
        self, transfer: Transfer, address: Value, spaces: dict[str, Lanes], registers: Registers, pc: int
    ) -> Registers:
        loaded = {slot: UNKNOWN for slot, _ in transfer.loaded}
        threads = spaces.get("local", spaces.get("constant"))
        if threads is None or not loaded or transfer.kind != "read":
            return loaded
        for place, part in self._places(address, threads) or ():
            whole = np.array_equal(part, self._batch.running)
            for slot, term in transfer.loaded:
                if transfer.space == "constant":
                    value = self._batch.subject.constant(term.detail, place, pc)
                else:
                    held = registers.get(stack_slot(place + term.detail.offset), UNKNOWN)
                    value = held if transfer.size >= 4 else UNKNOWN
                loaded[slot] = value if whole else merge(part, value, loaded[slot])
        return loaded
