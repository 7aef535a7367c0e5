"""Many findings at once: which faults are the same, and which came first."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracer.report.finding import Finding, Verdict
from tracer.report.wording import kind_of_fault, stopping_place
from tracer.session.evidence import Outcome, Process
from tracer.session.places import Place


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
