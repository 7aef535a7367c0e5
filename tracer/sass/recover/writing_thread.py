"""Finds the thread of an earlier launch that stored to an address."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from math import prod
from typing import Literal

import numpy as np

from tracer.sass.emulate.history import Definition, Group
from tracer.sass.emulate.recorded_launch import Callbacks, Relaunch, WarpIndex
from tracer.sass.emulate.runner import DEFAULT_BUDGET, Runner
from tracer.sass.emulate.slicing import Slicer
from tracer.sass.expression import SpaceName
from tracer.sass.folding import Explainer, Support
from tracer.sass.isa.lanes import lanes_of, mask_of
from tracer.sass.isa.terms import Instruction
from tracer.sass.recover.access_expressions import AccessDescriber
from tracer.sass.recover.thread_guesses import guess_thread
from tracer.sass.recover.visits import Visit, visit_access
from tracer.sass.results import Access, SkippedStore
from tracer.session.addresses import AddressMap
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import WARP_SIZE
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory, Space
from tracer.session.places import Dim3

_PROBE_BUDGET = 4000
_MAX_PROBES = 6
_VISITS_FOR_A_STRIDE = 3
_MAX_FOLDED_SITES = 48
_MAX_SEARCHED_WARPS = 128


def find_store(
    launch: Relaunch,
    evidence: Evidence,
    addresses: AddressMap,
    *,
    address: int,
    size: int,
    space: Literal["global", "shared"] = "global",
    block_index: Dim3 = (0, 0, 0),
    budget: int = DEFAULT_BUDGET,
    spend: Callable[[int], bool] = lambda _: True,
) -> Access | SkippedStore | None:
    """The store to `address`, or the thread that would have made it and did not.

    `spend` is told the work of each warp that was run, in instructions, and ends the search with False.
    A shared address is in the block at `block_index`.
    The launch is run on memory as it is now, which it may not have been then, so all is inferred.
    """
    if space == "shared":
        held = _shared_bytes(evidence, launch.launch_state.memory, block_index, address, size)
        return _find_shared_store(launch, block_index, range(address, address + size), held, budget, spend)
    sites = launch.instructions(partial(_stores_to, "global"))
    owners, scattered = _guess_owners(launch, sites, addresses, address)
    scattered |= not owners
    spend(launch.work)
    searched = islice(launch.warps(), _MAX_SEARCHED_WARPS if scattered else 0)
    skipped = None
    for warp in dict.fromkeys(chain((warp for warp, _, _ in owners), searched)):
        if budget <= 0:
            break
        own = [(lane, pc) for its_warp, lane, pc in owners if its_warp == warp]
        search = _Search(launch.runner(warp, budget), "global", address)
        search.runner.run(Callbacks(sites, search.look, aims=frozenset(pc for _, pc in own) or sites))
        budget -= search.runner.machine.time
        is_allowed = spend(search.runner.machine.time)
        if search.hit:
            return search.access(size)
        skipped = skipped or (search.skipped(*own[0]) if own and not scattered else None)
        budget = budget if is_allowed else 0
    return skipped


def can_store_to(launch: Relaunch, addresses: AddressMap, address: int) -> bool | None:
    """Whether the indices of some thread give the address. None where a store goes by data instead."""
    owners, scattered = _guess_owners(
        launch, launch.instructions(partial(_stores_to, "global")), addresses, address
    )
    return True if owners else None if scattered else False


def _stores_to(space: SpaceName, instruction: Instruction) -> bool:
    return any(t.kind != "read" and t.space in (space, "generic") for t in instruction.transfers)


def _shared_bytes(
    evidence: Evidence, memory: Memory, block_index: Dim3, address: int, size: int
) -> bytes | None:
    warps = evidence.stop.warps if evidence.stop else []
    found = (
        memory.read(Space("shared", warp=n), address, size)
        for n, warp in enumerate(warps)
        if warp.block == block_index
    )
    return next((data for data in found if isinstance(data, bytes)), None)


def _find_shared_store(
    launch: Relaunch,
    block_index: Dim3,
    cells: range,
    held: bytes | None,
    budget: int,
    spend: Callable[[int], bool],
) -> Access | None:
    """A tile is filled again and again, so the store that counts is the first of the bytes that it `held`."""
    sites = launch.instructions(partial(_stores_to, "shared"))
    firsts = range(0, prod(launch.launch_state.block), WARP_SIZE)
    fallback = None
    for first in firsts if sites else ():
        runner = launch.runner((block_index, first), max(budget // len(firsts), _PROBE_BUDGET))
        search = _Search(runner, "shared", cells.start, held)
        runner.run(Callbacks(sites, search.look, aims=sites))
        is_allowed = spend(runner.machine.time)
        if search.matched:
            return search.access(len(cells))
        fallback = search.access(len(cells)) if search.hit else fallback
        if not is_allowed:
            break
    return fallback


def _guess_owners(
    launch: Relaunch, sites: frozenset[int], addresses: AddressMap, address: int
) -> tuple[list[tuple[WarpIndex, int, int]], bool]:
    """The warps, lanes and instructions whose address this is; and whether some store into the same buffer
    has an address that does not follow from the thread's indices."""
    owners, scattered = [], False
    buffer = addresses.live_at(address) or addresses.freed_at(address)
    for access in islice(_probe(launch, sites), _MAX_FOLDED_SITES):
        bases = [operand.value for operand in (access.address, *access.address.operands[:1]) if operand.value]
        if access.space != "global" or (buffer and bases and not any(map(buffer.holds, bases))):
            continue
        guess = guess_thread(access.address, address, launch.launch_state.grid, launch.launch_state.block)
        if guess and 0 <= guess[2] < access.size:
            owners.append((*launch.locate(guess[0], guess[1]), access.pc))
        scattered |= guess is None
    return owners, scattered


def _probe(launch: Relaunch, sites: frozenset[int]) -> Iterator[Access]:
    """Each store as the first warp makes it, late enough in a loop to show the stride."""
    for _ in range(_MAX_PROBES):
        runner = launch.runner(((0, 0, 0), 0), _PROBE_BUDGET, blind=True)
        visits = _first_visits(runner, sites)
        slicer = Slicer(runner.machine)
        yield from (
            AccessDescriber(runner, slicer, v, lanes_of(v.lanes)[0]).outline() for v in visits.values()
        )
        sites = sites.difference(visits)
        if not visits or not sites:
            return


def _first_visits(runner: Runner, sites: frozenset[int]) -> dict[int, Visit]:
    visits: dict[int, Visit] = {}
    counts: Counter[int] = Counter()

    def look(group: Group) -> bool:
        counts[group.pc] += 1
        if counts[group.pc] <= _VISITS_FOR_A_STRIDE:
            visits.update((visit.pc, visit) for visit in visit_access(runner.machine, group, None))
        return runner.hurried or (len(counts) == len(sites) and min(counts.values()) >= _VISITS_FOR_A_STRIDE)

    runner.run(Callbacks(sites, look, aims=sites, insistent=True))
    return visits


class _Search:
    """Watches one warp for its last store to an address, or its first of the `wanted` bytes."""

    def __init__(self, runner: Runner, space: SpaceName, address: int, wanted: bytes | None = None) -> None:
        self.runner = runner
        self.hit: tuple[Visit, int, int] | None = None  # with the lane, and the address's offset in the store
        self.matched = False
        self._space = space
        self._address = address
        self._wanted = wanted
        self._guards: dict[int, Definition] = {}

    def look(self, group: Group) -> bool:
        machine = self.runner.machine
        instruction = machine.program.instruction(group.pc)
        if instruction and instruction.guard:
            self._guards[group.pc] = machine.evaluate(instruction.guard, group.pc, group.mask)
        for visit in visit_access(machine, group, None):
            assert visit.address is not None and visit.transfer is not None
            known = visit.lanes & ~visit.address.unknown
            for space, at, mask in machine.storage.resolve(visit.transfer.space, visit.address.value, known):
                offsets = np.uint64(self._address) - at.astype(np.uint64)
                lanes = mask_of(offsets < visit.transfer.size) & mask
                if lanes and space == self._space and visit.transfer.kind != "read":
                    lane = lanes_of(lanes)[-1]
                    self.hit = (visit, lane, int(offsets[lane]))
                    self.matched = self._stores_wanted(*self.hit)
        return self.matched or (self.runner.hurried and self.hit is not None)

    def _stores_wanted(self, visit: Visit, lane: int, offset: int) -> bool:
        if not self._wanted or any(word.unknown >> lane & 1 for word in visit.stored):
            return False
        data = b"".join(int(word.value[lane]).to_bytes(4, "little") for word in visit.stored)
        return data[offset:].startswith(self._wanted)

    def access(self, size: int) -> Access:
        assert self.hit is not None
        visit, lane, offset = self.hit
        describer = AccessDescriber(self.runner, Slicer(self.runner.machine), visit, lane)
        return describer.access(Support(), None, stored=range(offset, offset + size))

    def skipped(self, lane: int, pc: int) -> SkippedStore | None:
        runner, launch_state = self.runner, self.runner.machine.launch_state
        guard = self._guards.get(pc)
        if (
            not (runner.exited & ~runner.guessed) >> lane & 1
            or runner.hurried
            or (guard and guard.unknown >> lane & 1)
        ):
            return None
        slicer = Slicer(runner.machine)
        test = (guard, False) if guard else self._turning_away(lane, pc)
        explainer = Explainer(runner, slicer, Support(), runner.machine.time, ())
        condition = explainer.condition(slicer.node(test[0], lane), test[1]) if test else None
        return SkippedStore(
            pc=pc, block=launch_state.block_index, thread=launch_state.thread(lane), condition=condition
        )

    def _turning_away(self, lane: int, pc: int) -> tuple[Definition, bool] | None:
        """The last test whose other outcome would have led to the store."""
        program = self.runner.machine.program
        for branch in reversed(self.runner.branches):
            if branch.condition and branch.lanes >> lane & 1 and (flow := program.flow(branch.pc)):
                taken, goals = bool(branch.taken >> lane & 1), frozenset([pc])
                other = branch.pc + INSTRUCTION_SIZE if taken else branch.target
                if flow.decides(branch.pc, other, goals | program.calls_towards(flow, goals)):
                    return branch.condition, taken
        return None
