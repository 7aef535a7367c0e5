"""Each party to a run killed, hung or starved. The `tracer` fixture checks that no process stays behind."""

import os
import shutil
import signal
import subprocess

import pytest
from answers import SAMPLES
from command_line import PATIENCE, packed_core, wait_for

from tracer.session import file
from tracer.system.processes import is_running

PAGE_READ = "(*)[4096]"  # only the analysis asks for these
IMPATIENT = {"TRACER_GDB_TIMEOUT": "1"}


def saved(tracer):
    return file.load(tracer.folder / "app.tracer")


def kernels_in(evidence):
    return {getattr(event, "kernel", None) for event in evidence.ledger.events} - {None}


@pytest.mark.parametrize(("failure", "said"), [("hang", "cuda-gdb hung"), ("crash", "cuda-gdb crashed")])
def test_debugger_that_never_attaches_leaves_the_ledger(tracer, app, failure, said):
    tracer.use_stand_in(failure)
    assert said in tracer("run", app, "fault", env=IMPATIENT, status=70).stderr
    assert kernels_in(saved(tracer)) == {"poke"}


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="native frames are saved on x86-64")
@pytest.mark.parametrize("failure", ["none", "crash"])
def test_the_hosts_variables_are_read_whatever_becomes_of_the_attach(tracer, app, cuda_gdb, core, failure):
    tracer.use_stand_in(failure, "start", (cuda_gdb, core))
    tracer("run", app, "handled_fault", "42", status=70)
    (state,) = saved(tracer).observed.states
    frame = state.frames[0]
    assert (state.event, frame.function, frame.variables["number"]) == (None, "scenario_handled_fault", 42)


def test_a_debugger_that_hangs_on_the_hosts_variables_costs_only_those(tracer, app):
    tracer.add_tool("gdb", "sh", "-c", "exec sleep 1000")
    tracer("run", app, "fault", status=70)
    evidence = saved(tracer)
    assert kernels_in(evidence) == {"poke"} and not evidence.observed.states
    assert "the host's variables: they took too long to read" in evidence.gaps


def test_debugger_that_cannot_be_executed_leaves_the_ledger(tracer, app):
    (tracer.tools / "cuda-gdb").write_bytes(b"built for another machine\0")
    assert "cannot start" in tracer("run", app, "fault", status=70).stderr
    assert kernels_in(saved(tracer)) == {"poke"}


@pytest.mark.parametrize(
    ("failure", "at", "has_warp", "has_code"),
    [
        ("none", "", True, True),
        ("crash", "-cuda-info-kernels", False, False),
        ("babble", "-cuda-info-lanes", False, False),
        ("crash", "info symbol", True, False),
        ("crash", "-data-list-register-values", True, True),
        ("babble", "-data-list-register-values", True, True),
        ("crash", PAGE_READ, True, True),
        ("hang", PAGE_READ, True, True),
    ],
)
def test_debugger_that_fails_midway_leaves_what_it_gave(
    tracer, app, cuda_gdb, core, failure, at, has_warp, has_code
):
    tracer.use_stand_in(failure, at, (cuda_gdb, core))
    report = tracer.report("run", app, "fault", env={"TRACER_GDB_TIMEOUT": "8"}, status=70)
    evidence = saved(tracer)
    assert (tracer.tools / "failed").exists()
    assert kernels_in(evidence) == {"poke"}
    assert (evidence.stop is not None, bool(evidence.code.functions)) == (has_warp, has_code)
    assert (report["fault"]["line"] == 44) == has_code
    assert evidence.memory.unmapped_pages == [] or at != PAGE_READ


def test_tracer_killed_during_analysis_has_saved_the_snapshot(tracer, app, cuda_gdb, core):
    tracer.may_leave_files = True
    tracer.use_stand_in("hang", PAGE_READ, (cuda_gdb, core))
    process = tracer.start("run", app, "fault")
    tracer.wait_for_stand_in()
    process.kill()
    tracer.finish(process, -signal.SIGKILL)
    assert tracer.report("replay", "app.tracer")["fault"]["line"] == 44


def test_core_keeps_what_a_crashing_debugger_gave(tracer, cuda_gdb, core):
    tracer.use_stand_in("crash", "-data-list-register-values", (cuda_gdb, core))
    text = tracer("core", core, "--source", SAMPLES).stdout
    assert "expert_router.cu:44" in text and "cuda-gdb crashed" in text


def test_ctrl_c_ends_the_reading_of_a_core(tracer, core):
    tracer.use_stand_in("hang")
    process = tracer.start("core", core)
    tracer.wait_for_stand_in()
    process.send_signal(signal.SIGINT)
    assert tracer.finish(process, 130).stderr == "tracer: interrupted\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_core_cleans_up_when_told_to_end(tracer, core, number):
    tracer.use_stand_in("hang")
    process = tracer.start("core", core)
    tracer.wait_for_stand_in()
    process.send_signal(number)
    tracer.finish(process, 128 + number)


@pytest.fixture
def capturing(tracer, app):
    """tracer, its program and its debugger, while the debugger is attaching."""
    tracer.use_stand_in("hang")
    process = tracer.start("run", app, "fault")
    return process, int(process.stdout.readline()), tracer.wait_for_stand_in()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_launchers_signal_does_not_end_a_capture_at_once(tracer, capturing, number):
    process, program, debugger = capturing
    os.killpg(process.pid, number)
    assert not wait_for(lambda: not all(map(is_running, (process.pid, program, debugger))), seconds=0.3)
    tracer.finish(process, 70)
    assert kernels_in(saved(tracer)) == {"poke"}


def test_ctrl_c_gives_up_on_the_debugger_and_keeps_the_rest(tracer, capturing):
    process, _, _ = capturing
    os.killpg(process.pid, signal.SIGINT)
    tracer.finish(process, 70)
    assert "interrupted by Ctrl-C" in "".join(saved(tracer).gaps)
    assert kernels_in(saved(tracer)) == {"poke"}


def test_program_killed_during_capture(tracer, capturing):
    process, program, debugger = capturing
    os.kill(program, signal.SIGKILL)
    os.kill(debugger, signal.SIGKILL)
    tracer.finish(process, 70)
    assert kernels_in(saved(tracer)) == {"poke"}


def test_a_dead_program_that_nobody_has_waited_for_costs_no_evidence(tracer, app):
    tracer.use_stand_in("hang")
    neglect = ["sh", "-c", '"$0" fault & exec cat']
    process = tracer.start("run", "-o", "app.tracer", *neglect, app, stdin=subprocess.PIPE)
    program, debugger = int(process.stdout.readline()), tracer.wait_for_stand_in()
    os.kill(program, signal.SIGKILL)
    assert wait_for(lambda: not is_running(program))
    os.kill(debugger, signal.SIGKILL)
    assert any(line.startswith("next:") for line in process.stderr)
    tracer.finish(process, 70)
    assert "the rest of the evidence" not in "".join(saved(tracer).gaps)


def test_a_signal_for_the_program_waits_until_the_debugger_has_gone(tracer, capturing):
    process, program, debugger = capturing
    process.send_signal(signal.SIGUSR1)
    assert not wait_for(lambda: not is_running(program), seconds=0.3)
    os.kill(debugger, signal.SIGKILL)
    tracer.finish(process, 70)
    assert saved(tracer).process.status == 128 + signal.SIGUSR1


def test_tracer_killed_during_capture_and_the_next_run_tidies_up(tracer, app, capturing):
    process, _, _ = capturing
    process.kill()
    tracer.finish(process, -signal.SIGKILL)
    assert wait_for(lambda: not tracer.running(), seconds=10)
    assert any(tracer.temporary.iterdir())
    tracer("run", app, "clean")
    assert not any(tracer.temporary.iterdir())


def test_tracer_killed_while_the_program_runs(tracer, app, method):
    tracer.may_leave_files = True
    process = tracer.start("run", *method, app, "hang")
    program = int(process.stdout.readline())
    process.kill()
    tracer.finish(process, -signal.SIGKILL)
    assert wait_for(lambda: not is_running(program), seconds=10)


def test_descendant_that_faults_after_tracer_was_killed_does_not_wait(tracer, app):
    tracer.may_leave_files = True
    process = tracer.start("run", "sh", "-c", '"$0" fault_after_a_line; true', app, stdin=subprocess.PIPE)
    process.stdout.readline()
    process.kill()
    process.wait()
    assert tracer.finish(process, -signal.SIGKILL, "\n").stderr == ""
    assert wait_for(lambda: not tracer.running())


@pytest.mark.parametrize("method", ["launch"], indirect=True)
def test_debugger_killed_under_a_running_program(tracer, app, method):
    process = tracer.start("run", *method, app, "hang")
    with open(f"/proc/{int(process.stdout.readline())}/status") as status:
        debugger = next(int(line.split()[1]) for line in status if line.startswith("TracerPid"))
    os.kill(debugger, signal.SIGKILL)
    assert "cuda-gdb crashed" in tracer.finish(process, 125).stderr


@pytest.mark.parametrize(
    ("stumbles", "status", "gives_up_window"), [(3, 3, False), (60, 3, True), (200, 125, True)]
)
def test_debugger_that_stops_without_saying_so(tracer, stumbles, status, gives_up_window):
    tracer.use_stand_in("stumble", "never", (shutil.which("gdb") or pytest.skip("needs gdb"), "no core"))
    script = f"trap '' USR1; for n in $(seq {stumbles}); do kill -USR1 $$; done; exit 3"
    process = tracer.start("run", "--under-debugger", "sh", "-c", script, env={"TRACER_DEBUG": "1"})
    log = process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, "-break-delete" in log) == (status, gives_up_window)


def small_disk(folder, options, then="true"):
    """A command that mounts a file system on `folder`, for what it goes on to run and for nothing else."""
    private = ["unshare", "--map-root-user", "--mount"]
    script = f'mount -t tmpfs -o {options} small "$0" && cd "$PWD" && {{ {then}; exec "$@"; }}'
    command = [*private, "sh", "-c", script, folder]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    return command


@pytest.mark.parametrize(
    ("options", "said"), [("ro", "Read-only file system"), ("size=4k", "No space left on device")]
)
def test_session_is_rescued_from_a_folder_that_cannot_take_it(tracer, app, options, said):
    disk = small_disk(tracer.folder, options, 'cat /dev/zero 2>/dev/null >"$0/filler"')
    errors = tracer("run", app, "fault", before=disk, status=70).stderr
    (session,) = tracer.temporary.glob("*.tracer")
    assert said in errors and f"the session is in {session}" in errors
    assert kernels_in(file.load(session)) == {"poke"}
    session.unlink()


def test_ledger_that_fills_the_disk_does_not_harm_the_program(tracer, app):
    disk = small_disk(tracer.temporary, "size=2m")
    done = tracer("run", app, "many_buffers", "200000", before=disk)
    assert done.stdout == "result\n"


@pytest.mark.parametrize("size", ["8k", "1m"])
def test_fault_with_the_temporary_disk_full(tracer, app, size):
    script = 'cat /dev/zero 2>/dev/null >"$TMPDIR/filler"; exec "$0" fault'
    disk = small_disk(tracer.temporary, f"size={size}")
    errors = tracer("run", "sh", "-c", script, app, before=disk, status=70).stderr
    assert "TMPDIR" in errors
    assert len(tracer.sessions()) == 1


def test_core_with_no_room_to_unpack(tracer, core):
    disk = small_disk(tracer.temporary, "size=1m")
    assert "would unpack to 10 MB" in tracer.refusal("core", packed_core("expert_router"), before=disk)


@pytest.fixture
def waiting(tracer, app):
    """A process that the driver holds, started without tracer."""
    environment = {**tracer.environment, "CUDA_DEVICE_WAITS_ON_EXCEPTION": "1", "TEST_MARK": ""}
    with subprocess.Popen([app, "fault"], env=environment, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        yield process
        assert process.poll() is None
        process.kill()


def test_attach_saves_a_session_and_lets_the_process_be(tracer, waiting, cuda_gdb, core):
    tracer.use_stand_in(target=(cuda_gdb, core))
    report = tracer.report("attach", str(waiting.pid))
    assert (report["process"]["pid"], report["fault"]["line"]) == (waiting.pid, 44)
    assert tracer.sessions() == ["app.tracer"]


@pytest.mark.parametrize(("failure", "said"), [("hang", "cuda-gdb hung"), ("crash", "cuda-gdb crashed")])
def test_attach_blames_the_debugger_when_it_fails(tracer, waiting, failure, said):
    tracer.use_stand_in(failure)
    assert said in tracer.refusal("attach", str(waiting.pid), env=IMPATIENT)
