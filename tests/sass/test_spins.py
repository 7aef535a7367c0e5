"""What a polling loop waits for, in the code for every architecture."""

import pytest
from cubins import BUILDS
from listings import expectations, listings
from notation import nodes_of, spelled
from simulated import TABLE, TABLE_BYTES, P, Simulation

from tracer.sass.emulate.recorded_launch import Callbacks
from tracer.sass.recover.spinning import polling_loop, spins_in
from tracer.session.device import Warp

TESTS = {kernel: tests for kernel, tests in expectations("spins").items() if tests != ["none"]}


def stopped_in_its_loop(build, kernel):
    buffers = {P: bytes(4096), TABLE: TABLE_BYTES}
    launch, stacks = Simulation(listings()["spins"][build], kernel, [P, TABLE, 100], buffers).launch, []
    accesses = launch.instructions(lambda lifted: any(t.space != "constant" for t in lifted.transfers))
    polls = frozenset(pc for pc in accesses if polling_loop(launch.program, [pc])) or accesses
    noting = Callbacks(polls, lambda group: stacks.append((group.pc, *group.frame.calls)), aims=polls)
    launch.runner(((0, 0, 0), 0), 1000).run(noting)
    return launch, next(filter(None, (polling_loop(launch.program, stack) for stack in stacks)), None)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("kernel", TESTS)
def test_the_condition_is_that_of_the_source(kernel, build):
    launch, loop = stopped_in_its_loop(build, kernel)
    warp = Warp(grid=1, block=(0, 0, 0), sm=0, slot=0, lanes=[])
    spins = spins_in(launch.program, launch.launch_state, warp, 0, loop)
    parts = [node for spin in spins for node in nodes_of(spin.condition)]
    assert set(TESTS[kernel]) & {spelled(part, {0: "p", 8: "table", 16: "n"}) for part in parts}


@pytest.mark.parametrize("build", BUILDS)
def test_a_loop_that_stores_is_at_work(build):
    assert stopped_in_its_loop(build, "busy_with_stores")[1] is None
