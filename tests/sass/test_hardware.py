"""Random index arithmetic, compiled for each architecture, against what a real GPU computed."""

from functools import cache

import numpy as np
import pytest
from cubins import BUILDS, unpack
from notation import inconsistencies
from random_kernels import RESULTS, THREADS
from record_hardware import RECORDING, RUN_ON_HARDWARE, Recording
from simulated import Simulation, explain

from tracer.sass.isa.lanes import EVERY_LANE, LANE_NUMBERS, lanes_of
from tracer.sass.isa.terms import Cell

INPUT, OUTPUT = 0x7F00_0000_0000, 0x7F10_0000_0000
ROW = 8 * RESULTS


@cache
def recording():
    return unpack(RECORDING, Recording)


@cache
def real_results():
    """By kernel, thread and result; and by kernel and result, whether the GPU gave one answer."""
    optimised, unoptimised = (
        np.frombuffer(recording().results[name], np.uint64).reshape(-1, THREADS, RESULTS)
        for name in RUN_ON_HARDWARE
    )
    return optimised, (optimised == unoptimised).all(axis=1)


def run(build, kernel):
    data, scalars = recording().inputs[kernel]
    buffers = {INPUT: data, OUTPUT: bytes(THREADS * ROW)}
    return Simulation(recording().builds[build], f"k{kernel}", [INPUT, OUTPUT, *scalars], buffers).run()


def stored(runner, result):
    addresses = LANE_NUMBERS.astype(np.uint64) * np.uint64(ROW) + np.uint64(OUTPUT + 8 * result)
    low, high = runner.machine.storage.load("global", addresses, EVERY_LANE, [Cell(0), Cell(4)], 0)
    unknown = low.unknown | high.unknown
    return [
        None if unknown >> n & 1 else int(low.value[n]) | int(high.value[n]) << 32 for n in range(THREADS)
    ]


def misfolded(kernel, runner, visits):
    """The results whose expression, in one lane, does not work out to the real value."""
    real, settled = real_results()
    for visit in (v for v in visits if v.transfer.size == 8 and v.transfer.space in ("global", "generic")):
        lanes = lanes_of(visit.lanes)
        lane = lanes[kernel % len(lanes)]
        access = explain(runner, visit, lane)
        result, rest = divmod(access.address.value - OUTPUT - ROW * lane, 8)
        if access.space == "global" and not rest and settled[kernel, result]:
            yield from inconsistencies(access.stored)
            if access.stored.value % (1 << 64) != real[kernel, lane, result]:
                yield f"k{kernel}, the expression of result {result}"


def test_the_two_builds_that_ran_on_the_gpu_almost_always_agree():
    # A result that depends on the build is no standard for the others, and is left out below.
    assert real_results()[1].mean() > 0.99


@pytest.mark.parametrize("build", BUILDS)
def test_every_value_is_the_one_that_the_gpu_computed(build):
    real, settled = real_results()
    wrong = []
    for kernel in range(len(recording().builds[build].banks)):
        runner, visits = run(build, kernel)
        for result in np.flatnonzero(settled[kernel]):
            if stored(runner, result) != real[kernel, :, result].tolist():
                wrong.append(f"k{kernel}, result {result}")
        if kernel % len(BUILDS) == list(BUILDS).index(build):  # folding is slow, so the builds share it out
            wrong += misfolded(kernel, runner, visits)
    assert wrong == []
