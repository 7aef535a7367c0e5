"""Kernels of many shapes: their real faults on an H100, and their code for every architecture."""

import pytest
import stops
from cubins import BUILDS
from listings import expectations, listings
from notation import inconsistencies, spelled
from simulated import P, shape

from tracer import sass
from tracer.session.addresses import AddressMap
from tracer.session.memory import Memory

NAMES = {0: "p", 8: "table", 16: "n", 24: "big"}
FORMS = expectations("shapes")
FLOATS = 1024


def search_result(key):
    return -(-key // 3)


def linked(at):
    return at if at >= 1000 else linked(3 * at)


# The element of p that a thread of a block uses, worked out from the source; in a loop, the first bad one.
ELEMENTS = {
    "tiled_gemm": lambda b, t: past((2 * b[1] + t[1]) * 100 + t[0], 32),
    "grid_stride": lambda b, t: past(32 * b[0] + t[0], 96),
    "struct_of_arrays": lambda b, t: 1000 + t[0],
    "vector_load": lambda b, t: 4 * (100 * b[0] + 2 * t[0]),
    "binary_search": lambda b, t: search_result(100 * t[0]),
    "linked_indices": lambda b, t: linked(1 + t[0]),
    "switch_table": lambda b, t: 100 * t[0] + 2000 if 3 * t[0] % 7 == 3 else 0,
    "function_pointer": lambda b, t: 100 * t[0] if t[0] % 2 else t[0] + 100,
    "virtual_call": lambda b, t: 100 * t[0],
    "group_reduce": lambda b, t: 3 * sum(range(t[0], t[0] + 16)),
    "group_scan": lambda b, t: 3 * sum(range(t[0] + 1)),
    "async_copy": lambda b, t: past(4 * t[0], 128),
    "staged_index": lambda b, t: 60 * t[0],
    "changed_memory": lambda b, t: 3 * (400 + 64 * (3 * b[1] + b[0]) + 32 * t[1] + t[0]),
    "other_warps_shared": lambda b, t: 100 * t[0],
    "long_loop": lambda b, t: FLOATS,
    "unflatten": lambda b, t: 37 * (32 * b[0] + t[0]) % 100 * 100 + 37 * (32 * b[0] + t[0]) // 100,
    "strided_offsets": lambda b, t: (5_000_000_000 + t[0]) % 300 * 100 + (5_000_000_000 + t[0]) // 300 % 303,
    "nested_loops": lambda b, t: 1000 + max(t[0], 24),
    "sparse_rows": lambda b, t: past(36 * t[0], 3),
    "half_bins": lambda b, t: 50 * t[0],
    "constant_index": lambda b, t: 500 * (t[0] % 4) + t[0],
    "countdown": lambda b, t: FLOATS,
    "recursion": lambda b, t: 8 * (t[0] + 100) + 7,
}


def past(start, stride):
    return next(element for element in range(start, 1 << 20, stride) if element >= FLOATS)


@pytest.mark.parametrize("name", [name for name in stops.names() if name.partition(".")[0] in FORMS])
def test_a_real_fault_is_explained_and_confirmed(name):
    evidence, kernel = stops.stop(name), name.partition(".")[0]
    trace = stops.trace(evidence)
    access = trace.access
    [p] = (buffer for buffer in AddressMap(evidence).live if buffer.size == 4 * FLOATS)
    assert (trace.certainty, trace.registers_differing, inconsistencies(access.address)) == (
        "confirmed",
        0,
        [],
    )
    assert FORMS[kernel] == [""] or spelled(access.address, NAMES) in FORMS[kernel]
    assert trace.guilty == tuple(lane for lane, address in trace.addresses.items() if address >= p.end)
    if kernel != "atomic_slot":  # whose element depends on the order in which the warps ran
        assert access.address.value == p.start + 4 * ELEMENTS[kernel](access.block, access.thread)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("kernel", "x"),
    [
        *[(kernel, 31) for kernel in ("grid_stride", "struct_of_arrays", "vector_load", "binary_search")],
        *[
            (kernel, 29)
            for kernel in ("linked_indices", "switch_table", "unflatten", "strided_offsets", "sparse_rows")
        ],
    ],
)
def test_each_architecture_gives_the_same_address_and_form(build, kernel, x):
    address = shape(listings()["shapes"][build], kernel).trace((2, 1, 0), (x, 1, 0)).access.address
    assert address.value == P + 4 * ELEMENTS[kernel]((2, 1, 0), (x, 1, 0))
    assert spelled(address, NAMES) in FORMS[kernel]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("kernel", "x"), [("group_reduce", 16), ("group_scan", 30), ("async_copy", 9), ("half_bins", 21)]
)
def test_each_architecture_gives_the_same_address_by_its_own_instructions(build, kernel, x):
    address = shape(listings()["shapes"][build], kernel).trace((2, 1, 0), (x, 1, 0)).access.address
    assert (address.value, inconsistencies(address)) == (P + 4 * ELEMENTS[kernel]((2, 1, 0), (x, 1, 0)), [])


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("kernel", "stored"),
    [("other_warps_shared", "threadIdx.x*n"), ("staged_index", "global[table + 80*threadIdx.x]")],
)
def test_the_thread_of_another_warp_that_filled_a_shared_word_is_found(build, kernel, stored):
    launch = shape(listings()["shapes"][build], kernel)
    store = launch.find_store(
        launch.launch.launch_state.shared_start + 4 * 40, space="shared", block_index=(1, 0, 0)
    )
    assert (store.block, store.thread, spelled(store.stored, NAMES)) == ((1, 0, 0), (8, 1, 0), stored)


def test_every_register_is_traced_to_the_value_that_it_really_held():
    evidence = stops.stop("vector_load.optimised")
    lane = evidence.stop.warps[0].lanes[3]
    asked = (evidence, Memory(evidence.memory), AddressMap(evidence), 0, lane.index)
    count = len(lane.registers) // 4
    traced = [sass.trace_register(*asked, number) for number in range(count)]
    assert b"".join((node.value % (1 << 32)).to_bytes(4, "little") for node in traced) == lane.registers
    assert {"2*threadIdx.x", "stack", "(p + 16*(blockIdx.x*n + 2*threadIdx.x)) >> 32"} <= {
        spelled(node, NAMES) for node in traced
    }
    assert sass.trace_register(*asked, count).value is None
