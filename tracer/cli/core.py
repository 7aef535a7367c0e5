"""example: tracer core core_1718_node7_4242.nvcudmp --source src/

Explains a GPU core dump, plain or packed with gzip or xz, and saves a session. It needs cuda-gdb and
no GPU. A core has no record of allocations or launches, so it says less than `tracer run` does.
"""

import argparse
import sys
from pathlib import Path

from tracer.capture.gpu.core import open_core
from tracer.cli import outputs
from tracer.investigation.saving import SessionWriter
from tracer.report.progress import Progress

_SUFFIXES = (".gz", ".xz", ".nvcudmp")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument(
        "--source", type=Path, action="append", default=[], metavar="DIR", help="look for sources here too"
    )
    outputs.add_arguments(parser, saves_session=True)


def execute(arguments: argparse.Namespace) -> int:
    outputs.check_spares(arguments.file, arguments.output, arguments.json, arguments.html)
    outputs.check(arguments, stdout_is_free=True)
    name = arguments.file.name
    for suffix in _SUFFIXES:
        name = name.removesuffix(suffix)
    writer = SessionWriter(arguments.output, name)
    with Progress(sys.stderr) as progress:
        progress.update("opening the core")
        with open_core(arguments.file, arguments.source) as capture:
            finding = writer.explain_and_save(capture, progress.update)
    finding.notes += filter(None, [writer.problem])
    outputs.emit(finding, arguments, sys.stdout, writer.path)
    return 0
