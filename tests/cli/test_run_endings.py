"""Runs that end in a GPU fault, a host crash or a timeout, with the stub driver and no debugger's help."""

import os
import shutil
import stat
import zlib

import pytest
from command_line import APP_SOURCE, line_of
from recorder_rig import HERE, compile_c

from tracer.session import file


def test_fault_is_70_and_replays_the_same(tracer, app):
    done = tracer("run", app, "fault", status=70)
    assert done.stdout.strip().isdecimal()
    assert "poke" in done.stderr and f"app.c:{line_of('the bad launch')}" in done.stderr
    assert "cuda-gdb exited with status 1" in done.stderr
    first, again = done.stderr.strip().splitlines(), tracer("replay", "app.tracer").stdout.splitlines()
    assert again == [line for line in first if not line.startswith("tracer: ")]


@pytest.mark.parametrize("status", [0, 9])
def test_error_exitcode(tracer, app, status):
    assert tracer.report("run", "--error-exitcode", str(status), app, "fault", status=status)["fault"]


def test_fault_that_the_driver_does_not_wait_at(tracer, app):
    report = tracer.report("run", app, "fault", env={"STUB_DOES_NOT_WAIT": "1"}, status=70)
    assert report["fault"]["kernel"] == "poke"


def test_fault_that_a_script_hides_is_still_reported(tracer, app):
    report = tracer.report("run", "--record-only", "sh", "-c", '"$0" fault; true', app, status=70)
    assert report["fault"]["kernel"] == "poke"


@pytest.mark.parametrize("scenario", ["segfault", "host_segfault"])
def test_host_crash_is_named_with_its_place(tracer, app, method, scenario):
    done = tracer("run", *method, app, scenario, "24", status=139)
    assert (
        f"on the host, not on the GPU: segmentation fault at app.c:{line_of('the bad store')}" in done.stderr
    )
    assert "0x18" in done.stderr
    report = tracer.report("replay", "app.tracer")
    assert (report["outcome"], report["fault"]) == ("host-crash", None)


def test_timeout_names_the_kernel_and_its_launch(tracer, app, method):
    errors = tracer("run", *method, "--timeout", "2", app, "hang", status=124).stderr
    assert "timed out; the last kernel launched was spin" in errors
    assert f"app.c:{line_of('the endless launch')}" in errors
    assert tracer.report("replay", "app.tracer")["outcome"] == "timeout"


@pytest.mark.parametrize("options", [[], ["--record-only"]])
def test_timeout_finds_the_descendant_whose_kernel_runs(tracer, app, options):
    script = 'trap "" TERM; "$0" hang & sleep 0.2; "$0" count_signals 10'
    errors = tracer("run", *options, "--timeout", "2", "sh", "-c", script, app, status=124).stderr
    assert "the last kernel launched was spin" in errors


def test_timeout_of_a_program_with_no_cuda_needs_no_debugger(tracer, app):
    assert "timed out" in tracer("run", "--timeout", "0.2", "sleep", "300", status=124).stderr
    assert not (tracer.tools / "failed").exists()


def test_ranks_and_repeats_never_share_a_session(tracer, app):
    ranks = [{"RANK": rank, "WORLD_SIZE": "2"} for rank in "0011"]
    for process in [tracer.start("run", app, "fault", env=rank) for rank in ranks]:
        tracer.finish(process, 70)
    stem = f"app.{os.uname().nodename}"
    names = [f"{stem}.rank{rank}{again}.tracer" for rank in "01" for again in (".2", "")]
    assert tracer.sessions() == names
    assert len({file.load(tracer.folder / name).process.pid for name in names}) == 4


def test_named_outputs_take_the_rank(tracer, app):
    rank = {"OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_SIZE": "4"}
    tracer("run", "-o", "job.tracer", "--json", "job.json", app, "fault", env=rank, status=70)
    stem = f"job.{os.uname().nodename}.rank3"
    assert sorted(os.listdir(tracer.folder)) == [f"{stem}.json", f"{stem}.tracer"]


def test_ledger_and_session_are_private_and_hold_no_environment(tracer, app):
    secret = "hunter2-" + os.urandom(8).hex()
    process = tracer.start("run", app, "fault_after_a_line", env={"TOKEN": secret}, umask=0, stdin=-1)
    process.stdout.readline()
    (ledger,) = tracer.temporary.glob("*/*.ledger")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (ledger.parent, ledger)] == [0o700, 0o600]
    assert secret not in tracer.finish(process, 70, "\n").stderr
    session = tracer.folder / "app.tracer"
    assert stat.S_IMODE(session.stat().st_mode) == 0o600
    unpacked = zlib.decompress(session.read_bytes()[12:])
    assert b"fault_after_a_line" in unpacked and secret.encode() not in unpacked


@pytest.mark.parametrize("name", ["a b 'c\" $(d) é", "line\nbreak", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_fault_under_an_awkward_path(tracer, app, stub, name):
    folder = tracer.folder / name
    folder.mkdir()
    source = shutil.copy(APP_SOURCE, folder)
    program = compile_c(folder / name, "-O0", "-rdynamic", f"-I{HERE / 'programs'}", source, stub.driver)
    options = ["--json", "a.json", "--html", "a.html"]
    done = tracer(
        "run", *options, program, "fault", "0", name, cwd=folder, env={"TMPDIR": str(folder)}, status=70
    )
    # addr2line's answers are lines, so a source under a name with a line break is not found.
    said = "in poke" if "\n" in name else "the bad launch"
    assert said in done.stderr
    assert said in tracer("replay", folder / f"{name}.tracer").stdout


def test_a_final_slash_makes_the_folder_for_the_sessions(tracer, app):
    rank = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}
    tracer("run", "-o", "job/faults/", app, "clean", env=rank)
    tracer("run", "-o", "job/faults/", app, "fault", env=rank, status=70)
    (session,) = (tracer.folder / "job/faults").iterdir()
    assert session.name.endswith(".rank1.tracer")
    assert "cannot make the folder" in tracer.refusal("run", "-o", f"{session}/", app, "clean")
