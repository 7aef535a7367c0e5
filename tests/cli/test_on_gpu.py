"""Each way to reach a real GPU, end to end."""

import subprocess

import pytest
from answers import SAMPLES

from tracer.system import toolchain

pytestmark = pytest.mark.gpu
SPINNING_LINES = (17, 23)  # slow_kernel.cu's loop, and the clock that it reads


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    nvcc, folder = toolchain.find("nvcc") or pytest.skip("needs nvcc"), tmp_path_factory.mktemp("samples")

    def build(name):
        source = SAMPLES / f"{name}.cu"
        program = folder / source.stem
        if not program.exists():
            subprocess.run(
                [nvcc, "-arch=native", "-O3", "-g", "-lineinfo", source, "-o", program], check=True
            )
        return program

    return build


def assert_router_fault(report):
    fault = report["fault"]
    assert (fault["kernel"], fault["line"], fault["block"]) == ("apply_expert", 44, [125, 0, 0])
    assert report["verdict"]["cause"] == "bad-index-data"


def test_demo_traces_the_sample(tracer):
    assert_router_fault(tracer.report("demo"))
    assert tracer.sessions() == ["expert_router.tracer"]


def test_fault_under_the_debugger(tracer, build):
    assert_router_fault(tracer.report("run", "--under-debugger", build("expert_router"), status=70))


def test_fault_in_a_job_script_with_a_tmpdir_of_its_own(tracer, build):
    script = 'mkdir own && TMPDIR="$PWD/own" "$0"'
    assert_router_fault(tracer.report("run", "sh", "-c", script, build("expert_router"), status=70))


def test_attach_to_a_waiting_process(tracer, build):
    environment = {**tracer.environment, "CUDA_DEVICE_WAITS_ON_EXCEPTION": "1"}
    tracer.may_leave_files = True  # the driver's, in a process that is not tracer's to tidy up after
    with subprocess.Popen([build("expert_router")], env=environment, stderr=subprocess.PIPE) as process:
        try:
            assert any(b"CUDA_DEVICE_WAITS_ON_EXCEPTION" in line for line in process.stderr)
            assert_router_fault(tracer.report("attach", str(process.pid)))
        finally:
            process.kill()


@pytest.mark.parametrize("options", [[], ["--under-debugger"]], ids=["attach", "launch"])
def test_timeout_names_the_running_kernel_and_line(tracer, build, options):
    errors = tracer("run", *options, "--timeout", "7", build("edges/slow_kernel"), "15", status=124).stderr
    assert "timed out while wait_for_flag was running" in errors
    assert any(f"slow_kernel.cu:{line}" in errors for line in SPINNING_LINES)


def test_timeout_says_what_a_spinning_kernel_waits_for(tracer, build):
    spin = tracer.report("run", "--timeout", "3", build("hangs/tile_rendezvous"), status=124)["spin"]
    assert "waits for `arrived` to reach 9 (`tiles`); it is 7, and the grid has 7 blocks" in spin
