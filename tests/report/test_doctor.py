import shutil
import subprocess

import pytest

from tracer.capture import doctor
from tracer.cli import main
from tracer.session.device import DeviceFacts
from tracer.system import toolchain

KERNEL = "__global__ void k(int *p) { p[threadIdx.x] = 1; }\nint main() { k<<<1, 1>>>(0); }\n"
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def gpu(architecture):
    return DeviceFacts(name="a GPU", architecture=architecture, driver_version=12080)


def states(checks):
    return {check.subject: check.state for check in checks}


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """Makes a folder of scripts the only place where tools are found."""
    monkeypatch.setattr(toolchain, "search_path", lambda: str(tmp_path))

    def add(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return add


def test_whatever_is_wrong_has_a_remedy(tools):
    checks = list(doctor.examine(None))
    assert states(checks)["cuda-gdb"] == "problem"
    assert states(checks)["compute-sanitizer"] == "warning"
    assert all(check.remedy for check in checks if check.state != "ok")


def test_tools_are_run_and_not_only_found(tools, capsys):
    tools("cuda-gdb", "echo 'exec: /opt/cuda-1.2/bin/x'; echo 'NVIDIA (R) cuda-gdb 13.0'")
    tools("nvdisasm", "echo 'libtinfo.so.5: cannot open' >&2; exit 127")
    assert main(["doctor"]) == 0
    lines = {line.split()[1]: line for line in capsys.readouterr().out.splitlines() if line[:1].isalpha()}
    assert lines["cuda-gdb"].split()[:3] == ["ok", "cuda-gdb", "13.0,"]
    assert lines["nvdisasm"].endswith("does not run: libtinfo.so.5: cannot open")


@pytest.mark.parametrize(("release", "state"), [("11.8", "problem"), ("12.2", "problem"), ("12.10", "ok")])
def test_a_debugger_that_is_too_old_is_a_problem(tools, release, state):
    tools("cuda-gdb", f"echo 'NVIDIA (R) CUDA Debugger'; echo 'version {release} release'")
    assert states(doctor.examine(None))["cuda-gdb"] == state


@pytest.mark.parametrize(("version", "state"), [(11080, "warning"), (12020, "ok")])
def test_a_driver_before_12_is_warned_of(version, state):
    driver, _ = doctor.check_gpus(True, [DeviceFacts(name="a GPU", architecture=80, driver_version=version)])
    assert driver.state == state


def test_drivers_and_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert states(doctor.check_gpus(False, [])) == {"driver": "problem"}
    assert "CUDA_VISIBLE_DEVICES=''" in list(doctor.check_gpus(True, []))[-1].remedy
    assert [check.text for check in doctor.check_gpus(True, [gpu(90)])] == ["for CUDA 12.8", "a GPU, sm_90"]
    assert states(doctor.check_gpus(True, [gpu(70)]))["GPU 0"] == "warning"


@pytest.mark.parametrize(
    ("image", "architecture", "runs"),
    [
        (("80", "", "cubin"), 86, True),
        (("86", "", "cubin"), 80, False),
        (("80", "", "cubin"), 90, False),
        (("80", "", "ptx"), 120, True),
        (("90", "a", "ptx"), 100, False),
        (("100", "f", "cubin"), 103, True),
        (("100", "f", "ptx"), 120, False),
    ],
)
def test_which_code_runs_on_which_gpu(image, architecture, runs):
    remedies = [check.remedy for check in doctor.check_architectures([image], [gpu(architecture)])]
    assert (f"build with `-arch=sm_{architecture}`" not in remedies) == runs


@needs_gcc
@pytest.mark.parametrize(
    ("flags", "subject", "state"),
    [
        (["-g"], "host lines", "ok"),
        (["-s"], "host lines", "warning"),
        (["-nostdlib", "-static"], "program", "problem"),
    ],
)
def test_host_programs(tmp_path, flags, subject, state):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    subprocess.run(["gcc", *flags, "a.c"], cwd=tmp_path, check=True, capture_output=True)
    found = states(doctor.check_program(tmp_path / "a.out", []))
    assert (found[subject], found["GPU code"]) == (state, "warning")


@pytest.mark.skipif(not (toolchain.find("nvcc") and toolchain.find("cuobjdump")), reason="needs the toolkit")
@pytest.mark.parametrize(("flags", "state"), [(["-lineinfo"], "ok"), ([], "warning")])
def test_device_lines_and_architectures(tmp_path, flags, state):
    (tmp_path / "k.cu").write_text(KERNEL)
    subprocess.run([toolchain.find("nvcc"), "-arch=sm_80", *flags, "k.cu"], cwd=tmp_path, check=True)
    checks = list(doctor.check_program(tmp_path / "a.out", [gpu(75)]))
    assert "sm_80, PTX for compute_80" in [check.text for check in checks]
    assert (states(checks)["GPU lines"], states(checks)["GPU code"]) == (state, "problem")


def test_files_that_are_no_program(tools, tmp_path, capsys):
    (tmp_path / "cut").write_bytes(b"\x7fELF\x02\x01\x01")
    assert main(["doctor", str(tmp_path / "cut")]) == 125
    assert "not a whole ELF program" in capsys.readouterr().err
    assert main(["doctor", str(tmp_path / "missing")]) == 127
