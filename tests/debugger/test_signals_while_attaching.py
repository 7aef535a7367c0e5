"""A real gdb attaches to a program that gets signals. The first, a SIGCONT, takes one of its stops away."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from command_line import wait_for
from recorder_rig import compile_c

from tracer.debugger import targets
from tracer.debugger.channel import Channel
from tracer.debugger.patience import PATIENCE_VARIABLE
from tracer.debugger.stops import LostStops
from tracer.errors import DebuggerError
from tracer.system import toolchain


@pytest.fixture
def pid(tmp_path, monkeypatch):
    if not (gdb := shutil.which("gdb")):
        pytest.skip("needs gdb")
    monkeypatch.setattr(toolchain, "require", lambda _: Path(gdb))
    program = compile_c(tmp_path / "program", Path(__file__).with_name("loses_a_stop.c"))
    with subprocess.Popen([program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process.pid
        process.kill()


@pytest.fixture
def attached(pid):
    with contextlib.closing(targets.start_attaching(pid).channel) as channel:
        channel.wait_until_ready()
        yield channel


def test_left_to_itself_gdb_never_finishes_attaching(pid, monkeypatch):
    monkeypatch.setenv(PATIENCE_VARIABLE, "2")
    channel = Channel([f"attach {pid}"])
    with contextlib.closing(channel), pytest.raises(DebuggerError, match="hung"):
        channel.wait_until_ready()


def test_the_stop_is_sent_again_and_the_attach_finishes(attached):
    threads = attached.command("-thread-info").fields["threads"]
    assert [thread["state"] for thread in threads] == ["stopped", "stopped"]


@pytest.mark.parametrize("locking", ["off", "on"], ids=["every thread", "one thread"])
def test_threads_that_gdb_lets_run_get_no_stop(pid, attached, locking):
    attached.console_command(f"set scheduler-locking {locking}")
    attached.command("-exec-continue")
    assert not wait_for(LostStops(pid).resend, seconds=1.5)
    assert attached.poll_stop() is None


def test_a_signal_reaches_the_program_unseen_by_the_debugger(pid, attached):
    attached.command("-exec-continue")
    os.kill(pid, signal.SIGUSR1)
    stop = wait_for(attached.poll_stop)
    assert (stop.fields["reason"], stop.fields["signal-name"]) == ("exited-signalled", "SIGUSR1")


def test_a_signal_waits_until_a_step_is_over(pid, attached):
    os.kill(pid, signal.SIGUSR1)
    attached.command("-exec-step-instruction")
    assert wait_for(attached.poll_stop).fields["reason"] == "end-stepping-range"
    attached.command("-exec-continue")
    assert wait_for(attached.poll_stop).fields["reason"] == "exited-signalled"
