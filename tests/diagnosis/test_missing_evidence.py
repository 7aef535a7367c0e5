"""Real sessions with a part taken away: the report gives what is left, and claims no more."""

import pytest
import recorded

from tracer import sass
from tracer.report.explain import explain
from tracer.session.code import Code
from tracer.session.memory import Memory, Snapshot

REMOVALS = {
    "ledger": None,
    "stop": None,
    "code": Code(),
    "memory": Snapshot(),
    "host_map": [],
    "signatures": {},
    "sources": {},
}
SESSIONS = ["nms_mask", "wind_advect", "palette_search", "batched_trace", "sensor_log", "review_rating"]


@pytest.fixture(autouse=True)
def let_failures_through(monkeypatch):
    monkeypatch.setenv("TRACER_DEBUG", "1")


def explained(name, **changes):
    evidence = recorded.evidence(name)
    for part, value in changes.items():
        setattr(evidence, part, value)
    return explain(evidence, Memory(evidence.memory))


@pytest.mark.parametrize("part", REMOVALS)
@pytest.mark.parametrize("name", SESSIONS)
def test_a_verdict_on_less_evidence_is_the_same_or_not_firm(name, part):
    whole, verdict = explained(name).verdict, explained(name, **{part: REMOVALS[part]}).verdict
    assert verdict.cause == whole.cause or verdict.confidence != "confirmed"


def test_with_no_stop_the_ledger_still_names_a_freed_argument():
    finding = explained("sensor_log", stop=None)
    assert (finding.verdict.cause, finding.verdict.confidence) == ("use-after-free", "likely")
    assert finding.fault.address is None and "the arguments alone" in recorded.text_of(finding)


def test_with_no_memory_map_a_host_pointer_only_looks_like_one():
    assert "looks like a host stack address" in explained("wind_advect", host_map=[]).verdict.summary


def test_code_of_an_unknown_gpu_gives_the_place_and_the_arguments():
    evidence = recorded.evidence("nms_mask")
    evidence.code.architecture = 200
    for function in evidence.code.functions:
        function.instructions = ["FUTURE.OP R0, R1"] * len(function.instructions)
    finding = explain(evidence, Memory(evidence.memory))
    assert (finding.fault.line, finding.fault.address, finding.verdict.cause) == (47, None, "unknown")
    assert "does not know sm_200" in recorded.text_of(finding) and "131,072 bytes" in recorded.text_of(
        finding
    )


def test_a_failed_analysis_still_gives_the_place(monkeypatch):
    monkeypatch.delenv("TRACER_DEBUG")
    monkeypatch.setattr(sass, "trace_warp", lambda *_, **__: 1 / 0)
    finding = explained("nms_mask")
    assert (finding.fault.kernel, finding.fault.line, finding.verdict.cause) == (
        "overlap_mask",
        47,
        "unknown",
    )
    assert "analysis failed (ZeroDivisionError" in recorded.text_of(finding)


@pytest.mark.parametrize("name", ["audio_window", "order_book"])
def test_the_sanitizers_report_is_enough_without_its_core(name):
    stop = recorded.evidence(f"{name}.sanitizer").stop
    stop.grids, stop.warps = [], []
    whole, finding = recorded.finding(name), explained(f"{name}.sanitizer", stop=stop)
    assert (finding.fault.kernel, finding.fault.line) == (whole.fault.kernel, whole.fault.line)
    assert finding.verdict.cause == whole.verdict.cause
