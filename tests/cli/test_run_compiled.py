"""Lines inside a compiled function, from the real Dynamo and Inductor over the stub driver."""

import shutil
import sys

import pytest
from command_line import APP_SOURCE

from tracer.graph.build import build
from tracer.graph.records import Records
from tracer.graph.stopped import Stopped
from tracer.report.explain import explain
from tracer.session import file
from tracer.session.memory import Memory
from tracer.session.places import is_users

pytest.importorskip("torch")
MODEL = APP_SOURCE.with_name("compiled_model.py").read_text()


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def trace(tracer, python_app, cache):
    def run(text):
        (tracer.folder / "model.py").write_text(text)
        tracer("run", "--force", "-o", "model.tracer", sys.executable, "model.py", status=70)
        return file.load(tracer.folder / "model.tracer")

    shutil.copy(APP_SOURCE.with_name("stub_inductor.py"), tracer.tools / "site-packages")
    tracer.environment |= {
        "TORCHINDUCTOR_CACHE_DIR": str(cache),
        "FAULTING": "embedding",
        "STUB_ASSERTS": "1",
    }
    tracer.may_leave_files = True
    return run


def remark(evidence, place):
    return evidence.sources[place.file].split("\n")[place.line - 1].partition("# ")[2]


def findings_by_assertion(evidence):
    """As if each of the kernel's assertions had been the one to fail."""
    (call,) = (call for call in set(evidence.compiled.values()) if call.checks)
    for check in call.checks:
        evidence.assertion.condition = check.message
        yield explain(evidence, Memory(evidence.memory))


def test_each_assertion_of_a_fused_kernel_leads_to_its_own_line(trace):
    evidence = trace(MODEL)
    unmatched = explain(evidence, Memory(evidence.memory))
    assert any("fused line 13, line 14, line 15 and line 16" in note for note in unmatched.notes)
    findings = list(findings_by_assertion(evidence))
    assert [remark(evidence, each.fault) for each in findings] == ["the words", "the rows", "the columns"]
    assert not any("fused" in note for each in findings for note in each.notes)
    assert [each.within.module.rpartition(".")[2] for each in findings] == ["words", "rows", "columns"]
    frames = [frame for frame in findings[0].stacks["launch"] if is_users(frame.file)]
    assert [remark(evidence, frame) for frame in frames] == ["the words", "after the break", "the call"]
    assert [frame.function for frame in frames] == ["forward", "forward", "<module>"]
    assert "before the break" in {remark(evidence, link.place) for link in findings[0].chain}


def test_an_argument_is_followed_out_of_the_compiled_function(trace):
    evidence = trace(MODEL)
    next(findings_by_assertion(evidence))
    graph = build(Stopped(Records(evidence, Memory(evidence.memory), lambda _: None))).graph
    assert "the ids" in {remark(evidence, value.place) for value in graph if value.is_from_source}


def test_a_warm_cache_gives_the_lines_as_they_are_now(trace, cache):
    if not any(cache.iterdir()):
        trace(MODEL)
    generated = set(cache.glob("??/*.py"))
    evidence = trace("\n\n" + MODEL)
    assert set(cache.glob("??/*.py")) == generated
    findings = findings_by_assertion(evidence)
    assert [remark(evidence, each.fault) for each in findings] == ["the words", "the rows", "the columns"]
