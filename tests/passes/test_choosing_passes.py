from dataclasses import replace

import pytest
from answers import SESSIONS

from tracer.capture.options import RunOptions
from tracer.investigation.passes import next_pass
from tracer.report.explain import explain
from tracer.session import file
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory
from tracer.system import toolchain

FIRST = RunOptions(("./app",))


@pytest.fixture(autouse=True)
def every_tool(monkeypatch):
    monkeypatch.setattr(toolchain, "find", lambda name: name)


def passes_after(evidence, first=FIRST, **finding_changes):
    finding, made = replace(explain(evidence, Memory(evidence.memory)), **finding_changes), []
    while further := next_pass(first, evidence, finding, {each.name for each in made}):
        made.append(further)
    return made


def clean_run(**facts):
    return Evidence(outcome="no-fault-seen", method="attach", **facts)


@pytest.mark.parametrize(
    ("evidence", "memcheck", "expected"),
    [
        (clean_run(), "guard", ["guard-before", "sanitizer"]),
        (clean_run(), "off", ["guard", "guard-before", "sanitizer"]),
        (clean_run(uses_pool=True), "guard", ["tensors", "guard-before", "sanitizer"]),
        (clean_run(uses_pool=True), "off", ["tensors", "guard-before", "sanitizer"]),
        (clean_run(used_gpu=False), "guard", []),
    ],
)
def test_a_clean_run_gets_each_other_check_once(evidence, memcheck, expected):
    assert [each.name for each in passes_after(evidence, replace(FIRST, memcheck=memcheck))] == expected


def test_every_further_check_of_a_framework_has_its_pool_off():
    assert all(each.options.unpools for each in passes_after(clean_run(uses_pool=True)))


def test_no_sanitizer_pass_is_offered_without_the_sanitizer(monkeypatch):
    monkeypatch.setattr(toolchain, "find", lambda name: None)
    assert [each.name for each in passes_after(clean_run())] == ["guard", "guard-before"]


def test_a_confirmed_fault_needs_no_further_pass():
    assert passes_after(file.load(SESSIONS / "nms_mask.tracer")) == []


def test_an_unconfirmed_fault_gets_a_window_on_its_instruction_and_launch():
    evidence = file.load(SESSIONS / "expert_router.tracer")
    autostep, sanitizer = passes_after(evidence, address_certainty="unknown")
    window, offset = autostep.options.autostep, evidence.stop.warps[0].error_pc - evidence.stop.grids[0].entry
    assert window.launch == 2 and window.offset <= offset < window.offset + 16 * window.instructions
    assert autostep.options.timeout and sanitizer.options.memcheck == "sanitizer"
