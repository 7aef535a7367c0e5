"""Lines of styled text with hanging indents. Text from a program is never read as markup."""

import contextlib
import io
import os
from collections.abc import Mapping
from typing import TextIO

from rich.console import Console
from rich.text import Text
from rich.theme import Theme

from tracer.report.wording import pieces, source_lines, visible
from tracer.session.places import Place

# Only the terminal's own palette, which its user has made readable on their background.
_ROLES = Theme(
    {
        "error": "bold red",
        "warning": "bold yellow",
        "good": "bold green",
        "heading": "bold",
        "advice": "bold cyan",
        "name": "cyan",
        "gutter": "bold blue",
        "aside": "dim",
        "observed": "green",
        "confirmed": "green",
        "inferred": "yellow",
        "likely": "yellow",
        "unknown": "magenta",
    }
)
_LOG_WIDTH = 120  # columns are laid out for this in a log, where nothing is wrapped
USUAL_WIDTH = 100
_ASCII = str.maketrans("┌├└│─┴┘…←→", ",|`|-+'~<>")  # one cell each, as lines are laid out first
_NARROWEST = 20
_LONGEST_SOURCE_LINE = 240


def plain(text: str, role: str = "") -> Text:
    return Text.assemble((visible(text), role))


def prose(text: str, role: str = "") -> Text:
    """A sentence whose `names` stand out. The backticks stay, for a reader with no colour."""
    line = Text.assemble(*((f"`{run}`", "name") if named else run for run, named in pieces(visible(text))))
    line.stylize_before(role)
    return line


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.wraps = stream.isatty()
        # FORCE_COLOR is meant for a CI's log, not for the text that goes into a page or into Markdown.
        is_text = isinstance(stream, io.StringIO) and not self.wraps
        self._console = Console(
            file=stream,
            theme=_ROLES,
            soft_wrap=True,
            highlight=False,
            force_terminal=False if is_text else None,
        )
        self.width = self._console.width if self.wraps else _LOG_WIDTH
        if self.wraps and "COLUMNS" not in os.environ:
            # rich measures standard input first, which need not be this terminal.
            with contextlib.suppress(OSError):
                self.width = os.get_terminal_size(stream.fileno()).columns or self.width

    def blank(self) -> None:
        self._stream.write("\n")

    def whole(self, *parts: Text | str) -> None:
        """A line that is never broken, so that a path or a command can be copied."""
        line = Text.assemble(*parts)
        line.rstrip()
        with self._console.capture() as captured:
            self._console.print(line)
        encoding = self._console.encoding
        text = captured.get().translate(_ASCII) if self._console.options.ascii_only else captured.get()
        self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))

    def wrapped(self, lead: Text | str, body: Text, hang: Text | str | None = None) -> None:
        """`lead` goes before the first line, and `hang`, or as many spaces, before the others."""
        room = max(_NARROWEST, self.width - len(lead))
        lines = body.wrap(self._console, room, overflow="fold") if self.wraps else [body]
        for index, line in enumerate(lines):
            self.whole(lead if index == 0 else hang or " " * len(lead), line)

    def cut(self, line: Text) -> None:
        """One line, cut short where it would not fit."""
        line = line.copy()
        line.truncate(self.width if self.wraps else _LONGEST_SOURCE_LINE, overflow="ellipsis")
        self.whole(line)

    def height(self, lead: str, body: Text) -> int:
        """The lines that `wrapped` takes on a terminal of the usual width, whatever this one's is."""
        return len(body.wrap(self._console, USUAL_WIDTH - len(lead), overflow="fold"))

    def labelled(self, label: str, body: Text, role: str = "heading") -> None:
        self.wrapped(plain(f"{label}: ", role), body)

    def code(self, lead: Text, text: str, role: str = "") -> None:
        """One line of source or of SASS, cut short where it would not fit."""
        line = plain(text, role)
        room = max(_NARROWEST, self.width - len(lead)) if self.wraps else _LONGEST_SOURCE_LINE
        line.truncate(room, overflow="ellipsis")
        self.whole(lead, line)

    def excerpt(self, sources: Mapping[str, str], place: Place, around: int = 0, indent: int = 2) -> None:
        lines = source_lines(sources, place, around)
        margin = min((len(text) - len(text.lstrip(" ")) for text in lines.values() if text), default=0)
        digits = len(str(max(lines, default=0)))
        for number, text in lines.items():
            chosen = number == place.line
            mark = ">" if chosen and around else ""
            gutter = plain(f"{mark:<{indent}}{number:>{max(3, digits)}} | ", "gutter")
            self.code(gutter, text[margin:], "" if chosen else "aside")
