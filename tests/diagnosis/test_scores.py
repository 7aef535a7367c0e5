"""Floors on the totals of the recorded sessions. A ranking may trade one sample for another."""

import dataclasses
import json

import pytest
import recorded
from answers import ON_CPU, SAMPLES, all_samples
from mutation.archives import recorded_mutants
from mutation.recording import THOROUGH
from mutation.scoring import Score

from tracer.investigation.replaying import replay

HARDWARE = sorted(
    name.removesuffix(".cu")
    for name, answer in json.loads((SAMPLES / "truth.json").read_text()).items()
    if name.endswith(".cu") and answer["detect"] == "hardware"
)


def is_layered(name):
    return all_samples()[name.partition(".")[0]].source.parent.name == "layered"


def test_every_faulty_sample_has_a_session():
    faulty = (sample for sample in all_samples().values() if sample.is_faulty)
    assert {s.name for s in faulty if s.source.parent.name not in ON_CPU} <= set(recorded.ALL)


def misses(name):
    sample, _, build = name.partition(".")
    return all_samples()[sample].misses(recorded.report(name), has_lines=build != "nolines")


@pytest.mark.parametrize("name", [name for name in recorded.ALL if not is_layered(name)])
def test_the_fault_is_located(name):
    assert {"not detected", "kernel", "line", "access"}.isdisjoint(misses(name))


def test_enough_samples_are_solved():
    names = [name for name in recorded.ALL if "." not in name and not is_layered(name)]
    assert sum(not misses(name) for name in names) >= 110


@pytest.mark.parametrize(
    "name",
    [
        "genome_gc",
        "video_denoise",
        "cell_lists",
        "kernel_gram",
        "option_pricer",
        "pollen_census",
        "harbor_depths",
    ],
)
def test_each_kind_of_layered_fault_is_solved(name):
    assert misses(name) == []


def test_no_wrong_cause_is_confirmed():
    confirmed = [name for name in recorded.FAULTS if recorded.finding(name).verdict.confidence == "confirmed"]
    assert len(confirmed) >= 20 and [name for name in confirmed if "cause" in misses(name)] == []


@pytest.mark.parametrize("build", ["debug", "nolines", "ptx"])
def test_most_are_solved_in_other_builds(build):
    assert sum(not misses(f"{name}.{build}") for name in HARDWARE) >= 0.85 * len(HARDWARE)


@pytest.mark.parametrize("is_thorough", [False, True])
def test_the_mutants_of_the_programs_set_aside_keep_their_totals(is_thorough):
    paths = (p for p in recorded_mutants().glob("*/*.json") if (THOROUGH in p.suffixes) == is_thorough)
    answers = {path: json.loads(path.read_text()) for path in paths}
    scores = [
        Score(path.parent.name, path.stem, answer, verdict_of(path.with_suffix(".tracer")), 0)
        for path, answer in answers.items()
        if answer["set_aside"]
    ]
    assert len(scores) >= 90 and (is_thorough or len(answers) >= 300)
    assert sum(score.rank == 1 for score in scores) >= 0.55 * len(scores)
    assert sum(score.rank is not None for score in scores) >= 0.7 * len(scores)


def verdict_of(session):
    return dataclasses.asdict(replay(session).verdict)


def test_a_wrong_report_is_not_scored_as_solved():
    misses = all_samples()["nms_mask"].misses(recorded.report("wind_advect"))
    assert misses == ["kernel", "line", "access", "cause", "origin"]
