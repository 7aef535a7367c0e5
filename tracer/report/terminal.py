"""The report on a terminal or in a log. A clean run ends here, so this module imports little."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

from tracer.report.finding import Branch, Finding
from tracer.report.wording import visible


def print_report(
    finding: Finding, stream: TextIO, *, verbose: bool = False, session: Path | None = None
) -> None:
    if finding.watches:
        from tracer.report.watch_list import print_watches

        print_watches(finding, stream, verbose=verbose)
    if finding.fault or finding.frames or finding.story:
        from tracer.report.diagnostic import print_diagnostic

        print_diagnostic(finding, stream, verbose=verbose, session=session)
    else:
        lines = [finding.headline, *(finding.checks if verbose else ())]
        if finding.unchecked:
            lines.append("not checked: " + "; ".join(finding.unchecked))
        stream.writelines(f"tracer: {visible(line)}\n" for line in [*lines, *finding.notes])
    stream.flush()


def print_reminder(finding: Finding, stream: TextIO) -> None:
    """The gist again, as a traceback or a test run's summary may have pushed the report off the screen."""
    from tracer.report.brief import print_gist
    from tracer.report.screen import Screen

    if finding.verdict:
        print_gist(Screen(stream), finding, finding.verdict)
    stream.flush()


def print_branches(branches: Sequence[Branch], sources: Mapping[str, str], stream: TextIO) -> None:
    """The answer to a question at the prompt, drawn like the report's own tree."""
    from tracer.report.diagnostic import print_story
    from tracer.report.screen import Screen

    print_story(Screen(stream), branches, sources, verbose=False)
    stream.flush()
