"""The compilers and sanitizers that `make toolchains` installs."""

import os
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from tracer.capture.gpu import sanitizer
from tracer.system import toolchain

CHECKOUT = Path(__file__).parents[2]


def tool(pattern):
    return next((CHECKOUT / ".tools").glob(pattern), None) or pytest.skip("needs `make toolchains`")


def build(folder, *options, **environment):
    configure = ["cmake", "-S", CHECKOUT / "tracer/recorder/native", "-B", folder, *options]
    subprocess.run(configure, env=os.environ | environment, check=True, capture_output=True)
    return subprocess.run(["cmake", "--build", folder, "-j2"], text=True, capture_output=True)


@pytest.mark.parametrize(("target", "machine"), [("64", "EM_X86_64"), ("aarch64", "EM_AARCH64")])
def test_the_newest_gcc_builds_the_recorder_with_no_warning(tmp_path, target, machine):
    done = build(tmp_path, "-DWERROR=ON", CC=str(tool(f"gcc-{target}/bin/*-linux-gnu-gcc")))
    assert done.returncode == 0, done.stderr
    with (tmp_path / "libtracer_recorder.so").open("rb") as library:
        assert ELFFile(library)["e_machine"] == machine


def test_a_warning_does_not_stop_a_users_build(tmp_path):
    done = build(tmp_path, "-DCMAKE_BUILD_TYPE=Debug", CFLAGS="-Wpadded")
    assert done.returncode == 0 and "warning" in done.stderr


@pytest.mark.parametrize(("release", "leaves_a_cpu_core"), [("12.1", True), ("13", False)])
def test_the_sanitizer_takes_tracers_options(tmp_path, monkeypatch, release, leaves_a_cpu_core):
    program = tool(f"sanitizer-{release}/bin/compute-sanitizer")
    monkeypatch.setattr(toolchain, "require", lambda _: program)
    command = sanitizer.command_for(["/bin/true"], tmp_path)
    assert "Usage:" not in subprocess.run(command, text=True, capture_output=True, timeout=60).stdout
    assert "COMPUTE-SANITIZER" in next(tmp_path.glob("sanitizer.*.log")).read_text()
    assert ("--coredump-behavior" not in command) == leaves_a_cpu_core


@pytest.mark.parametrize("release", ["12.1", "13"])
def test_racecheck_takes_tracers_options(tmp_path, monkeypatch, release):
    program = tool(f"sanitizer-{release}/bin/compute-sanitizer")
    monkeypatch.setattr(toolchain, "require", lambda _: program)
    command = sanitizer.racecheck_command(["/bin/true"], "_Z4fillPi", tmp_path)
    assert subprocess.run(command, capture_output=True, timeout=60).stdout == b""
    assert "COMPUTE-SANITIZER" in next(tmp_path.glob("racecheck.*.log")).read_text()
