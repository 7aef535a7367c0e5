"""example: tracer replay app.tracer --step

Explains a saved session again. It needs no GPU, debugger, program or sources.
"""

import argparse
import sys
from pathlib import Path

from tracer.cli import outputs
from tracer.errors import UsageError
from tracer.investigation.replaying import replay
from tracer.report.progress import Progress


def configure(parser: argparse.ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("--step", action="store_true", help="walk from the fault back to its origins")
    outputs.add_arguments(parser, saves_session=False)


def add_session(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", type=Path, metavar="SESSION", help="a .tracer file")
    parser.add_argument(
        "--source",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="look here for sources that were missing at capture; may be repeated",
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.step and arguments.json == outputs.STDOUT:
        raise UsageError("--step and --json - both need standard output", "give --json a file")
    outputs.check_spares(arguments.session, arguments.json, arguments.html)
    outputs.check(arguments, stdout_is_free=True)
    with Progress(sys.stderr) as progress:
        progress.update("tracing back")
        finding = replay(arguments.session, arguments.source, progress.update)
    if arguments.step and finding.graph:
        from tracer.report.stepping import step_through

        outputs.write_files(finding, arguments)
        step_through(finding, sys.stdin, sys.stdout)
        return 0
    if arguments.step:
        finding.notes.append("this session has no trace-back to step through")
    outputs.emit(finding, arguments, sys.stdout, arguments.session)
    return 0
