"""What reports say about faults that are easy to describe wrongly. No program here is set aside."""

import pytest
import recorded
from mutation.archives import recorded_mutants

from tracer.graph import model
from tracer.replaying import replay


def verdict(program, mutant):
    (session,) = (recorded_mutants() / program).glob(f"{mutant}*.tracer")
    return replay(session).verdict


def test_a_negative_index_into_an_arena_is_not_taken_for_bad_data():
    found = verdict("forest_scoring", "28c7")  # `row` is a short
    assert found.cause == "index-out-of-range"
    assert found.summary.startswith("`leaves.ptr[-25664]` was read from byte -102,656 of an array")


def test_a_read_past_a_pooled_array_is_seen_and_the_infinity_from_it_is_no_overflow():
    found = verdict("ct_recon", "08af")  # 43 views of two floats each
    assert found.cause == "index-out-of-range"
    said = " ".join((found.summary, *found.evidence))
    assert "`directions[92]` was read from byte 368 of an array that seems to have at most 344 bytes" in said


def test_a_loaded_float_is_shown_as_one():
    found = verdict("particle_cells", "4834")
    assert "`position.z[14016]`, which is -272123" in " ".join((found.summary, *found.evidence))


def test_a_store_before_the_start_is_not_blamed_on_the_size():
    found = verdict("shallow_water", "d514")
    assert "before the start" in found.summary and found.cause == "index-out-of-range"


def test_a_sizeof_in_an_earlier_allocation_does_not_excuse_a_count_of_bytes():
    origins = verdict("image_pyramid", "1167").origins  # `m_rowBytes(width)`
    assert ("Image.cuh", 54) in [(origin.file.rpartition("/")[2], origin.line) for origin in origins[:3]]


@pytest.mark.parametrize("limit", ["MAX_VALUES", "MAX_DEFINITIONS"])
def test_a_walk_that_was_cut_short_says_so_and_confirms_nothing(limit, monkeypatch):
    whole = recorded.finding("ct_slice")
    monkeypatch.setattr(model, limit, 2)
    short = replay(recorded.path("ct_slice"))
    assert [any("reached its limit" in note for note in each.notes) for each in (whole, short)] == [
        False,
        True,
    ]
    assert (whole.verdict.confidence, short.verdict.confidence) == ("confirmed", "likely")


@pytest.mark.parametrize(("name", "capture", "replayed"), [("stale_graph", 14, 28), ("graph_replay", 35, 45)])
def test_a_stale_graph_has_its_capture_and_its_replay_among_the_origins(name, capture, replayed):
    assert {capture, replayed} <= {origin.line for origin in recorded.finding(name).verdict.origins}
