"""The default check beside the real driver, on programs whose faults the GPU lets through."""

import subprocess
import sys

import pytest
from answers import all_samples

pytestmark = pytest.mark.gpu


@pytest.fixture
def trace(tracer, tmp_path):
    def run(name):
        sample = all_samples()[name]
        command = [sys.executable, sample.source]
        if sample.source.suffix == ".cu":
            command = [tmp_path / name]
            flags = ["-arch=native", "-O3", "-g", "-lineinfo", *sample.answer["flags"]]
            subprocess.run(["nvcc", *flags, sample.source, "-o", *command], check=True)
        else:
            tracer.may_leave_files = True  # the caches of Triton and torch.compile
        report = tracer.report("run", "--", *command, status=70 if sample.is_faulty else 0)
        return report, sample.misses(report)

    return run


@pytest.mark.parametrize("name", ["seismic_smooth", "shift_overtime", "pollen_census", "flash_attention"])
def test_a_silent_fault_is_computed(trace, name):
    report, misses = trace(name)
    assert report["fault"]["is_computed"] and {"kernel", "line", "access"}.isdisjoint(misses)


@pytest.mark.parametrize("name", ["triton_transformer", "graphs", "frame_arena", "cub_thrust"])
def test_a_correct_program_is_checked_and_clean(trace, name):
    report, misses = trace(name)
    assert not misses and report["bounds_check"]["whole"] > 0
