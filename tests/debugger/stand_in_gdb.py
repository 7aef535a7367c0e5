"""A cuda-gdb that fails on cue: stand_in_gdb.py FAILURE AT MARKER [CUDA_GDB CORE] -- ARGUMENTS...

It fails at "start", or at the first MI command that holds the text AT, and writes its process id to
MARKER as it does. Until then it relays to a real cuda-gdb, which opens CORE whatever it was to attach to.
To "stumble" is to log an error in place of each stop at a signal, as autostep does when it loses a warp.
To "pause" is to wait for SIGUSR1, and to "miss" is to abort as at a latched fault.
To "stop" is to send the program a SIGSTOP that nobody takes back, and to go on.
The debugger that reads the host's frames is a real one: CUDA_GDB, or else gdb.
"""

import ctypes
import os
import re
import resource
import select
import signal
import subprocess
import sys
import tty
from pathlib import Path

PR_SET_PDEATHSIG = 1
STUMBLE = rb'&"Error: read_warp_state(0, 128, 21): failed to read warp state\n"'


def fail(failure, marker):
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    Path(marker).write_text(str(os.getpid()))
    if failure == "exit":
        sys.exit(1)
    if failure == "crash":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)
    if failure == "hang":
        signal.pause()
    if failure == "pause":
        signal.sigwait({signal.SIGUSR1})
    if failure == "miss":
        sys.exit("what():  bitset::test: __position (which is 4294967294) >= this->size() (which is 64)")
    if failure == "stop":
        os.kill(target_pid(), signal.SIGSTOP)
    if failure == "litter":
        litter(target_pid())
        sys.exit(1)


def target_pid():
    return int(next(word for word in sys.argv if word.startswith("attach ")).split()[1])


def litter(pid):
    """A breakpoint where the loader tells debuggers of a new library, and an agent that never ends."""
    base, _, loader = re.search(
        r"^(\w+)-(.*?) (/\S*ld-linux\S*)", Path(f"/proc/{pid}/maps").read_text(), re.M
    ).groups()
    symbols = subprocess.check_output(["nm", "-D", loader], text=True)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(base, 16) + int(re.search(r"(\w+) T _dl_debug_state", symbols)[1], 16))
        memory.write(b"\xcc")
    Path("NvDebugAgent").symlink_to("/bin/sleep")
    subprocess.Popen(["./NvDebugAgent", "1000"], start_new_session=True)


def relay(failure, at, marker, cuda_gdb, core, arguments):
    theirs = os.open(arguments[-1].split()[-1], os.O_RDWR)
    ours, real_end = os.openpty()
    tty.setraw(real_end)
    words = [f"target cudacore {core}" if word.startswith("attach ") else word for word in arguments[:-1]]
    subprocess.Popen(
        [cuda_gdb, *words, f"new-ui mi {os.ttyname(real_end)}"],
        close_fds=False,
        env={**os.environ, "TMPDIR": os.getcwd()},  # tracer knows the stand-in's process id, and not this one
        preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
    )
    unread = b""
    while True:
        for ready in select.select([theirs, ours], [], [])[0]:
            data = os.read(ready, 1 << 16)
            if ready == ours and failure == "stumble":
                data, end, unread = (unread + data).rpartition(b"\n")
                data = re.sub(rb'\*stopped,reason="signal-received".*', lambda _: STUMBLE, data + end)
            if ready == theirs and at.encode() in data:
                fail(failure, marker)
                if failure == "babble":
                    os.write(theirs, data.partition(b"-")[0] + b'^done,table={body=[{cut="short"\n')
                    continue
            os.write(ours if ready == theirs else theirs, data)


def main():
    split = sys.argv.index("--")
    failure, at, marker, *target = sys.argv[1:split]
    if "set may-call-functions off" in sys.argv:
        os.execvp(target[0] if target else "gdb", ["gdb", *sys.argv[split + 1 :]])
    if at == "start" and failure != "none":
        fail(failure, marker)
    relay(failure, at, marker, *target, sys.argv[split + 1 :])


main()
