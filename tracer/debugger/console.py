"""Handing cuda-gdb's console to the user's terminal."""

import contextlib
import fcntl
import os
import select
import shlex
import sys
import termios
import tty
from collections.abc import Sequence

from tracer.debugger.channel import Channel
from tracer.system.resources import bundled

_INPUT, _OUTPUT = 0, 2


def hand_over(channel: Channel, ask: Sequence[str]) -> None:
    """Returns when cuda-gdb has ended. `ask` is the command line that answers tracer's own commands."""
    helper = channel.folder / "ask"
    helper.write_bytes(
        os.fsencode(f'#!/bin/sh\ncd {shlex.quote(os.getcwd())}\nexec {shlex.join(ask)} "$@"\n')
    )
    helper.chmod(0o700)
    (channel.folder / "commands.gdb").symlink_to(bundled("gdbscripts/commands.gdb"))
    for command in ("source commands.gdb", "set auto-solib-add on"):
        channel.console_command(command)
    channel.poll_stop()
    sys.stderr.flush()
    settings = termios.tcgetattr(_INPUT)
    try:
        tty.setraw(_INPUT, termios.TCSANOW)
        os.write(channel.console, b"frame\n")
        os.write(_OUTPUT, b"(cuda-gdb) ")
        _relay(channel)
    finally:
        termios.tcsetattr(_INPUT, termios.TCSADRAIN, settings)


def _relay(channel: Channel) -> None:
    size = b""
    with contextlib.suppress(OSError):  # the console reads as EIO once cuda-gdb has gone
        while True:
            if size != (size := fcntl.ioctl(_INPUT, termios.TIOCGWINSZ, bytes(8))):
                fcntl.ioctl(channel.console, termios.TIOCSWINSZ, size)
            for ready in select.select([_INPUT, *channel.descriptors()], [], [], 0.5)[0]:
                data = os.read(ready, 1 << 16)
                if not data:
                    return
                # MI mirrors the console's events; they are read only so that cuda-gdb never blocks on them.
                if ready in (_INPUT, channel.console):
                    os.write(channel.console if ready == _INPUT else _OUTPUT, data)
