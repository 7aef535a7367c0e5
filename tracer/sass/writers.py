"""Finds the thread of an earlier launch that stored to an address."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from tracer.sass.accounts import Account
from tracer.sass.folding import Explainer, Support
from tracer.sass.guessing import guess_thread
from tracer.sass.history import Definition
from tracer.sass.lanes import lanes_of, mask_of
from tracer.sass.relaunch import Relaunch, WarpIndex, Watch
from tracer.sass.results import Access, SkippedStore
from tracer.sass.runner import DEFAULT_BUDGET, Group, Runner
from tracer.sass.slicing import Slicer
from tracer.sass.terms import Instruction
from tracer.sass.visits import Visit, visit_access
from tracer.session.addresses import AddressMap
from tracer.session.code import INSTRUCTION_SIZE, Function
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory
from tracer.session.places import Dim3

_PROBE_BUDGET = 4000
_MAX_PROBES = 6
_VISITS_FOR_A_STRIDE = 3
_MAX_FOLDED_SITES = 48
_MAX_SEARCHED_WARPS = 128


def trace_store(evidence: Evidence, memory: Memory, addresses: AddressMap, **launch: Any) -> Access | None:
    """As `find_store`, for those who only want the store."""
    found = find_store(evidence, memory, addresses, **launch)
    return found if isinstance(found, Access) else None


def find_store(
    evidence: Evidence,
    memory: Memory,
    addresses: AddressMap,
    *,
    kernel: Function,
    grid: Dim3,
    block: Dim3,
    arguments: bytes,
    shared_bytes: int,
    address: int,
    size: int,
    budget: int = DEFAULT_BUDGET,
) -> Access | SkippedStore | None:
    """The store to `address`, or the thread that would have made it and did not.

    The launch is run on memory as it is now, which it may not have been then, so all is inferred.
    """
    launch = Relaunch(evidence.code, memory, kernel, grid, block, arguments, shared_bytes)
    sites = launch.instructions(_stores_to_global)
    owners, scattered = _guess_owners(launch, sites, addresses, address)
    searched = islice(launch.warps(), _MAX_SEARCHED_WARPS if scattered else 0)
    skipped = None
    for warp in dict.fromkeys(chain((warp for warp, _, _ in owners), searched)):
        if budget <= 0:
            break
        own = [(lane, pc) for its_warp, lane, pc in owners if its_warp == warp]
        search = _Search(launch.runner(warp, budget), address)
        search.runner.run(Watch(sites, search.look, aims=frozenset(pc for _, pc in own) or sites))
        budget -= search.runner.machine.time
        if search.hit:
            visit, lane, offset = search.hit
            account = Account(search.runner, Slicer(search.runner.machine), visit, lane)
            return account.access(Support(), None, stored=range(offset, offset + size))
        skipped = skipped or (search.skipped(*own[0]) if own and not scattered else None)
    return skipped


def _stores_to_global(instruction: Instruction) -> bool:
    return any(t.kind != "read" and t.space in ("global", "generic") for t in instruction.transfers)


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
        guess = guess_thread(access.address, address, launch.setting.grid, launch.setting.block)
        if guess and 0 <= guess[2] < access.size:
            owners.append((*launch.locate(guess[0], guess[1]), access.pc))
        scattered |= guess is None
    return owners, scattered or not owners


def _probe(launch: Relaunch, sites: frozenset[int]) -> Iterator[Access]:
    """Each store as the first warp makes it, late enough in a loop to show the stride."""
    for _ in range(_MAX_PROBES):
        runner = launch.runner(((0, 0, 0), 0), _PROBE_BUDGET, blind=True)
        visits = _first_visits(runner, sites)
        slicer = Slicer(runner.machine)
        yield from (
            Account(runner, slicer, v, lanes_of(v.lanes)[0]).access(Support(), None) for v in visits.values()
        )
        sites -= visits.keys()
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

    runner.run(Watch(sites, look, aims=sites))
    return visits


class _Search:
    """Watches one warp for its last store to an address."""

    def __init__(self, runner: Runner, address: int) -> None:
        self.runner = runner
        self.hit: tuple[Visit, int, int] | None = None  # with the lane, and the address's offset in the store
        self._address = address
        self._guards: dict[int, Definition] = {}

    def look(self, group: Group) -> bool:
        machine = self.runner.machine
        instruction = machine.program.instruction(group.pc)
        if instruction and instruction.guard:
            self._guards[group.pc] = machine.evaluate(instruction.guard, group.pc, group.mask)
        for visit in visit_access(machine, group, None):
            assert visit.address is not None and visit.transfer is not None
            offsets = np.uint64(self._address) - visit.address.value
            if lanes := mask_of(offsets < visit.transfer.size) & visit.lanes & ~visit.address.unknown:
                lane = lanes_of(lanes)[-1]
                self.hit = (visit, lane, int(offsets[lane]))
        return self.runner.hurried and self.hit is not None

    def skipped(self, lane: int, pc: int) -> SkippedStore | None:
        runner, setting = self.runner, self.runner.machine.setting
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
            pc=pc, block=setting.block_index, thread=setting.thread(lane), condition=condition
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
