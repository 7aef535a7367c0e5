"""Explaining a capture and keeping it: the evidence is saved first, so a failed analysis loses nothing."""

import itertools
import os
import re
import tempfile
import threading
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path, PurePath

from tracer import __version__
from tracer.capture.options import Capture
from tracer.errors import SessionError
from tracer.report.explain import explain
from tracer.report.finding import Finding
from tracer.session import file
from tracer.session.evidence import Evidence, FirstVerdict

SUFFIX = ".tracer"
_INTERPRETER = re.compile(
    r"python[\d.]*t?|pytest|torchrun|mpirun|mpiexec|srun|uv|env|bash|sh|ipython3?|jupyter.*"
)
_SCRIPTS = (".py", ".sh", ".ipynb")


def name_for(command: Sequence[str]) -> str:
    """The script's name, not the interpreter's."""
    program = PurePath(command[0])
    if _INTERPRETER.fullmatch(program.name):
        program = next((PurePath(word) for word in command[1:] if word.endswith(_SCRIPTS)), program)
    return program.stem if program.suffix in _SCRIPTS else program.name


def for_rank(path: Path, rank: int) -> Path:
    return path.with_name(f"{path.stem}.{os.uname().nodename}.rank{rank}{path.suffix}")


def load_analysis() -> None:
    """Imports what explaining a fault needs, for a caller that would otherwise only wait for cuda-gdb."""
    for module in ("tracer.report.faults", "tracer.report.diagnostic"):
        import_module(module)


class SessionWriter:
    """Saves to `output`; if that is a folder or None, under a name that no file there has yet."""

    def __init__(self, output: Path | None, name: str) -> None:
        self._output = output
        self._name = name
        self.path: Path | None = None
        self.problem: str | None = None
        self._has_own_name = True
        self._lock = threading.Lock()

    def sibling(self) -> "SessionWriter":
        """For another process of the same run: a numbered name beside this one's."""
        if not (named := self._named_file):
            return SessionWriter(self._output, self._name)
        sibling = SessionWriter(named.parent, named.stem)
        sibling._has_own_name = False
        return sibling

    @property
    def _named_file(self) -> Path | None:
        return None if self._output is None or self._output.is_dir() else self._output

    def explain_and_save(self, capture: Capture, progress: Callable[[str], object]) -> Finding:
        self.save(capture.evidence)
        finding = explain(capture.evidence, capture.memory, progress)
        self.save(capture.evidence, finding)
        return finding

    def save(self, evidence: Evidence, finding: Finding | None = None) -> None:
        """A run that ended well is saved only when a file was named for it, or a buffer was watched."""
        is_plain = evidence.outcome in ("no-fault-seen", "interrupted") and not evidence.observed.watches
        if is_plain and not self._named_file:
            return
        if finding and (verdict := finding.verdict):
            evidence.first_verdict = FirstVerdict(
                __version__, verdict.cause, verdict.confidence, verdict.summary
            )
        with self._lock:
            try:
                self._write(evidence, self.path or self._named_file, self._output or Path())
            except SessionError as error:
                self._rescue(evidence, error)

    def _rescue(self, evidence: Evidence, error: SessionError) -> None:
        """A read-only or full working folder must not cost a fault that took hours to come."""
        try:
            self._write(evidence, None, Path(tempfile.gettempdir()))
            self.problem = f"{error.problem}; the session is in {self.path} instead"
        except (SessionError, OSError):
            self.problem = f"{error.problem}; " + (
                f"{self.path} holds less" if self.path else "no session was saved"
            )

    def _write(self, evidence: Evidence, path: Path | None, folder: Path) -> None:
        target = path or self._reserve(folder, evidence.process.rank)
        try:
            file.save(evidence, target)
        except SessionError:
            if path is None:
                target.unlink()
            raise
        self.path = target

    def _reserve(self, folder: Path, rank: int | None) -> Path:
        first = folder / f"{self._name}{SUFFIX}"
        first = first if rank is None else for_rank(first, rank)
        numbered = (first.with_suffix(f".{number}{SUFFIX}") for number in itertools.count(2))
        path = first if self._has_own_name else next(numbered)
        while True:
            try:
                path.touch(0o600, exist_ok=False)
                return path
            except FileExistsError:
                path = next(numbered)
            except OSError as error:
                raise SessionError(f"cannot write {path}: {error.strerror}") from error
