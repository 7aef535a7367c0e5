"""Tensor maps and graph updates with the real driver. They need sm_90."""

import os
import subprocess

import pytest
from recorder_rig import HERE

from tracer.graph.descriptor_bytes import decoded
from tracer.recorder import Settings, environment, ledgers, read_ledger
from tracer.session.evidence import Evidence
from tracer.session.history import executed
from tracer.session.ledger import Memset, TensorMap
from tracer.system import toolchain

pytestmark = pytest.mark.gpu
SOURCE = HERE / "programs" / "real_driver.cu"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    if set(subprocess.check_output(query, text=True).split()) != {"9.0"}:
        pytest.skip("this machine's GPU is not sm_90")
    nvcc, path = toolchain.find("nvcc") or pytest.skip("needs nvcc"), tmp_path_factory.mktemp("real") / "app"
    subprocess.run([nvcc, "-arch=sm_90", "-O3", "-g", "-lineinfo", SOURCE, "-lcuda", "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def ledger(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ledger")
    subprocess.run(
        [program], env=environment(folder, Settings(memcheck="off"), os.environ), check=True, timeout=60
    )
    (path,) = ledgers(folder).values()
    return read_ledger(path).ledger


def test_a_maps_bytes_decode_to_what_it_was_encoded_with(ledger):
    maps = [event for event in ledger.events if isinstance(event, TensorMap)]
    assert len(maps) == 2 + 2 * 13 * 5
    assert [decoded(each.descriptor, 90) for each in maps] == [(each.address, each.shape) for each in maps]


def test_an_update_replaces_the_captured_node_that_it_names(ledger):
    work = executed(Evidence(outcome="no-fault-seen", method="record-only", ledger=ledger))
    values = [event.value for event, replay in work if replay and isinstance(event, Memset)]
    assert values == [3, 2, 2, 1]


@pytest.mark.parametrize("place", ["struct", "global", "constant"])
def test_a_map_that_leaves_its_buffer_is_found(tracer, program, place):
    verdict = tracer.report("run", program, place, status=70)["verdict"]
    lines = SOURCE.read_text().splitlines()
    assert verdict["cause"] == "index-out-of-range" and "tensor map" in verdict["summary"]
    assert any("cuTensorMapEncodeTiled" in lines[origin["line"] - 1] for origin in verdict["origins"][:3])
