"""After a fault, the program gets its error and runs to its own end, and each fault gets its report."""

import json
import os
import signal
import subprocess

import pytest
from command_line import APP_SOURCE, COMMAND, line_of, on_terminal, wait_for

from tracer.session import file
from tracer.system.processes import is_running

RANK = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"}


def test_the_program_handles_its_error_and_its_status_is_kept(tracer, app):
    done = tracer("run", "--json", "out.json", app, "handled_fault", "9", status=70)
    assert (done.stdout, (tracer.folder / "results").read_text()) == ("error 700\n", "kept")
    assert done.stderr.splitlines()[-1].startswith("tracer: the program then ended with status 9")
    assert json.loads((tracer.folder / "out.json").read_text())["process"]["status"] == 9
    assert file.load(tracer.folder / "app.tracer").process.status == 9


def test_the_error_is_that_of_the_exception_which_the_debugger_saw(tracer, app, cuda_gdb, misaligned_core):
    tracer.use_stand_in(target=(cuda_gdb, misaligned_core))
    assert tracer("run", app, "handled_fault", status=70).stdout == "error 716\n"


@pytest.mark.parametrize("error", [226, 702])
def test_errors_that_no_debugger_stops_at_are_faults(tracer, app, error):
    done = tracer("run", app, "handled_fault", env={"STUB_ERROR": str(error)}, status=70)
    assert done.stdout == f"error {error}\n"
    assert {226: "peer GPU", 702: "watchdog"}[error] in done.stderr


def test_the_gpu_is_read_when_the_error_comes_before_the_drivers_stop(tracer, app, cuda_gdb, core):
    tracer.use_stand_in(target=(cuda_gdb, core))
    done = tracer("run", app, "handled_fault", env={"STUB_ERROR": "717"}, status=70)
    assert done.stdout == "error 717\n" and "expert_router.cu:44" in done.stderr


def test_a_script_goes_on_as_it_would(tracer, app):
    assert tracer("run", "sh", "-c", '"$0" fault >&2; echo "went on after $?"', app, status=70).stdout == (
        "went on after 1\n"
    )


def test_kill_on_fault_ends_the_whole_family_at_once(tracer, app):
    script = 'setsid sleep 300 & (sleep 300 &); (setsid "$0" fault >pid &); sleep 300; echo >went-on'
    report = tracer.report("run", "--kill-on-fault", "sh", "-c", script, app, status=70)
    assert report["process"]["pid"] == int((tracer.folder / "pid").read_text())
    assert report["process"]["status"] is None
    assert tracer.running() == [] and not (tracer.folder / "went-on").exists()


def test_a_server_is_reported_while_it_lives_on(tracer, app):
    process = tracer.start("run", "--html", "a.html", app, "serves_after_fault", stdin=subprocess.PIPE)
    assert process.stdout.readline() == "error 700\n"
    assert "poke" in (tracer.folder / "a.html").read_text() and tracer.sessions() == ["app.tracer"]
    assert tracer.finish(process, 70, "\n").stdout == "shut down\n"


def test_a_program_that_hangs_after_its_error_still_times_out(tracer, app):
    process = tracer.start("run", "--timeout", "2", app, "serves_after_fault", stdin=subprocess.PIPE)
    process.wait()
    assert "the program then timed out" in tracer.finish(process, 70).stderr


def test_a_stalled_analysis_does_not_keep_the_program_waiting(tracer, app, cuda_gdb, core):
    tracer.use_stand_in("hang", "(*)[4096]", (cuda_gdb, core))
    done = tracer("run", app, "handled_fault", env={"TRACER_GDB_TIMEOUT": "1000"}, status=70)
    assert done.stdout == "error 700\n" and "the program was let go after" in done.stderr


@pytest.mark.parametrize("output", [[], ["-o", "app.tracer"]])
def test_each_faulting_descendant_gets_a_session_and_repeats_are_grouped(tracer, app, output):
    script = 'for n in 1 2 3; do "$0" fault & done; wait; "$0" handled_fault'
    done = tracer("run", *output, "--json", "out.json", "sh", "-c", script, app, status=70)
    assert len({file.load(tracer.folder / name).process.pid for name in tracer.sessions()}) == 4
    assert done.stderr.count("error: ") == 2 and "4 sessions in 2 groups" in done.stderr
    others = json.loads((tracer.folder / "out.json").read_text())["other_faults"]
    assert [other["is_repeat"] for other in others] == [True, True, False]
    assert {other["session"] for other in others} < set(tracer.sessions())


def test_a_failed_assertion_is_reported_from_its_text_when_the_debugger_stalls(tracer, app):
    tracer.use_stand_in("hang")
    report = tracer.report("run", app, "two_kernels", env={"STUB_ASSERTS": "1"}, status=70)
    fault, verdict = report["fault"], report["verdict"]
    assert (fault["kernel"], fault["file"], fault["line"]) == ("poke", "kernel.cu", 12)
    assert (fault["block"], fault["thread"]) == ([3, 0, 0], [5, 0, 0])
    assert (verdict["cause"], verdict["summary"]) == ("device-assert", "the assertion `i < n` failed")
    for name in ("bare.json", "bare.tracer"):
        tracer("export", "app.tracer", "--redact", "-o", name)
    assert "i < n" not in (tracer.folder / "bare.json").read_text() + tracer("replay", "bare.tracer").stdout


def test_a_flood_of_assertion_lines_is_folded_on_a_terminal_and_whole_in_a_pipe(tracer, app):
    tracer.environment["STUB_ASSERTS"] = "1000"
    line = "kernel.cu:12: void poke(char *, int, char): block: [3,0,0], thread: [{},0,0] "
    line += "Assertion `i < n` failed."
    assert tracer("run", app, "fault", status=70).stderr.splitlines()[:1000] == [
        line.format(5 + index) for index in range(1000)
    ]
    with on_terminal(tracer, *COMMAND, "run", app, "fault") as terminal:
        _, *shown = terminal.read().splitlines()
    assert shown[:3] == [line.format(thread) for thread in (5, 6, 7)]
    assert "left out" in shown[3] and not any("Assertion" in each for each in shown[3:])
    assert shown[-2].startswith("cause: the assertion `i < n` failed")
    assert shown[-1].startswith("likeliest line: ")


def test_with_no_debugger_no_kernel_is_guessed(tracer, app):
    report = tracer.report("run", app, "two_kernels", status=70)
    assert (report["fault"]["kernel"], report["fault"]["access"]) == (None, None)
    assert report["headline"] == "GPU fault in one of 301 launches"
    assert {origin["line"] for origin in report["verdict"]["origins"][:2]} == {
        line_of("the first of two"),
        line_of("the second of two"),
    }


def test_a_latched_fault_is_traced_to_the_launch_with_no_barriers(tracer, app):
    tracer.use_stand_in("miss")
    report = tracer.report("run", app, "latched", status=70)
    assert report["fault"]["kernel"] == "lone"
    assert report["verdict"]["origins"][0]["line"] == line_of("the latched launch")


def test_a_dead_debuggers_breakpoint_and_agent_are_removed(tracer, app):
    tracer.use_stand_in("litter")
    assert tracer("run", app, "loads_after_fault", status=70).stdout == "loaded\n"


def test_an_agent_that_starts_after_the_capture_is_ended_too(tracer, app):
    (tracer.tools / "NvDebugAgent").symlink_to("/bin/sleep")
    late_agent = "NvDebugAgent 1000 & until grep -q Agent /proc/$!/comm; do sleep 0.01; done"
    script = f'"$0" handled_fault; sleep 1; exec >/dev/null 2>&1; {late_agent}'
    tracer("run", "sh", "-c", script, app, status=70)
    assert wait_for(lambda: not tracer.running(), seconds=5)


def test_a_stop_that_the_debugger_leaves_after_a_whole_capture_is_undone(tracer, app, cuda_gdb, core):
    tracer.use_stand_in("stop", "-data-list-register-values", (cuda_gdb, core))
    assert tracer("run", app, "handled_fault", status=70).stdout == "error 700\n"
    assert file.load(tracer.folder / "app.tracer").stop and (tracer.tools / "failed").exists()


def test_sigterm_ends_a_stalled_capture_with_the_session_saved(tracer, app):
    tracer.use_stand_in("hang")
    process = tracer.start("run", app, "handled_fault", env={"TRACER_GDB_TIMEOUT": "1000"})
    tracer.wait_for_stand_in()
    process.terminate()
    tracer.finish(process, 70)
    assert tracer.report("replay", "app.tracer")["fault"]["kernel"] == "lone"


def test_sigterm_ends_a_stalled_analysis_with_the_session_saved(tracer, app):
    tracer.add_tool("addr2line", "sh", "-c", f"echo $$ >{tracer.tools}/naming; exec sleep 1000")
    process = tracer.start("run", app, "fault")
    assert wait_for((tracer.tools / "naming").exists)
    process.terminate()
    assert "tracer replay app.tracer" in tracer.finish(process, 70).stderr
    assert file.load(tracer.folder / "app.tracer").ledger.launches == 1


def test_sigterm_before_the_analysis_is_loaded_saves_the_recorded_calls(tracer, app):
    tracer.end_while_loading(app, "handled_fault")
    assert tracer.report("replay", "app.tracer")["fault"]["kernel"] == "lone"
    assert "the rest of the evidence: tracer was asked to end" in tracer("replay", "-v", "app.tracer").stdout


def test_a_hurried_exit_spares_a_process_that_tracer_did_not_start(tracer, app):
    tracer.add_tool("addr2line", "sh", "-c", f"echo $$ >{tracer.tools}/naming; exec sleep 1000")
    inherit = ["sh", "-c", 'sleep 1000 >/dev/null 2>&1 & echo $! >stranger; exec "$@"', "sh"]
    process = tracer.start("run", app, "fault", before=inherit)
    assert wait_for((tracer.tools / "naming").exists)
    process.terminate()
    tracer.finish(process, 70)
    stranger = int((tracer.folder / "stranger").read_text())
    assert not wait_for(lambda: not is_running(stranger), seconds=0.3)
    os.kill(stranger, signal.SIGKILL)


def test_a_ranks_whole_evidence_survives_the_kill_of_its_process_group(tracer, app, cuda_gdb, core):
    tracer.use_stand_in("pause", "-cuda-info-kernels", (cuda_gdb, core))
    process = tracer.start("run", app, "fault", env=RANK)
    program, debugger = int(process.stdout.readline()), tracer.wait_for_stand_in()
    os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL and is_running(program)
    os.kill(debugger, signal.SIGUSR1)
    tracer.finish(process, -signal.SIGKILL)
    (session,) = tracer.sessions()
    assert tracer.report("replay", session)["fault"]["line"] == 44


def test_a_ranks_debugger_outlasts_the_second_between_its_launchers_two_signals(tracer, app):
    tracer.use_stand_in("hang")
    process = tracer.start("run", app, "fault", env=RANK)
    debugger = tracer.wait_for_stand_in()
    os.killpg(process.pid, signal.SIGTERM)
    assert not wait_for(lambda: not is_running(debugger), seconds=1.3)
    tracer.finish(process, 70)


def test_a_killed_rank_with_no_fault_leaves_nothing(tracer, app):
    process = tracer.start("run", "sh", "-c", 'setsid sleep 300 & exec "$0" hang', app, env=RANK)
    process.stdout.readline()
    process.kill()
    tracer.finish(process, -signal.SIGKILL)
    assert tracer.sessions() == []


def test_a_rank_stays_in_its_launchers_group_and_gets_its_signals_and_status(tracer, app):
    script = "trap 'exit 7' USR1; cut -d' ' -f5 /proc/$$/stat; while :; do sleep 0.01; done"
    process = tracer.start("run", "sh", "-c", script, env=RANK)
    assert int(process.stdout.readline()) == process.pid
    process.send_signal(signal.SIGUSR1)
    tracer.finish(process, 7)


def test_a_launcher_under_tracer_cannot_kill_a_rank_during_its_capture(tracer, app, cuda_gdb, core):
    tracer.use_stand_in("pause", "-cuda-info-kernels", (cuda_gdb, core))
    script = '"$0" fault & read go; echo killing; kill -KILL $!; echo killed'
    process = tracer.start("run", "sh", "-c", script, app, stdin=subprocess.PIPE)
    program, debugger = int(process.stdout.readline()), tracer.wait_for_stand_in()
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "killing\n"
    assert not wait_for(lambda: not is_running(program), seconds=0.3)
    os.kill(debugger, signal.SIGUSR1)
    assert tracer.finish(process, 70).stdout == "killed\n"


@pytest.mark.parametrize("variables", [{}, RANK, {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}])
def test_the_default_leaves_memory_to_the_driver(tracer, app, variables):
    done = tracer("run", "-o", tracer.folder / "run.tracer", app, "clean", env=variables)
    evidence = file.load(tracer.folder / tracer.sessions()[0])
    assert (evidence.memcheck, evidence.ledger.guarded, evidence.ledger.poison) == ("bounds", 0, None)
    assert "poison" not in done.stderr


@pytest.mark.parametrize(("scenario", "status"), [("clean", 0), ("work_then_fault", 70)])
def test_a_run_with_poison_says_so(tracer, app, scenario, status):
    assert (
        "poisoned fresh GPU memory" in tracer("run", "--memcheck=guard", app, scenario, status=status).stderr
    )


@pytest.mark.parametrize("extension", ["html", "md", "sarif", "dot", "graphml"])
def test_what_is_shared_has_no_arguments_unless_asked(tracer, app, extension):
    tracer(
        "run", "--html", "live.html", "--json", "live.json", app, "fault", "0", "--token=hunter2", status=70
    )
    tracer("export", "app.tracer", "-o", f"plain.{extension}")
    tracer("export", "app.tracer", "-o", f"asked.{extension}", "--with-arguments")
    has_secret = {path.name for path in tracer.folder.glob("[lpa]*.*") if b"hunter2" in path.read_bytes()}
    assert has_secret == {"live.json", *({f"asked.{extension}"} & {"asked.html", "asked.md"})}
    assert APP_SOURCE.name in (tracer.folder / "live.html").read_text()
