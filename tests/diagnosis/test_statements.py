"""What reports say about faults that are easy to describe wrongly. No program here is set aside."""

import pytest
import recorded
from mutation.archives import recorded_mutants

from tracer.graph import model
from tracer.investigation.replaying import replay


def verdict(program, mutant):
    return replay(recorded_mutants() / program / f"{mutant}.tracer").verdict


def test_a_loaded_float_is_shown_as_one():
    found = verdict("particle_cells", "483490e617c5")
    assert "`position.z[14016]`, which is -272123" in " ".join((found.summary, *found.evidence))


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
