"""Real faults at which cuda-gdb stalled, so that only the recorded calls and the reruns tell of them."""

import pytest
import recorded

from tracer.capture.options import RunOptions
from tracer.investigation.conduct import Investigation
from tracer.report.explain import explain
from tracer.session.memory import Memory
from tracer.session.questions import WhichOperators


def first_run(name):
    evidence = recorded.evidence(f"stalled/{name}")
    evidence.operators, evidence.passes = None, []
    return evidence, explain(evidence, Memory(evidence.memory))


@pytest.mark.parametrize("name", ["word_stress", "rollout_entropy", "fabric_defects"])
def test_of_many_launches_none_is_blamed(name):
    finding = recorded.finding(f"stalled/{name}")
    assert finding.fault.kernel is None and not finding.story and not finding.tensors
    assert [origin.line for origin in finding.verdict.origins if origin.line] == []
    assert any(note.startswith(f"any launch from the one at {name}.py:") for note in finding.notes)


def test_a_fault_of_unknown_kind_is_not_called_an_illegal_access():
    assert recorded.finding("stalled/rollout_entropy").headline == "GPU fault in one of 17 launches"


def test_a_launch_without_the_assertions_thread_is_no_suspect():
    """160 had not been seen to end."""
    assert "one of 73 launches, block (4,0,0)" in recorded.finding("stalled/word_stress").headline


def test_the_operators_rerun_tells_which_launch_it_was():
    fault = recorded.finding("stalled/ward_timelines").fault
    assert fault.kernel.startswith("triton_poi_fused") and fault.line == 55


def test_an_operators_broken_need_is_an_assertion_though_none_was_printed():
    evidence = recorded.evidence("stalled/ward_timelines")
    evidence.assertion = None
    assert explain(evidence, Memory(evidence.memory)).verdict.cause == "device-assert"


def test_the_operators_are_followed_before_the_sanitizer_runs(monkeypatch):
    monkeypatch.setattr("tracer.system.toolchain.find", lambda name: name)
    investigation = Investigation(RunOptions(["python", "train.py"]), None, None, thorough=True)
    (question,) = investigation._choose(*first_run("rollout_entropy")).questions
    assert isinstance(question, WhichOperators)
