"""Explains one thread of a recorded launch, when no warp was stopped."""

from dataclasses import replace

from tracer.sass.emulate.history import Group
from tracer.sass.emulate.recorded_launch import Callbacks, Relaunch
from tracer.sass.emulate.runner import DEFAULT_BUDGET, Runner
from tracer.sass.emulate.slicing import Slicer
from tracer.sass.folding import Support
from tracer.sass.isa.lanes import lanes_of
from tracer.sass.recover.access_expressions import AccessDescriber, extent_of
from tracer.sass.recover.back_solving import Solver
from tracer.sass.recover.bad_addresses import AddressJudge, Suspicion
from tracer.sass.recover.visits import Visit, addresses_of, visit_access
from tracer.sass.results import Access, WarpTrace
from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.places import Dim3

_MAX_FOLDED_VISITS = 48


def trace_thread(
    launch: Relaunch,
    evidence: Evidence,
    addresses: AddressMap,
    *,
    block_index: Dim3,
    thread: Dim3,
    pc: int | None,
    budget: int = DEFAULT_BUDGET,
) -> WarpTrace:
    """The thread's first access (at `pc`, if given) that leaves its buffer. `WarpTrace.warp` is -1."""
    warp, lane = launch.locate(block_index, thread)
    runner = launch.runner(warp, budget)
    bounds = AddressJudge(evidence, addresses, runner.machine.launch_state, None)
    observations = evidence.stop.observations if evidence.stop else []
    seen = next((o.address for o in observations if (o.block, o.thread) == (block_index, thread)), None)
    visits: list[Visit] = []

    def is_bad(visit: Visit) -> bool:
        if seen is not None and _address_in(runner, visit, lane) == seen:
            return True
        # With no ledger, an address in no known buffer says nothing.
        levels = (Suspicion.STRAY, Suspicion.LIKELY, Suspicion.CERTAIN)[0 if addresses.has_ledger else 2 :]
        return any(visit.suspects.get(level, 0) >> lane & 1 for level in levels)

    def look(group: Group) -> bool:
        fresh = [visit for visit in visit_access(runner.machine, group, bounds) if visit.lanes >> lane & 1]
        visits.extend(fresh)
        return any(map(is_bad, fresh))

    watched = (
        frozenset([pc])
        if pc
        else launch.instructions(lambda i: any(t.space != "constant" for t in i.transfers))
    )
    runner.run(Callbacks(watched, look, aims=watched if pc else frozenset()))
    visit = next(filter(is_bad, visits[-2:]), None) or _in_another_buffer(runner, addresses, visits, lane)
    visit = visit or next(
        (v for v in visits if pc and v.suspects.get(Suspicion.UNKNOWN, 0) >> lane & 1), None
    )
    obstacles = tuple(runner.obstacles)
    if visit is None or visit.address is None:
        obstacles = ("no access by the thread is known to leave its buffer", *obstacles)
        return WarpTrace(
            warp=-1, method="none", certainty="unknown", instructions=runner.machine.time, obstacles=obstacles
        )

    slicer, solver = Slicer(runner.machine), Solver()
    address = slicer.node(visit.address, lane)
    confirmed = seen is not None and _address_in(runner, visit, lane) == seen and not evidence.computed_fault
    solved = address.value is None and seen is not None
    solver.solve([address], [(address, seen)] if seen is not None else [])
    access = AccessDescriber(runner, slicer, visit, lane).access(
        Support(), None if runner.hurried else visits
    )
    others = sum(
        lanes for level, lanes in visit.suspects.items() if level == visit.suspicion != Suspicion.NONE
    )
    return WarpTrace(
        warp=-1,
        method="recomputed" if solved else "re-executed",
        certainty="confirmed" if confirmed else "unknown" if access.address.value is None else "inferred",
        access=access,
        addresses=addresses_of(runner.machine, visit) | {lane: access.address.value},
        guilty=lanes_of(1 << lane | (0 if visit.suspicion == Suspicion.UNKNOWN else others)),
        call_depth=visit.frame.depth,
        instructions=runner.machine.time,
        obstacles=() if confirmed or evidence.computed_fault else obstacles,
    )


def _address_in(runner: Runner, visit: Visit, lane: int) -> int | None:
    return addresses_of(runner.machine, replace(visit, lanes=1 << lane))[lane]


def _in_another_buffer(runner: Runner, addresses: AddressMap, visits: list[Visit], lane: int) -> Visit | None:
    """An overrun that lands in a neighbour shows only against the base pointer. That takes folding, so
    it is done once for each instruction and buffer."""
    slicer, firsts = Slicer(runner.machine), dict[object, Visit]()
    for visit in visits:
        address = _address_in(runner, visit, lane)
        if address is not None and (buffer := addresses.live_at(address)):
            firsts.setdefault((visit.pc, buffer.start), visit)

    def strays(access: Access) -> bool:
        extent = extent_of(access, runner.machine.launch_state, addresses)
        return extent is not None and access.address.value not in extent

    candidates = list(firsts.values())[:_MAX_FOLDED_VISITS]
    return next((v for v in candidates if strays(AccessDescriber(runner, slicer, v, lane).outline())), None)
