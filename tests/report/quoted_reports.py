"""The reports that the docs quote. Run this file to write them anew from the recorded sessions."""

import io
import os
import re
import sys
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "tests"))

import recorded  # noqa: E402

from tracer.report.screen import USUAL_WIDTH  # noqa: E402
from tracer.report.terminal import print_report  # noqa: E402

PAGES = [
    ROOT / "README.md",
    *(ROOT / f"docs/{name}.md" for name in ("causes", "reports", "pytorch", "races")),
]
EXAMPLE = re.compile(
    r"(```\n\$ tracer (?:run \./|replay samples/sessions/)([\w/]+(?:\.thorough|\.bounds)?)(?:\.tracer)?\n)"
    r".*?(?=```)",
    re.S,
)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_a_terminal(finding, **options):
    """As a terminal of the usual width shows it, without colour."""
    with mock.patch.dict(os.environ, COLUMNS=str(USUAL_WIDTH), TERM="xterm"):
        print_report(finding, stream := Terminal(), **options)
    return re.sub(r"\x1b\[[0-9;]*m", "", stream.getvalue())


def rewritten(page):
    """An example leaves out the notes, and in the list of causes also the lines before the cause."""

    def example(found):
        text = on_a_terminal(recorded.finding(found[2])).partition("\nnote: ")[0].rstrip() + "\n"
        return found[1] + (text[text.index("cause: ") :] if page.name == "causes.md" else text)

    return EXAMPLE.sub(example, page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rewritten(page))
