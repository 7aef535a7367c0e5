"""The options that say where a report goes, and the writing of it."""

import argparse
import os
import sys
from pathlib import Path
from typing import TextIO

from tracer.errors import TracerError, UsageError
from tracer.report import formats
from tracer.report.finding import Finding
from tracer.report.terminal import print_report
from tracer.system import whole_files

STDOUT = Path("-")
_ELSEWHERE = "choose another place"


def add_arguments(parser: argparse.ArgumentParser, *, saves_session: bool) -> None:
    """Gives `output` (None unless -o was given), `json`, `html`, `verbose`, `with_arguments` and `force`."""
    parser.set_defaults(output=None)
    group = parser.add_argument_group("output")
    if saves_session:
        group.add_argument(
            "-o",
            "--output",
            type=_session_target,
            metavar="SESSION",
            help="save the session as this file, or in this folder; one that ends in / is made",
        )
    group.add_argument("--json", type=Path, metavar="FILE", help="write the report as JSON too")
    group.add_argument("--html", type=Path, metavar="FILE", help="write the report as a page too")
    group.add_argument(
        "-v", "--verbose", action="store_true", help="add registers, lanes, SASS and whole stacks"
    )
    add_with_arguments(group)
    add_force(group)


def _session_target(text: str) -> Path:
    """A Path forgets the final slash that says a folder is meant, so the folder is made here."""
    if text.endswith("/"):
        try:
            os.makedirs(text, exist_ok=True)
        except OSError as error:
            raise TracerError(f"cannot make the folder {text}: {error.strerror}", _ELSEWHERE) from error
    return Path(text)


def add_with_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--with-arguments",
        action="store_true",
        help="show the program's arguments, which may hold secrets, in what is shared",
    )


def add_force(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--force", action="store_true", help="replace files that exist")


def check(arguments: argparse.Namespace, *, stdout_is_free: bool) -> None:
    """Refuses now what could not be written later, when the fault may have taken hours to come."""
    if STDOUT in (arguments.output, arguments.html):
        raise UsageError("only --json can go to standard output", "give -o and --html the name of a file")
    if arguments.json == STDOUT and not stdout_is_free:
        raise UsageError("--json - is refused, as standard output is the program's", "give --json a file")
    paths = [path for path in (arguments.output, arguments.json, arguments.html) if path]
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise UsageError("two outputs name the same file", "give each its own")
    if arguments.output:
        check_session_target(arguments.output, force=arguments.force)
    for path in filter(None, (arguments.json, arguments.html)):
        check_target(path, force=arguments.force)


def check_session_target(path: Path, *, force: bool) -> None:
    if os.path.isdir(path):
        _check_folder(path, path)
    elif _is_stream(path):
        raise TracerError(f"cannot save a session to {path}: it is not a regular file", _ELSEWHERE)
    else:
        check_target(path, force=force)


def check_target(path: Path, *, force: bool) -> None:
    if path == STDOUT or _is_stream(path):
        return
    if os.path.isdir(path):
        raise TracerError(f"cannot write {path}: it is a folder", "give the name of a file")
    if os.path.lexists(path) and not force:
        raise TracerError(f"{path} exists already", "choose another name, or replace it with --force")
    _check_folder(path, Path(os.path.realpath(path)).parent)


def check_spares(source: Path, *targets: Path | None) -> None:
    """Not even --force lets an output replace the evidence that it is made from."""
    if any(target and os.path.realpath(target) == os.path.realpath(source) for target in targets):
        raise UsageError(f"{source} is both the input and an output", "choose another name for the output")


def emit(finding: Finding, arguments: argparse.Namespace, stream: TextIO, session: Path | None) -> None:
    try:
        readers = sys.stderr if arguments.json == STDOUT else stream
        print_report(finding, readers, verbose=arguments.verbose, session=session)
    finally:
        write_files(finding, arguments)


def write_files(finding: Finding, arguments: argparse.Namespace, *, is_final: bool = True) -> None:
    """A pipe cannot be written again, so it gets only the final report."""
    for path, extension in ((arguments.json, ".json"), (arguments.html, ".html")):
        if path and (is_final or not _is_stream(path)):
            write(path, formats.render(finding, extension, with_arguments=arguments.with_arguments))


def write(path: Path, text: str) -> None:
    """A file appears whole or not at all."""
    data = text.encode(errors="backslashreplace")
    if path == STDOUT:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        if _is_stream(path):
            path.write_bytes(data)
        else:
            whole_files.replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise TracerError(f"cannot write {path}: {error.strerror}", _ELSEWHERE) from error


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null: it is written to, and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _check_folder(path: Path, folder: Path) -> None:
    if not os.path.isdir(folder):
        raise TracerError(f"cannot write {path}: there is no folder {folder}", "create it, or " + _ELSEWHERE)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise TracerError(f"cannot write {path}: the folder {folder} is read-only", _ELSEWHERE)
