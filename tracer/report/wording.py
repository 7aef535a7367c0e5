"""The words and source lines that every format shares."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from tracer.report.finding import Finding
from tracer.session.places import Dim3, Frame, Place, is_users

# Control characters, the marks that reorder text, and what UTF-8 or XML cannot hold.
_AS_PLANNED = re.compile(
    r"a further run \(.*?\) (saw|gave|found|added|met the same) [^;]*(; it poisoned .*)?"
)
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_QUOTED = re.compile(r"`([^`]+)`")
_COMMENT = re.compile(r"(?<=[;{}]) +//[^\"]*$|  +# [^\"']*$")
_ONE_LINE_FUNCTION = re.compile(r"(?!(?:if|else|for|while|switch)\b)[^=(){};]+\([^{};]*\)[ a-z]*\{ (.+;) \}")
_STATUS_CHECK = re.compile(r"\w+\((cu\w+\([^;]*\))\);")


def visible(text: str) -> str:
    """One line that is safe to show: whatever would steer a terminal appears as its escape."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def pieces(text: str) -> list[tuple[str, bool]]:
    """The runs of a sentence, each with whether it stood in backticks."""
    return [(piece, index % 2 == 1) for index, piece in enumerate(_QUOTED.split(text)) if piece]


def source_lines(sources: Mapping[str, str], place: Place, around: int = 0) -> dict[int, str]:
    """The line of `place` and its neighbours, by number; empty when the session lacks it."""
    # Compilers count only newlines, where str.splitlines also breaks at a form feed.
    text = sources.get(place.file or "")
    lines = text.removesuffix("\n").split("\n") if text else []
    if not place.line or not 0 < place.line <= len(lines):
        return {}
    numbers = range(max(1, place.line - around), min(len(lines), place.line + around) + 1)
    return {number: visible(lines[number - 1].rstrip().expandtabs(4)) for number in numbers}


def source_line(sources: Mapping[str, str], place: Place) -> str:
    return source_lines(sources, place).get(place.line or 0, "").strip()


def statement(sources: Mapping[str, str], place: Place) -> str:
    """What a line does, without its comment, a status check around it, or the head of its function."""
    text = " ".join(_COMMENT.sub("", source_line(sources, place)).split())
    for wrapping in (_ONE_LINE_FUNCTION, _STATUS_CHECK):
        text = found[1] if (found := wrapping.fullmatch(text)) else text
    return text


def stopping_place(finding: Finding) -> Place:
    """Where the GPU faulted, or else the innermost frame of the user's own."""
    if finding.fault:
        return finding.fault.place
    frame = next((frame for frame in finding.frames if is_users(frame.file)), None)
    frame = frame or next(iter(finding.frames), None)
    return Place(frame.file, frame.line, frame.function or frame.module, frame.offset) if frame else Place()


def full_place(place: Place) -> str:
    return f"{place.file}:{place.line}" if place.file and place.line else str(place)


def frame_place(frame: Frame) -> str:
    if frame.file and frame.line:
        return f"{frame.file}:{frame.line}"
    offset = "" if frame.offset is None else f"+{frame.offset:#x}"
    return (frame.module or "").rpartition("/")[2] + offset


def triple(dimensions: Dim3) -> str:
    return "({},{},{})".format(*dimensions)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def gists_of_runs(passes: Sequence[str]) -> dict[str, str]:
    """For `Finding.gists`: the short report only counts the further runs that went as planned."""
    plain = [note for note in passes if _AS_PLANNED.fullmatch(note)]
    return dict.fromkeys(plain, counted(len(plain), "further run"))


def shell_word(path: Path) -> str:
    """`path` as it can be pasted into a command."""
    word = f"./{path}" if str(path).startswith("-") else str(path)
    if not _INVISIBLE.search(word):
        return shlex.quote(word)
    plain = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in os.fsencode(word))
    return f"$'{''.join(plain)}'"


def kind_of_fault(finding: Finding) -> tuple[object, ...]:
    """Equal for repeats. One line compiles to many instructions, and ranks need not fault at the same one."""
    place = stopping_place(finding)
    cause = finding.verdict.cause if finding.verdict else finding.outcome
    return cause, finding.fault and finding.fault.kernel, (place.file, place.line) if place.line else place
