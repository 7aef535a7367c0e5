"""What `run` and `attach` cannot work with: each gets its cause, a remedy and the documented status."""

import os
import subprocess
import sys

import pytest
from recorder_rig import compile_c

from tracer.system import toolchain


@pytest.mark.parametrize(
    ("program", "content", "mode", "status", "said"),
    [
        ("./missing", None, 0, 127, "no such program"),
        ("missing", None, 0, 127, "no such program"),
        ("", None, 0, 127, "no such program"),
        ("./" + "long" * 99, None, 0, 127, "no such program"),
        ("built", "#!/bin/sh\n", 0o755, 127, "write it as ./built"),
        ("./built", "#!/bin/sh\n", 0o644, 126, "chmod +x ./built"),
        ("./train.py", "", 0o644, 126, "tracer run python ./train.py"),
        ("./kernel.cu", "", 0o644, 126, "compile it first"),
        ("./built", "\x7fELF, but for no machine\0", 0o755, 126, "built for this machine"),
        ("./script", "#!/no/such/shell\n", 0o755, 126, "check its #! line"),
        ("./script", "#!/bin/sh\r\n", 0o755, 126, "check its #! line"),
        ("./", None, 0, 126, "is a folder"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_program_that_cannot_run(tracer, app, program, content, mode, status, said):
    if content is not None:
        (tracer.folder / program).write_text(content)
        (tracer.folder / program).chmod(mode)
    assert said in tracer.refusal("run", program, status=status)


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["walk"],
        ["run"],
        ["run", "--json", "-", "true"],
        ["run", "--timeout", "0", "true"],
        ["run", "--align", "3", "true"],
        ["run", "--error-exitcode", "256", "true"],
        ["run", "--record-only", "--under-debugger", "true"],
        ["attach", "twelve"],
        ["core"],
    ],
    ids=" ".join,
)
def test_bad_usage_is_2(tracer, app, words):
    assert tracer(*words, status=2).stderr


@pytest.mark.parametrize("verb", ["run", "replay", "export", "core", "attach", "triage", "doctor", "demo"])
def test_help_gives_an_example(tracer, verb):
    assert f"example: tracer {verb}" in tracer(verb, "--help").stdout


def test_outputs_are_checked_before_the_program_starts(tracer, app):
    (tracer.folder / "old").write_text("mine")
    assert "--force" in tracer.refusal("run", "-o", "old", "touch", "ran")
    assert "no folder" in tracer.refusal("run", "--html", "nowhere/page.html", "touch", "ran")
    tracer.refusal("run", "touch", "ran", env={"TRACER_GDB_TIMEOUT": "soon"}, status=2)
    assert os.listdir(tracer.folder) == ["old"]


def test_without_cuda_gdb_record_only_still_works(tracer, app, monkeypatch):
    bare = {"PATH": "", "CUDA_HOME": "", "CUDA_PATH": "", "CONDA_PREFIX": ""}
    for name, value in bare.items():
        monkeypatch.setenv(name, value)
    if toolchain.find("cuda-gdb"):
        pytest.skip("this machine's cuda-gdb lies where it cannot be hidden")
    assert "--record-only" in tracer.refusal("run", app, "clean", env=bare)
    report = tracer.report("run", "--record-only", app, "fault", env=bare, status=70)
    assert report["fault"]["kernel"] == "poke"


def test_gpu_that_is_absent_is_named(tracer, app):
    errors = tracer("run", app, "clean", env={"STUB_NO_DEVICE": "1"}, status=3).stderr
    assert "no usable GPU (cuInit gave error 100)" in errors


def test_program_that_uses_no_cuda_is_not_called_clean(tracer, app):
    assert "the program never started CUDA" in tracer("run", "true").stderr
    assert tracer.report("run", "true")["unchecked"] == ["everything, as no GPU work was seen"]


@pytest.fixture
def sandbox(tracer):
    """Gives a command under which ptrace refuses some requests: 0 is TRACEME, and 16 is ATTACH."""
    source = os.path.join(os.path.dirname(__file__), "programs", "forbid_ptrace.c")
    program = compile_c(tracer.tools / "forbid_ptrace", source)
    return lambda *requests: [word for request in requests for word in (program, str(request))]


def test_sandbox_that_forbids_ptrace_cannot_start_a_program_in_the_debugger(tracer, app, sandbox):
    assert "forbids ptrace" in tracer.refusal("run", "--under-debugger", app, "clean", before=sandbox(0, 16))


@pytest.mark.parametrize("forbidden", [(16,), (0, 16)])
def test_where_attaching_is_forbidden_the_drivers_core_is_read(
    tracer, app, sandbox, cuda_gdb, core, forbidden
):
    tracer.use_stand_in(target=(cuda_gdb, core))
    options = {"before": sandbox(*forbidden), "env": {"STUB_CORE": str(core)}, "status": 70}
    done = tracer("run", app, "handled_fault", **options)
    assert done.stdout == "error 700\n" and "coredump" not in done.stderr
    assert "expert_router.cu:44" in done.stderr and "ptrace is forbidden here" in done.stderr


def test_the_users_own_core_dumps_stay_where_they_asked(tracer, app, sandbox):
    given = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1", "CUDA_COREDUMP_FILE": "mine"}
    assert tracer("run", "printenv", "CUDA_COREDUMP_FILE", before=sandbox(16), env=given).stdout == "mine\n"


def test_attach_to_what_is_no_cuda_process(tracer):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        assert "has not loaded the CUDA driver" in tracer.refusal("attach", str(process.pid))
        process.communicate(b"\n")
    assert process.returncode == 0
    for gone in (process.pid, 0, 10**30):
        assert f"there is no process {gone}" in tracer.refusal("attach", str(gone))
