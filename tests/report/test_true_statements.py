"""Real sessions about which it is easy to say something false."""

import pytest
import recorded
from mutation.archives import recorded_mutants

from tracer.investigation.replaying import replay


def report(name):
    return recorded.text_of(recorded.finding(name))


def test_a_wide_comparison_whose_halves_face_opposite_ways_bounds_its_loop():
    assert f"the index needs {4 * 32900**2:,} bytes" in report("kernel_gram")


def test_each_thread_leaves_a_loop_at_its_own_turn():
    assert f"this line needs {4 * (256 + 2 * 5):,} " in report("seismic_smooth")


def test_a_vector_access_is_not_counted_as_an_element():
    assert "byte 81,414,144 of `transfer_ptr` is 77.6 MB past the end; it has 16,384 bytes" in report(
        "terrace_runoff"
    )


def test_one_copy_of_an_unrolled_access_is_not_the_whole_line():
    assert "this line spans at least bytes 2,048 to" in report("terrace_runoff")


@pytest.mark.parametrize("claim", ["never", "filled only"])
def test_bytes_that_an_unexamined_kernel_could_reach_have_an_unknown_writer(claim):
    story = report("hashed_lookup").partition("note: tracer 0.1.0 first called")[0]
    assert "writer unknown: loop_multiply_fusion was given the buffer" in story and claim not in story


@pytest.mark.parametrize("name", ["token_prefetch", "token_prefetch.thorough"], ids=["no order", "unordered"])
def test_a_later_copy_on_another_stream_is_named(name):
    text = report(name)
    assert "at line 16, through `aten::to`, on another stream, may have overwritten it" in text
    assert "last written" not in text


def test_an_index_of_which_only_the_sign_is_tested_is_named_whole():
    finding = recorded.finding("token_prefetch.thorough")
    assert f"(tensor from line 11)[{finding.fault.block[0]}]` = -" in recorded.text_of(finding)


def test_an_operand_that_aten_calls_self_has_its_python_name():
    text = report("bird_labels.thorough")
    assert "history of `input`" in text and "`self`" not in text


def test_bytes_that_hold_the_poison_were_stored_by_no_kernel():
    text = report("track_matching")
    assert "was never written" in text and "last written by associate" not in text


def test_a_captured_this_is_named():
    assert "the lambda names the member `rate_`, so it captured `this`" in report("option_pricer")


def mutant(program, start):
    (session,) = (recorded_mutants() / program).glob(f"{start}*[0-9a-f].tracer")
    return recorded.text_of(replay(session))


def test_a_lambdas_captures_have_their_names():
    text = mutant("mesh_heat", "c090")
    assert "`matrix.columns.data`" in text and ".f4." not in text


def test_a_piece_of_an_arena_is_not_given_the_arenas_size():
    text = mutant("shallow_water", "56e7")
    assert "of the allocation that `" in text and "elements" not in text


def test_a_read_that_had_already_strayed_is_told_first():
    assert "and the faulting index was made from what lay there" in mutant("voxel_raycast", "5bd6")
