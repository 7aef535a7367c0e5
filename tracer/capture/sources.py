"""The user's source files, copied into the session so that it can be explained anywhere."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tracer.session.evidence import Evidence
from tracer.session.places import Frame, is_users

MAX_FILE_BYTES = 1 << 20
_MAX_FILES = 64
_LOCAL_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"\n]+)"', re.M)


def add_sources(evidence: Evidence, folders: Sequence[Path] = ()) -> None:
    """Reads each missing file at its recorded path, and the headers beside it that it includes."""
    _add(evidence, lambda file: [Path(file), *_under(folders, file)])


def supply_sources(evidence: Evidence, folders: Sequence[Path]) -> None:
    """Reads only under `folders`: a session from elsewhere must not choose which files are opened."""
    _add(evidence, lambda file: _under(folders, file))


def _add(evidence: Evidence, candidates: Callable[[str], Iterable[Path]]) -> None:
    frames = [frame for frame in _frames(evidence) if is_users(frame.file)]
    built = {frame.file: frame.module for frame in frames if frame.module}
    pending = list(dict.fromkeys(frame.file for frame in frames if frame.file))
    for file in pending:
        if file in evidence.sources or len(evidence.sources) >= _MAX_FILES:
            continue
        with contextlib.suppress(OSError, ValueError):
            path = next((path for path in candidates(file) if path.is_file()), None)
            if path is None:
                continue
            if path.stat().st_size > MAX_FILE_BYTES:
                evidence.gaps.append(f"{file}: over the limit of {MAX_FILE_BYTES >> 20} MB for a source file")
                continue
            text = evidence.sources[file] = path.read_text(encoding="utf-8-sig", errors="replace")
            folder = os.path.dirname(file)
            pending += [os.path.normpath(os.path.join(folder, name)) for name in _LOCAL_INCLUDE.findall(text)]
            if path == Path(file) and file in built and path.stat().st_mtime > os.stat(built[file]).st_mtime:
                evidence.gaps.append(f"{file}: changed since the program was built, so lines may be off")


def _under(folders: Sequence[Path], file: str) -> Iterator[Path]:
    """The longest tail of the recorded path first, as two folders may hold files of one name."""
    parts = [part for part in Path(file).parts if part not in ("/", "..")]
    for start in range(len(parts)):
        yield from (folder.joinpath(*parts[start:]) for folder in folders)


def _frames(evidence: Evidence) -> Iterator[Frame]:
    for function in evidence.code.functions:
        yield from (frame for chain in function.chains for frame in chain)
    yield from evidence.crash.stack if evidence.crash else ()
    for stack in reversed(evidence.ledger.stacks.values()) if evidence.ledger else ():
        yield from stack
