"""example: tracer export app.tracer -o fault.html

Writes a session in the format that the extension names:

  .html     one page that opens offline, with the provenance graph
  .md       for an issue tracker
  .json     everything, for scripts
  .sarif    for annotations in CI
  .dot      the graph, for Graphviz
  .graphml  the graph, for yEd or Gephi
  .tracer   another session, with --redact or --source
"""

import argparse
import sys
from pathlib import Path

from tracer.capture.host.sources import supply_sources
from tracer.cli import outputs
from tracer.cli.replay import add_session
from tracer.errors import UsageError
from tracer.investigation.replaying import replay
from tracer.report import formats, redaction
from tracer.report.finding import Finding
from tracer.report.progress import Progress
from tracer.report.wording import visible
from tracer.session import file

_SESSION = ".tracer"


def configure(parser: argparse.ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument(
        "--redact", action="store_true", help="leave out source text, raw memory and the program's arguments"
    )
    outputs.add_with_arguments(parser)
    outputs.add_force(parser)


def execute(arguments: argparse.Namespace) -> int:
    output: Path = arguments.output
    extension = output.suffix.lower()
    if extension not in (*formats.MODULES, _SESSION):
        raise UsageError(
            f"cannot tell a format from the name {output}",
            f"end it in {', '.join(formats.MODULES)} or {_SESSION}",
        )
    outputs.check_spares(arguments.session, output)
    outputs.check_target(output, force=arguments.force)
    with Progress(sys.stderr) as progress:
        progress.update("tracing back")
        finding = replay(arguments.session, arguments.source)
        if extension == _SESSION:
            _write_session(arguments, finding)
        else:
            if arguments.redact:
                finding = redaction.redacted_finding(file.load(arguments.session), finding)
            outputs.write(output, formats.render(finding, extension, with_arguments=arguments.with_arguments))
    print(visible(f"tracer: wrote {output}"), file=sys.stderr)
    if arguments.redact:
        remains = redaction.SESSION_KEEPS if extension == _SESSION else redaction.REPORT_KEEPS
        print(f"tracer: it still holds {remains}", file=sys.stderr)
    return 0


def _write_session(arguments: argparse.Namespace, finding: Finding) -> None:
    outputs.check_session_target(arguments.output, force=arguments.force)
    evidence = file.load(arguments.session)
    supply_sources(evidence, arguments.source)
    file.save(
        redaction.redacted_session(evidence, finding) if arguments.redact else evidence, arguments.output
    )
