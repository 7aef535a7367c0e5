"""Races and hangs, in sessions from a real GPU."""

import json

import pytest
import recorded
from answers import SESSIONS, all_samples
from msgspec import structs
from mutation.archives import ORDERED, recorded_mutants
from mutation.scoring import scored

from tracer.investigation.replaying import replay
from tracer.report.explain import explain
from tracer.report.formats import render
from tracer.session.memory import Memory
from tracer.session.observed import Observed

# The kind, and some text from the line of each side.
RACES = {
    "sparse_rebuild": ("early-read", "build_offsets<<<", "multiply<<<"),
    "forked_graph": ("early-read", "find_neighbours<<<", "add_forces<<<"),
    "scratch_release": ("early-free", "rank_items<<<", "cudaFreeAsync"),
    "early_count": ("host-read", "cudaMemcpyAsync", "*found"),
    "request_workers": ("host-threads", "cudaMemcpyAsync", "look_up<<<"),
    "token_prefetch.thorough": ("reuse", "emb(ids)", "self.aux.to("),
    "caption_ranker.thorough": ("reuse", "[", ".abs("),
    "turbine_logs.thorough": ("refill", "cudaMemcpyAsync", "host"),
    "glacier_restart.thorough": ("early-read", "frame = fresh", "put_stone(frame"),
}


def sample_of(name):
    return all_samples()[name.partition(".")[0]]


@pytest.mark.parametrize("name", RACES)
def test_a_race_is_solved_with_its_kind_and_both_sides(name):
    report, (kind, *texts) = recorded.report(name), RACES[name]
    lines = sample_of(name).source.read_text().split("\n")
    sides = [lines[report["race"][side]["places"][0]["line"] - 1] for side in ("first", "second")]
    assert sample_of(name).misses(report) == [] and report["verdict"]["cause"].endswith("-race")
    assert report["race"]["kind"] == kind
    assert all(text in side for text, side in zip(texts, sides, strict=True)), sides


@pytest.mark.parametrize("name", RACES)
def test_a_race_is_only_likely_before_an_experiment(name):
    evidence = structs.replace(recorded.evidence(name), observed=Observed())
    verdict = explain(evidence, Memory(evidence.memory)).verdict
    assert verdict.cause.endswith("-race") and verdict.confidence == "likely"


@pytest.mark.parametrize("name", sorted(set(RACES) - {"forked_graph", "request_workers"}))
def test_an_experiment_confirms_it(name):
    assert recorded.finding(name).verdict.confidence == "confirmed"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("sparse_rebuild", "the wait at line 46 is for an event that was recorded too early, at line 43"),
        ("sparse_rebuild", "`cudaStreamWaitEvent` on stream `solve` before line 47"),
        ("scratch_release", "free it on stream `compute`"),
        ("forked_graph", "no edge of their graph joins them"),
        (
            "token_prefetch.thorough",
            "call `record_stream` on the tensor from line 11 with the default stream",
        ),
        ("turbine_logs.thorough", "wait for it with `cudaEventSynchronize` before line 100"),
        ("glacier_restart.thorough", "`__syncthreads()`"),
    ],
)
def test_the_report_names_the_call_that_would_order_it(name, said):
    assert said in recorded.text_of(recorded.finding(name))


def test_no_sample_without_a_race_is_given_one():
    called = {name for name in recorded.FAULTS if recorded.finding(name).verdict.cause.endswith("-race")}
    assert called >= set(RACES)
    assert [name for name in called if "cause" in sample_of(name).misses(recorded.report(name))] == []


def test_most_dropped_waits_and_barriers_get_their_kind_and_sides():
    sessions = sorted(recorded_mutants(ORDERED).glob("*/*.tracer"))
    scores = [scored(session, json.loads(render(replay(session), ".json"))) for session in sessions]
    dropped = [score for score in scores if "sides" in score.answer]
    assert len(dropped) >= 30 and sum(score.has_both_sides for score in dropped) >= 0.8 * len(dropped)
    assert [score.name for score in scores if score.is_called_a_race and score not in dropped] == []


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("tile_rendezvous", "waits for `arrived` to reach 9 (`tiles`); it is 7, and the grid has 7 blocks"),
        ("ledger_lock", "to become 0; it is 1, and the grid has 8 blocks, of which 4 are running"),
    ],
)
def test_a_hang_is_explained_with_its_values(name, said):
    assert said in recorded.text_of(replay(SESSIONS / "hangs" / f"{name}.tracer"))
