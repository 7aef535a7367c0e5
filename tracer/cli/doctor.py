"""example: tracer doctor ./app

Checks the driver, the GPUs, NVIDIA's tools and the permission to attach, and names a remedy for each
problem. Given a program or a library, it also checks its line information and architectures, without
running it.
"""

import argparse
import os
import sys
from collections import Counter
from pathlib import Path

from tracer.capture.doctor import examine
from tracer.capture.running.program import locate
from tracer.report.screen import Screen, plain, prose
from tracer.report.wording import counted

_ROLES = {"ok": "good", "warning": "warning", "problem": "error"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", nargs="?", metavar="PROGRAM", help="a program or a library to check too")


def execute(arguments: argparse.Namespace) -> int:
    name = arguments.program
    # A library need not be executable, which `locate` demands.
    program = name and (Path(name) if os.path.isfile(name) else locate(name))
    screen = Screen(sys.stdout)
    states: Counter[str] = Counter()
    for check in examine(program):
        states[check.state] += 1
        lead = plain(f"{check.state:<8}", _ROLES[check.state]) + plain(f"{check.subject:<19}", "heading")
        screen.wrapped(lead, prose(check.text))
        if check.remedy:
            screen.wrapped(plain("help: ".rjust(len(lead)), "advice"), prose(check.remedy))
    screen.blank()
    screen.whole(f"{counted(states['problem'], 'problem')}, {counted(states['warning'], 'warning')}")
    return 0
