"""Real faults where re-execution alone cannot give the address, or with evidence taken away."""

import tracemalloc
from pathlib import Path

import pytest
import stops
from notation import nodes_of

from tracer.sass.expression import Load, Operation, Turn
from tracer.session import file

BUILDS = ["optimised", "debug"]


def only(kind, root):
    [node] = [node for node in nodes_of(root) if isinstance(node, kind)]
    return node


def without_global_memory(evidence):
    evidence.memory.segments = [
        segment for segment in evidence.memory.segments if segment.space.kind != "global"
    ]
    evidence.memory.unmapped_pages = []
    return evidence


@pytest.mark.parametrize("build", BUILDS)
def test_an_atomic_s_result_is_worked_back_from_the_registers(build):
    trace = stops.trace(stops.stop(f"atomic_slot.{build}"))
    [counter] = [
        n for n in nodes_of(trace.access.address) if isinstance(n, Operation) and n.operator == "atomic"
    ]
    assert (trace.method, trace.certainty) == ("recomputed", "confirmed")
    assert 900 <= counter.value < 900 + 384  # it starts at 900, and each of 384 threads adds one


@pytest.mark.parametrize("build", BUILDS)
def test_a_value_that_was_overwritten_since_comes_from_the_registers(build):
    trace = stops.trace(stops.stop(f"changed_memory.{build}"))
    assert trace.method == "recomputed"
    assert only(Load, trace.access.address).value >= 1200
    assert "memory has changed" in trace.obstacles[0]


@pytest.mark.parametrize("build", BUILDS)
def test_what_another_warp_put_in_shared_memory_is_read_from_the_stopped_block(build):
    access = stops.trace(stops.stop(f"other_warps_shared.{build}")).access
    load = only(Load, access.address)
    assert (load.space, load.value) == ("shared", 100 * access.thread[0])


def test_a_loop_of_billions_of_turns_is_cut_short_within_its_budget():
    evidence, budget, reported = stops.stop("long_loop.debug"), 20_000, []
    tracemalloc.start()
    trace = stops.trace(evidence, budget=budget, progress=reported.append)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    turn = only(Turn, trace.access.address)
    assert (turn.value >> 10, turn.certainty, trace.certainty) == (1024, "inferred", "confirmed")
    assert "only its last turn" in trace.obstacles[0]
    assert reported and trace.instructions < 2 * budget
    assert peak < 2000 * budget


@pytest.mark.parametrize(
    "name",
    ["linked_indices.optimised", "staged_index.optimised", "switch_table.debug", "binary_search.optimised"],
)
def test_with_no_global_memory_an_address_is_right_or_not_called_confirmed(name):
    whole, blind = stops.trace(stops.stop(name)), stops.trace(without_global_memory(stops.stop(name)))
    assert blind.method == "recomputed"
    assert blind.certainty != "confirmed" or blind.access.address.value == whole.addresses[blind.access.lane]
    assert blind.certainty != "confirmed" or blind.access.lane in whole.guilty


@pytest.mark.parametrize(
    "name", ["struct_of_arrays.optimised", "vector_load.optimised", "virtual_call.debug"]
)
def test_with_no_ledger_the_guilty_lanes_are_those_past_the_end_of_the_mapping(name):
    evidence = stops.stop(name)
    whole = stops.trace(evidence)
    evidence.ledger, evidence.memory.unmapped_pages = None, []
    assert stops.trace(evidence).guilty == whole.guilty != tuple(range(32))


def test_registers_from_elsewhere_confirm_nothing():
    evidence = stops.stop("grid_stride.optimised")
    for lane in evidence.stop.warps[0].lanes:
        lane.registers = bytes(byte ^ 0x10 for byte in lane.registers)
    trace = stops.trace(evidence, budget=2000)
    assert trace.certainty == "inferred"
    assert trace.obstacles


def test_a_warp_that_did_not_itself_fault_confirms_nothing():
    evidence = stops.stop("vector_load.optimised")
    evidence.stop.warps[0].exception = None
    trace = stops.trace(evidence)
    assert trace.certainty == "inferred"
    assert "had exited" in trace.obstacles[0]


@pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="an address in an unread page outranks an unknown one"
)
def test_lanes_that_had_left_a_long_loop_are_not_blamed_for_an_unread_heap_address():
    # A slow analysis on an H200, which read too little of the device heap. Only active lanes hold null.
    evidence = file.load(Path(__file__).with_name("collatz_orbits.tracer"))
    active = {lane.index for lane in evidence.stop.warps[0].lanes if lane.active}
    assert set(stops.trace(evidence).guilty) <= active
