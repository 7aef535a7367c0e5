"""Every recorded session against its answer."""

import json

import pytest
import recorded
from answers import SAMPLES, all_samples

HARDWARE = sorted(
    name.removesuffix(".cu")
    for name, answer in json.loads((SAMPLES / "truth.json").read_text()).items()
    if name.endswith(".cu") and answer["detect"] == "hardware"
)


def test_every_faulty_sample_has_a_session():
    assert {sample.name for sample in all_samples().values() if sample.is_faulty} <= set(recorded.ALL)


@pytest.mark.parametrize("name", recorded.ALL)
def test_the_session_is_solved(name):
    sample, _, build = name.partition(".")
    assert all_samples()[sample].misses(recorded.report(name), has_lines=build != "nolines") == []


def test_three_quarters_have_the_first_origin_right_and_the_address_confirmed():
    exact = [
        name
        for name in HARDWARE
        if all_samples()[name].origin_rank(recorded.report(name)) == 1
        and recorded.finding(name).address_certainty in ("confirmed", "observed")
    ]
    assert len(exact) >= 0.75 * len(HARDWARE) > 0


@pytest.mark.parametrize("build", ["debug", "nolines", "ptx"])
@pytest.mark.parametrize("name", HARDWARE)
def test_the_cause_does_not_depend_on_the_build(name, build):
    assert recorded.finding(f"{name}.{build}").verdict.cause == recorded.finding(name).verdict.cause


def test_a_wrong_report_is_not_scored_as_solved():
    misses = all_samples()["nms_mask"].misses(recorded.report("wind_advect"))
    assert misses == ["kernel", "line", "access", "cause", "origin"]
