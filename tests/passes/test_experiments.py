"""A race from end to end with the stub driver: named, and then tested by reruns."""

from pathlib import Path

import pytest
from command_line import TESTS

SOURCE = Path(TESTS, "recorder", "programs", "order.c")


def line_of(comment):
    return next(
        n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"// {comment}")
    )


@pytest.fixture
def trace(tracer, stub):
    tracer.environment["LD_LIBRARY_PATH"] = str(stub.folder)

    def run(scenario, *options):
        command = ("run", "--record-only", "--memcheck=off", *options, stub.program("order"), scenario)
        return tracer.report(*command, status=70)

    return run


def test_the_first_run_names_both_sides_and_calls_the_race_likely(trace):
    report = trace("race")
    assert (report["verdict"]["cause"], report["verdict"]["confidence"]) == ("stream-race", "likely")
    first, second = report["race"]["first"], report["race"]["second"]
    assert line_of("produces") in [place["line"] for place in first["places"]]
    assert line_of("consumes") in [place["line"] for place in second["places"]]
    assert first["stream"] != second["stream"]
    assert [m["side"] for m in report["timeline"] if m["side"]] == ["first", "second"]


def test_it_is_confirmed_once_the_wait_ends_the_fault_and_its_absence_brings_it_back(trace, tracer):
    verdict = trace("race", "--thorough")["verdict"]
    assert (verdict["cause"], verdict["confidence"]) == ("stream-race", "confirmed")
    assert "the fault went away; without the wait, it came back" in verdict["evidence"][0]
    assert tracer.report("replay", "order.tracer")["verdict"] == verdict


def test_a_fault_that_stays_away_by_itself_confirms_nothing(trace):
    verdict = trace("race_only_once", "--thorough")["verdict"]
    assert (verdict["cause"], verdict["confidence"]) == ("stream-race", "likely")


def test_a_race_is_not_the_cause_of_a_fault_that_stays_when_every_call_is_waited_for(trace):
    report = trace("race_beside_a_bug", "--thorough")
    assert report["verdict"]["cause"] != "stream-race" and not report["race"]["is_cause"]
    assert any("the fault stayed when every call was waited for" in note for note in report["notes"])


def test_work_that_an_event_orders_is_no_race(trace):
    assert trace("bug_in_order")["race"] is None


def test_a_rerun_that_loses_the_fault_is_called_evidence_of_a_race(trace):
    notes = trace("bug_only_once", "--thorough")["notes"]
    assert any("the fault did not come back, which is evidence of a race" in note for note in notes), notes
