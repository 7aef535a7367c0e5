"""Many sessions at once: which faults are the same, and which came first."""

import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tracer.errors import TracerError
from tracer.investigation.replaying import replay
from tracer.report.finding import Finding, Verdict
from tracer.report.wording import kind_of_fault, stopping_place
from tracer.session.evidence import Outcome, Process
from tracer.session.places import Place
from tracer.system.processes import die_with_parent

_MOST_WORKERS = 8


@dataclass(frozen=True)
class Case:
    """What triage keeps of one session."""

    path: Path
    outcome: Outcome
    headline: str
    process: Process
    time: float | None
    kernel: str | None
    place: Place
    verdict: Verdict | None
    kind: tuple[object, ...]

    @property
    def cause(self) -> str:
        return self.verdict.cause if self.verdict else self.outcome


@dataclass(frozen=True)
class Skipped:
    path: Path
    problem: str


@dataclass(frozen=True)
class Triage:
    groups: list[list[Case]]  # the earliest group first, and the earliest case first in each
    skipped: list[Skipped]

    @property
    def failures(self) -> list[Case]:
        """Earliest first; those with no time come last."""
        cases = (case for group in self.groups for case in group)
        return sorted((case for case in cases if case.outcome != "no-fault-seen"), key=_when)

    @property
    def first(self) -> Case | None:
        return next((case for case in self.failures if case.time is not None), None)


def triage(folder: Path, progress: Callable[[str], None]) -> Triage:
    if not os.path.isdir(folder):
        raise TracerError(f"{folder} is not a folder", "give the folder that holds the .tracer files")
    paths = sorted(path for path in folder.rglob("*.tracer") if os.path.isfile(path))
    if not paths:
        raise TracerError(f"there is no .tracer file under {folder}", "give the folder that the job ran in")
    results = []
    workers = min(len(paths), len(os.sched_getaffinity(0)), _MOST_WORKERS)
    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    try:
        for result in pool.map(_read, paths):
            results.append(result)
            progress(f"explained {len(results)} of {len(paths)} sessions")
    finally:
        pool.shutdown(cancel_futures=True)
    cases = [result for result in results if isinstance(result, Case)]
    return Triage(grouped(cases), [result for result in results if isinstance(result, Skipped)])


def grouped(cases: Sequence[Case]) -> list[list[Case]]:
    groups: dict[object, list[Case]] = {}
    for case in sorted(cases, key=_when):
        groups.setdefault(case.kind, []).append(case)
    return list(groups.values())


def case_of(path: Path, finding: Finding) -> Case:
    kernel = finding.fault.kernel if finding.fault else None
    facts = (finding.outcome, finding.headline, finding.process, finding.time)
    return Case(path, *facts, kernel, stopping_place(finding), finding.verdict, kind_of_fault(finding))


def _when(case: Case) -> tuple[bool, bool, float]:
    return case.outcome == "no-fault-seen", case.time is None, case.time or 0.0


def _start_worker() -> None:
    """Ctrl-C is the parent's to report."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()


def _read(path: Path) -> Case | Skipped:
    try:
        return case_of(path, replay(path))
    except TracerError as error:
        return Skipped(path, error.problem)
