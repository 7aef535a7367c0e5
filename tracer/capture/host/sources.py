"""The user's source files, copied into the session so that it can be explained anywhere."""

import codecs
import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tracer.binaries.built_from import built_from
from tracer.errors import TracerError
from tracer.session.evidence import Evidence
from tracer.session.places import Frame, is_users

MAX_FILE_BYTES = 1 << 20
_MAX_FILES = 64
_LOCAL_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"\n]+)"', re.M)
_IMPORT = re.compile(r"^[ \t]*(?:from +(\.*)([\w.]*) +import +\(?\s*|import +)([\w., ]+)", re.M)
_SPELLED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


def add_sources(evidence: Evidence, folders: Sequence[Path] = ()) -> None:
    """Reads each missing file at its recorded path, and the rest of the program that it belongs to."""

    def candidates(path: Path) -> list[Path]:
        return [path, *_under(folders, path)]

    _add(evidence, candidates)
    # A size or an index is often computed in a file that calls no CUDA function, and so is in no stack.
    modules = dict.fromkeys(f.module for f in _frames(evidence) if f.module and is_users(f.file))
    others = {file: module for module in modules for file in built_from(_on_disk(module))}
    held = {Path(file).stem for file in evidence.sources}
    _add(evidence, candidates, dict(sorted(others.items(), key=lambda item: Path(item[0]).stem not in held)))


def add_imported(evidence: Evidence, texts: Iterable[str], folder: str) -> None:
    """The user's modules that Python code with no file of its own imports from `folder`."""
    files = (file for text in texts for file in _imported(folder, text, [folder]))
    _add(evidence, lambda path: [path], dict.fromkeys(map(os.path.normpath, files), ""))


def supply_sources(evidence: Evidence, folders: Sequence[Path]) -> None:
    """Reads only under `folders`: a session from elsewhere must not choose which files are opened."""
    check_folders(folders)
    _add(evidence, lambda path: _under(folders, path))


def check_folders(folders: Sequence[Path]) -> None:
    for folder in folders:
        if not os.path.isdir(folder):
            raise TracerError(f"{folder} is not a folder", "give --source the folder that holds the sources")


def _add(
    evidence: Evidence, candidates: Callable[[Path], Iterable[Path]], modules: dict[str, str] | None = None
) -> None:
    """`modules` has the binary of each file that is wanted in place of those that frames name."""
    frames = [frame for frame in _frames(evidence) if is_users(frame.file)]
    built = modules or {frame.file: frame.module for frame in frames if frame.file and frame.module}
    named = [frame.file for frame in frames if frame.file] if modules is None else modules
    pending = list(dict.fromkeys(named))
    roots = list(dict.fromkeys(os.path.dirname(file) for file in pending if file.endswith(".py")))
    unchecked = []
    for file in pending:
        if file in evidence.sources or len(evidence.sources) - len(evidence.cells) >= _MAX_FILES:
            continue
        with contextlib.suppress(OSError, ValueError):
            recorded = _on_disk(file)
            # Unlike Path.is_file, this passes over a path that lies in another user's folder.
            path = next(filter(os.path.isfile, candidates(recorded)), None)
            if path is None:
                continue
            if path.stat().st_size > MAX_FILE_BYTES:
                evidence.gaps.append(f"{file}: over the limit of {MAX_FILE_BYTES >> 20} MB for a source file")
                continue
            text = evidence.sources[file] = source_text(path)
            pending += map(os.path.normpath, _referred_to(file, text, roots))
            if path != recorded:
                unchecked.append(os.path.basename(file))
            elif event := _edited_since(path, built.get(file), evidence):
                evidence.gaps.append(f"{file}: changed since the program {event}, so lines may be off")
    if unchecked:
        evidence.gaps.append(
            f"{', '.join(unchecked)}: read from --source, so lines are off if edited since the build"
        )


def _referred_to(file: str, text: str, roots: Sequence[str]) -> Iterator[str]:
    """Where its headers or imports may lie. Absolute imports are sought beside the scripts that ran."""
    folder = os.path.dirname(file)
    if file.endswith(".py"):
        return _imported(folder, text, roots)
    return (os.path.join(folder, name) for name in _LOCAL_INCLUDE.findall(text))


def _imported(folder: str, text: str, roots: Sequence[str]) -> Iterator[str]:
    for dots, package, names in _IMPORT.findall(text):
        modules = [package, *(f"{package}.{name.split()[0]}" for name in names.split(",") if name.strip())]
        for root in [os.path.join(folder, *[".."] * (len(dots) - 1))] if dots else roots:
            for module in filter(None, modules):
                stem = os.path.join(root, *module.split("."))
                yield from (f"{stem}.py", f"{stem}/__init__.py")


def _edited_since(path: Path, module: str | None, evidence: Evidence) -> str | None:
    """Python, and code that is compiled during the run, has no module whose age could be compared."""
    modified = path.stat().st_mtime
    if module:
        return "was built" if modified > os.stat(module).st_mtime else None
    if evidence.time and evidence.run_seconds:
        return "started" if modified > evidence.time - evidence.run_seconds else None
    return None


def _on_disk(file: str) -> Path:
    """A session spells out the bytes of a path that are not UTF-8."""
    return Path(_SPELLED_BYTE.sub(lambda found: os.fsdecode(bytes.fromhex(found[1])), file))


def source_text(path: Path) -> str:
    with path.open("rb") as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.read_text(encoding="utf-16" if is_wide else "utf-8-sig", errors="replace")


def _under(folders: Sequence[Path], file: Path) -> Iterator[Path]:
    """The longest tail of the recorded path first, as two folders may hold files of one name."""
    parts = [part for part in file.parts if part not in (file.anchor, "..")]
    for start in range(len(parts)):
        yield from (folder.joinpath(*parts[start:]) for folder in folders)


def _frames(evidence: Evidence) -> Iterator[Frame]:
    for function in evidence.code.functions:
        yield from (frame for chain in function.chains for frame in chain)
    yield from evidence.crash.stack if evidence.crash else ()
    yield from (f for watch in evidence.observed.host_watches for store in watch.stores for f in store.stack)
    yield from (
        (f for step in evidence.operators.steps() for f in step.call.stack) if evidence.operators else ()
    )
    for call in evidence.compiled.values():
        yield from (frame for stack in call.stacks for frame in stack)
    for stack in reversed(evidence.ledger.stacks.values()) if evidence.ledger else ():
        yield from stack
