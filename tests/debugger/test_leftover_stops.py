"""What a real gdb leaves in a process when it is killed."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import PATIENCE, wait_for

from tracer.debugger.stops import remove_stop

ECHO = """
import ctypes, signal, sys
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # PR_SET_PTRACER, to any
signal.signal(signal.SIGCONT, lambda *_: print("continued"))
print("ready", flush=True)
print(sys.stdin.read())
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture
def program():
    with subprocess.Popen([sys.executable, "-c", ECHO], **PIPES) as process:
        process.stdout.readline()
        yield process
        process.kill()


@pytest.fixture
def gdb(program):
    if not shutil.which("gdb"):
        pytest.skip("needs gdb")
    command = ["gdb", "-q", "-nx", "--readnever", "-p", str(program.pid), "-ex", "echo attached\\n"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **PIPES) as process:
        assert "attached\n" in process.stdout
        yield process
        process.kill()


def is_stopped(process):
    return "\nState:\tT" in Path(f"/proc/{process.pid}/status").read_text()


def test_a_stop_that_has_taken_effect_is_ended(program, gdb):
    program.send_signal(signal.SIGSTOP)
    gdb.kill()
    assert wait_for(lambda: is_stopped(program))
    remove_stop(program.pid)
    assert program.communicate("went on", PATIENCE)[0].endswith("went on\n")


def test_a_stop_that_is_still_pending_is_taken_back(program, gdb):
    program.send_signal(signal.SIGSTOP)
    remove_stop(program.pid)
    gdb.kill()
    assert program.communicate("went on", PATIENCE)[0].endswith("went on\n")


def test_a_program_with_no_stop_gets_no_signal(program, gdb):
    gdb.kill()
    gdb.wait()
    remove_stop(program.pid)
    assert program.communicate("went on", PATIENCE)[0] == "went on\n"
