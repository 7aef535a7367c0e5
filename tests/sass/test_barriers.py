"""Missing barriers, and sound kernels that look like them, in the code for every architecture."""

import pytest
from cubins import BUILDS
from listings import expectations, listings
from simulated import TABLE, TABLE_BYTES, P, Simulation

from tracer import sass

FIRST = {kernel: first for kernel, (first,) in expectations("barriers").items()}


def conflicts(build, kernel):
    buffers = {P: bytes(4096), TABLE: TABLE_BYTES}
    launch = Simulation(listings()["barriers"][build], kernel, [P, TABLE, 100], buffers, block=(128, 1, 1))
    return list(sass.conflicts_in_block(launch.launch, (0, 0, 0), [range(P, P + 4096)]))


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("kernel", [kernel for kernel, first in FIRST.items() if first != "none"])
def test_a_missing_barrier_is_found_with_the_access_that_comes_first(kernel, build):
    conflict, *_ = conflicts(build, kernel)
    assert conflict.is_write_first == (FIRST[kernel] == "write")
    assert conflict.space == ("global" if "global" in kernel else "shared")
    assert conflict.read.thread[0] // 32 != conflict.write.thread[0] // 32


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("kernel", [kernel for kernel, first in FIRST.items() if first == "none"])
def test_a_sound_kernel_has_no_conflict(kernel, build):
    assert conflicts(build, kernel) == []


@pytest.mark.parametrize("build", BUILDS)
def test_the_two_threads_are_those_that_meet_at_the_word(build):
    (conflict,) = conflicts(build, "through_global_memory")
    writer, reader = conflict.write.thread[0], conflict.read.thread[0]
    assert (conflict.address, reader) == (P + 4 * writer, 127 - writer)
