"""The tensors and modules that are read at a fault, with PyTorch on the CPU and the stub driver."""

import sys
from importlib.util import find_spec

import pytest
from pythons import PYTHONS
from recorder_rig import HERE
from test_python_stacks import READ

from tracer.capture.host.tensors import add_census
from tracer.recorder.census import read_census
from tracer.session.evidence import Evidence
from tracer.session.ledger import Launch

ARMED = {"env": {"CUDA_DEVICE_WAITS_ON_EXCEPTION": "1"}, "armed": True}
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")


def faulted(rig, *words, program="live_tensors.py", settings=ARMED):
    """The evidence is what there was when the notice came."""
    with rig.start([sys.executable, "-B", HERE / "programs" / program, *words], **settings) as run:
        notice = run.notice()
        evidence = Evidence(outcome="gpu-fault", method="attach", ledger=run.recording.ledger)
        add_census(evidence, run.directory, run.process.pid)
        notice.release(700)
        assert run.finish() == 0, run.errors
    return run, evidence


@pytest.fixture(scope="module", params=["held by the driver", "given its error"])
def settings(request):
    return ARMED if request.param == "held by the driver" else {}


@pytest.fixture(scope="module", params=["releases the GIL", "keeps the GIL"])
def in_a_model(plain, settings, request):
    return faulted(plain, request.param, settings=settings)


@needs_torch
def test_tensors_that_launches_were_given_have_their_names(in_a_model):
    found = {
        t.name: (t.dtype, t.shape, t.strides, t.device, t.is_weight)
        for t in (s.tensor for s in in_a_model[1].tensors)
    }
    assert found.pop("layers.0.table") and found.pop("layers.0.scale") and found.pop("layers.0.cache")
    assert found == {
        "layers.1.table": ("float32", (10, 4), (4, 1), "cpu", True),
        "layers.1.scale": ("bfloat16", (4,), (1,), "cpu", True),
        "layers.1.cache": ("float32", (7,), (1,), "cpu", False),
        "positions": ("int64", (4, 128), (128, 1), "cpu", False),
        "ids": ("int64", (4, 128), (128, 1), "cpu", False),
        "state.rows[0]": ("float32", (3, 5), (0, 1), "cpu", False),
        "hooked": ("float32", (3,), (1,), "cpu", False),
    }


@needs_torch
def test_a_launch_knows_the_modules_that_were_running(in_a_model):
    _, evidence = in_a_model
    launch = [event for event in evidence.ledger.events if isinstance(event, Launch)][-1]
    running = [evidence.modules[frame.owner] for frame in evidence.ledger.stack_of(launch) if frame.owner]
    assert [(module.path, module.type) for module in running] == [("layers.1", "Lookup"), ("net", "Model")]
    assert len(evidence.modules) == 2


@needs_torch
def test_the_program_notices_nothing(in_a_model):
    run, _ = in_a_model
    assert (run.output, run.errors) == ("700  True\n", "")


@needs_torch
def test_without_the_gil_there_is_no_census_then_or_later(plain):
    run, evidence = faulted(plain, "keeps the GIL elsewhere")
    assert (run.output, evidence.tensors, evidence.gaps) == ("700  True\n", [], [])
    assert not list(run.directory.glob("*.census*"))


@needs_torch
@pytest.mark.parametrize("when", ["early", "late"])
def test_a_thread_that_launches_with_the_gil_lends_it(plain, when):
    _, evidence = faulted(plain, when, program="launching_with_the_gil.py")
    assert [sighting.tensor.name for sighting in evidence.tensors] == ["weights"]


def test_a_python_without_a_framework_is_not_searched(plain):
    run, _ = faulted(plain, program="python_locals.py")
    assert not list(run.directory.glob("*.census*"))


def test_a_damaged_census_is_a_gap(tmp_path):
    (tmp_path / "7.census").write_text('{"arrays": [3]}')
    evidence = Evidence(outcome="gpu-fault", method="attach")
    add_census(evidence, tmp_path, 7)
    assert evidence.gaps[0].startswith("the tensors and modules: cannot read")


@pytest.mark.parametrize("build", sorted(READ & PYTHONS.keys()))
def test_each_python_lends_the_gil_and_gives_its_variables(plain, build):
    with plain.start([PYTHONS[build], "-IB", HERE / "programs" / "stand_in_arrays.py"], **ARMED) as run:
        notice = run.notice()
        (array,) = read_census(run.directory, run.process.pid).arrays
        notice.release(700)
        assert (run.finish(), run.output, run.errors) == (0, "700 False\n", "")
    assert (array.tensor.shape, array.tensor.strides, array.tensor.device) == ((3, 2), (1, 3), "cuda:1")
    assert [holder.name for holder in array.holders] == ["table"]
