"""A program with no GPU fault must find, and give, just what it does alone."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import COMMAND, on_terminal, wait_for
from recorder_rig import compile_c

from tracer.system.processes import is_running

AWKWARD = [
    "",
    "a b",
    "'",
    '"',
    "$(false) `x` $HOME *",
    "line\nbreak",
    "\\",
    "é",
    os.fsdecode(b"\xff\xe9"),
    "-o",
]


@pytest.mark.parametrize("status", [0, 3, 70, 255])
def test_output_and_status_are_the_programs(tracer, app, method, status):
    done = tracer("run", *method, app, "clean", str(status), status=status)
    assert done.stdout == "result\n"
    assert done.stderr.startswith("warning\ntracer: no GPU fault seen in 1 launch")
    assert tracer.sessions() == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGPIPE, signal.SIGRTMIN + 3])
def test_death_by_a_signal_is_128_and_its_number(tracer, method, number):
    tracer("run", *method, "sh", "-c", f"kill -{number:d} $$", status=128 + number)


def test_awkward_paths_and_arguments_arrive_whole(tracer, method):
    folder = tracer.folder / "".join(AWKWARD)
    folder.mkdir()
    (folder / "say it").write_text('#!/bin/sh\nprintf \'%s\\0\' "$(pwd)" "$@"\n')
    (folder / "say it").chmod(0o755)
    done = tracer("run", *method, "./say it", *AWKWARD, cwd=folder)
    assert done.stdout.split("\0")[:-1] == [str(folder), *AWKWARD]


@pytest.mark.parametrize(
    ("words", "echoed"),
    [
        (["echo", "--break-on-fault", "--json", "-v"], "--json -v"),
        (["--", "echo", "--break-on-fault"], "--break-on-fault"),
        (["echo", "a", "--", "--break-on-fault"], "a -- --break-on-fault"),
    ],
)
def test_only_break_on_fault_is_taken_after_the_program(tracer, app, words, echoed):
    assert tracer("run", *words).stdout == f"{echoed}\n"


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_environment_gains_only_the_recorders_variables(tracer, method, locale):
    tracer.environment = {k: v for k, v in tracer.environment.items() if not k.startswith("LC_")}
    given = {"LANG": locale, "ODD": "".join(AWKWARD), "not.a-name": "1", "COLUMNS": "61", "SHLVL": "4"}
    given |= {"PWD": str(tracer.folder), "SHELL": "/bin/false", "BASH_ENV": str(tracer.folder / "start.sh")}
    given["BASH_FUNC_module%%"] = "() {  :\n}"
    (tracer.folder / "start.sh").write_text("export STARTED=1")
    listing = tracer("run", *method, "env", "-0", env=given).stdout
    seen = dict(entry.split("=", 1) for entry in listing.split("\0")[:-1])
    ours = ("_", "TRACER_", "LD_PRELOAD", "CUDA_DEVICE_WAITS_ON_EXCEPTION", "CUDA_SCALE_LAUNCH_QUEUES")

    def users(variables):
        return {name: value for name, value in variables.items() if not name.startswith(ours)}

    assert users(seen) == users({**tracer.environment, **given})


def test_existing_preload_stays_in_front(tracer, app, method):
    source = tracer.folder / "answer.c"
    source.write_text('int puts(const char *text) { return __builtin_printf("[%s]\\n", text); }')
    library = compile_c(tracer.folder / "answer.so", "-shared", "-fPIC", source)
    done = tracer("run", *method, app, "clean", env={"LD_PRELOAD": str(library)})
    assert done.stdout == "[result]\n" and "in 1 launch" in done.stderr


def test_piped_input_reaches_the_program(tracer, method):
    text = "line\n" * 50_000
    assert tracer("run", *method, "cat", input=text).stdout == text


def test_unread_input_is_left_for_the_next_program(tracer, method):
    before = ["sh", "-c", '"$@"; cat', "-"]
    assert tracer("run", *method, "sh", "-c", "read a", before=before, input="one\ntwo\n").stdout == "two\n"


@pytest.mark.parametrize("redirection", ["", "<&-", "2>&-", "<&- 2>&- 7</dev/null 11</dev/null"])
def test_descriptors_are_those_it_has_alone(tracer, method, redirection):
    before = ["bash", "-c", f'exec "$@" {redirection}', "-"]
    program = ["bash", "-c", "for n in {0..40}; do [ -e /proc/$$/fd/$n ] && echo $n; done; true"]
    alone = subprocess.check_output([*before, *program], stdin=subprocess.DEVNULL, text=True)
    assert tracer("run", *method, *program, before=before).stdout == alone


def test_status_survives_closed_and_full_streams(tracer, app):
    for redirection in (">&-", "2>/dev/full"):
        tracer("run", app, "clean", "3", before=["sh", "-c", f'exec "$@" {redirection}', "-"], status=3)


def test_status_survives_a_reader_that_has_gone(tracer, app):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as nobody_reads:
        tracer("run", "sh", "-c", "exit 3", stderr=nobody_reads, status=3)


def test_ignored_and_blocked_signals_are_inherited(tracer, app):
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGALRM})
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)

    program = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", "/no/such/file"]
    alone = subprocess.run(program, preexec_fn=prepare, capture_output=True, text=True)
    assert tracer("run", *program, preexec_fn=prepare, status=2).stdout == alone.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signal_sent_to_tracer_reaches_the_programs_handler(tracer, app, method, number):
    process = tracer.start("run", *method, app, "count_signals", f"{number:d}")
    process.stdout.readline()
    process.send_signal(number)
    assert tracer.finish(process, 0).stdout == "caught 1\n"


def test_ctrl_c_reaches_the_program_once(tracer, app, method):
    with on_terminal(
        tracer, *COMMAND, "run", *method, app, "count_signals", f"{signal.SIGINT:d}"
    ) as terminal:
        terminal.expect(r"\d+\r\n")
        terminal.sendintr()
        terminal.expect("caught 1")
        assert terminal.wait() == 0


def test_ctrl_c_ends_a_hung_program(tracer, app, method):
    with on_terminal(tracer, *COMMAND, "run", *method, "--json", "out.json", app, "hang") as terminal:
        terminal.expect(r"\d+\r\n")
        terminal.sendintr()
        terminal.expect("interrupted; no GPU fault had been seen")
        assert terminal.wait() == 130
    assert json.loads((tracer.folder / "out.json").read_text())["outcome"] == "interrupted"


def test_terminal_is_the_programs_through_ctrl_z_and_fg(tracer, app):
    script = "import os; print('pid', os.getpid(), os.isatty(0)); print(open('/dev/tty').readline().upper())"
    (tracer.folder / "ask.py").write_text(script)
    tracer.add_tool("tracer", *COMMAND)
    with on_terminal(tracer, "bash", "--norc", "-i") as terminal:
        terminal.sendline(f"tracer run {sys.executable} ask.py")
        terminal.expect(r"pid (\d+) True")
        stat = f"/proc/{terminal.match[1]}/stat"
        terminal.sendcontrol("z")
        terminal.expect("Stopped")
        assert wait_for(lambda: ") T " in Path(stat).read_text())
        terminal.sendline("fg; echo status $?")
        assert wait_for(lambda: ") T " not in Path(stat).read_text())
        terminal.sendline("typed")
        terminal.expect("TYPED")
        terminal.expect("status 0")


def test_daemon_of_a_clean_program_is_left_alone(tracer, method):
    done = tracer("run", *method, "sh", "-c", "setsid sleep 300 >/dev/null 2>&1 & echo $!")
    daemon = int(done.stdout)
    assert is_running(daemon)
    os.kill(daemon, signal.SIGKILL)


def test_orphans_do_not_pile_up_as_zombies(tracer, app):
    script = "orphan=$(sleep 0.1 & echo $!); while [ -e /proc/$orphan ]; do sleep 0.01; done"
    tracer("run", "--timeout", "20", "sh", "-c", script)


def test_a_clean_run_imports_neither_the_debugger_nor_the_analysis(tracer, app):
    imports = tracer("run", app, "clean", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "tracer.capture.running.run" in imports
    assert not [name for name in ("pygdbmi", "networkx", "numpy", "rich") if f" {name}" in imports]
