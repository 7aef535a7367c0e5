"""example: tracer triage sessions/

Explains every .tracer file under a folder, groups them by cause and place, and says which rank failed
first. A file that cannot be read is reported and skipped.
"""

import argparse
import sys
from pathlib import Path

from tracer.cli import outputs
from tracer.errors import TracerError
from tracer.investigation.triage import triage
from tracer.report import groups
from tracer.report.progress import Progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="searched with its subfolders")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write JSON too; - is standard output")
    outputs.add_force(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.json:
        outputs.check_target(arguments.json, force=arguments.force)
    with Progress(sys.stderr) as progress:
        result = triage(arguments.folder, progress.update)
    groups.print_triage(result, sys.stderr if arguments.json == outputs.STDOUT else sys.stdout)
    if arguments.json:
        outputs.write(arguments.json, groups.render(result))
    if not result.groups:
        raise TracerError(
            f"no session under {arguments.folder} could be read", "copy them again from where they were saved"
        )
    return 0
