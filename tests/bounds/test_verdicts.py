"""Which accesses are faults, and which only look like one."""

import pytest
import recorded
from answers import all_samples

from tracer.bounds.judging import Witness, check
from tracer.bounds.launch import Buffer, Pointer

START = 0x7F12_3400_0000
OWN, BEFORE, AFTER = Buffer(START, 400), Buffer(START - 512, 512), Buffer(START + 512, 400)
FLAGS = Buffer(START + 4096, 400)
TO_OWN, TO_FLAGS = Pointer(0, OWN, (BEFORE, AFTER)), Pointer(8, FLAGS, ())


def verdict(made):
    *_, last = check(*made)
    if isinstance(last, Witness):
        start = last.buffer.start if last.buffer else made[1].launch_state.shared_start
        return last.breach, last.touch.address - start, last.touch.thread
    return last


@pytest.mark.parametrize(
    ("first", "count", "expected"),
    [
        (0, 100, "whole"),
        (0, 101, ("overrun", 400, 100)),
        (-1, 100, ("underrun", -4, 0)),
        (100, 1, ("overrun", 400, 0)),
        (90, 64, ("overrun", 612, 63)),  # into the next buffer
        (100, 64, ("overrun", 652, 63)),  # from its own padding into the next
        (127, 64, ("underrun", -4, 0)),  # of the next, whose start is nearer
        (128, 100, "whole"),  # the next buffer alone, by the difference of two pointers
        (128, 101, ("overrun", 400, 100)),
        (-128, 128, "whole"),  # the pointer is the end of the buffer before
    ],
)
def test_an_access_is_checked_against_the_buffer_that_its_pointer_is_used_for(launch, first, count, expected):
    assert verdict(launch("offset", [1], [128], ("<Qqi", START, first, count), [TO_OWN])) == expected


@pytest.mark.parametrize("inside", [BEFORE, None])
def test_a_one_based_pointer_belongs_to_the_buffer_after_it(launch, inside):
    def with_count(count):
        return verdict(
            launch("offset", [1], [128], ("<Qqi", START - 4, 1, count), [Pointer(0, inside, (OWN,))])
        )

    assert (with_count(100), with_count(101)) == ("whole", ("overrun", 400, 100))


def test_a_freed_buffer_is_a_fault_only_when_it_is_touched(launch):
    freed = [Pointer(0, Buffer(START, 400, is_freed=True), ())]
    assert verdict(launch("guarded", [1], [32], ("<Qi", START, 5), freed)) == ("freed", 0, 0)
    assert verdict(launch("guarded", [1], [32], ("<Qi", START, 0), freed)) == "whole"


def test_memory_that_no_recorded_buffer_holds_is_left_out(launch):
    assert verdict(launch("guarded", [1], [32], ("<Qi", START, 5), [])) == "data"
    assert verdict(launch("offset", [1], [32], ("<Qqi", START, 1 << 30, 5), [TO_OWN])) == "data"


@pytest.mark.parametrize(
    "name", ["gather", "stopped_by_data", "moved_by_data", "reset_by_data", "cleared_by_a_call"]
)
def test_what_depends_on_data_is_no_finding(launch, name):
    made = launch(name, [1], [32], ("<QQi", START, FLAGS.start, 100), [TO_OWN, TO_FLAGS])
    assert verdict(made) == "data"


def test_a_thread_goes_on_after_a_loop_and_an_assertion_that_depend_on_data(launch):
    made = launch("after_data", [1], [32], ("<QQi", START, FLAGS.start, 100), [TO_OWN, TO_FLAGS])
    assert verdict(made) == ("overrun", 400, 0)


def test_a_long_computation_does_not_hide_the_store_after_it(launch):
    made = launch("busy_then_store", [1], [32], ("<Qii", START, 100, 1 << 30), [TO_OWN])
    assert verdict(made) == ("overrun", 400, 0)


@pytest.mark.parametrize("count", [97, 100])
def test_prefetches_and_masked_copies_may_point_past_the_end(launch, count):
    pointer = Pointer(0, Buffer(START, 4 * count), ())
    for name in ("prefetching", "masked_copy"):
        assert verdict(launch(name, [1], [64], ("<Qi", START, count), [pointer])) in ("whole", "data")


@pytest.mark.parametrize(
    ("shift", "expected"), [(0, "whole"), (1, ("shared", 256, 63)), (-1, ("shared", -4, 0))]
)
def test_shared_memory_ends_where_the_launch_says(launch, shift, expected):
    assert verdict(launch("tiled", [1], [64], ("<Qi", START, shift), [TO_OWN], shared_bytes=256)) == expected


def test_an_index_that_rests_on_the_last_bit_of_an_approximation_is_no_finding(launch):
    def with_quotient(x):
        return verdict(launch("approximate", [1], [1], ("<Qff", START, x, 4.0), [TO_OWN]))

    assert (with_quotient(400.0), with_quotient(402.0)) == ("data", ("overrun", 400, 0))


def test_dynamic_shared_memory_starts_at_its_own_alignment(launch):
    def with_shift(shift):
        return verdict(launch("aligned_tile", [1], [64], ("<Qi", START, shift), [TO_OWN], shared_bytes=256))

    assert (with_shift(0), with_shift(1)[0]) == ("whole", "shared")


def test_an_index_that_rests_on_a_blocks_rank_in_its_cluster_is_no_finding(launch):
    assert verdict(launch("clustered", [100], [1], ("<Q", START), [TO_OWN])) in ("whole", "data")


@pytest.mark.parametrize("name", ["seismic_smooth", "shift_overtime", "pollen_census", "flash_attention"])
def test_a_fault_computed_beside_the_real_driver_replays_as_such(name):
    report = recorded.report(f"{name}.bounds")
    assert report["fault"]["is_computed"] and set(all_samples()[name].misses(report)) <= {"origin"}
