"""example: tracer attach 4242

Explains a process that was started with CUDA_DEVICE_WAITS_ON_EXCEPTION=1 and is now waiting, saves a
session, and lets the process go. Nothing recorded its calls, so it says less than `tracer run` does.
"""

import argparse
import sys

from tracer.capture.attach import attach
from tracer.cli import outputs
from tracer.investigation.saving import SessionWriter, name_for
from tracer.report.progress import Progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pid", type=int, metavar="PID")
    outputs.add_arguments(parser, saves_session=True)


def execute(arguments: argparse.Namespace) -> int:
    outputs.check(arguments, stdout_is_free=True)
    with Progress(sys.stderr) as progress:
        progress.update("attaching")
        with attach(arguments.pid) as capture:
            writer = SessionWriter(arguments.output, name_for(capture.evidence.process.command))
            finding = writer.explain_and_save(capture, progress.update)
    finding.notes += filter(None, [writer.problem])
    outputs.emit(finding, arguments, sys.stdout, writer.path)
    return 0
