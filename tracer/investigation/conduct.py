"""One run, and the further passes that the user agrees to. The best finding is the one reported."""

import os
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from tracer.capture.options import Capture, RunOptions
from tracer.capture.run import RunEnd, run
from tracer.investigation.passes import Pass, next_pass, shortfall, standing
from tracer.report.explain import explain
from tracer.report.finding import Finding
from tracer.saving import SessionWriter, load_analysis, name_for
from tracer.session.evidence import Evidence

_BEST = "gave this report"
_POISONED = "; it poisoned fresh GPU memory, which can change its results"
_BEYOND_EVERY_PASS = ("races", "faults that depend on timing or on other input")


@dataclass
class Examination:
    """One process of one pass. With no `writer`, a better session has been saved already."""

    writer: SessionWriter | None
    progress: Callable[[str], object]
    on_finding: Callable[["Examination", Capture], object]
    evidence: Evidence | None = None
    finding: Finding | None = None

    @property
    def session(self) -> Path | None:
        return self.writer.path if self.writer else None

    def prepare(self) -> None:
        self.progress("collecting evidence")
        load_analysis()

    def keep(self, evidence: Evidence) -> None:
        self.evidence = evidence
        if self.writer:
            self.writer.save(evidence)

    def examine(self, capture: Capture) -> None:
        self.evidence = capture.evidence
        if self.writer:
            self.finding = self.writer.explain_and_save(capture, self.progress)
        else:
            self.finding = explain(capture.evidence, capture.memory, self.progress)
        self.progress("")
        self.on_finding(self, capture)


class Audience(Protocol):
    def progress(self, text: str) -> None: ...

    def report(
        self, finding: Finding, session: Path | None, further: Pass | None, live: Capture | None
    ) -> None:
        """The best finding so far. `live` is given while its process is still stopped."""

    def postpone(self, finding: Finding) -> None:
        """A fault whose report waits for the program to end, and for a further pass."""

    def report_another(self, finding: Finding, session: Path | None) -> None:
        """A fault in a further process of the same run."""

    def conclude(self, finding: Finding, faults: Sequence[Examination], end: RunEnd) -> None:
        """The run that was reported has ended."""

    def agrees(self, further: Pass) -> bool: ...

    def announce(self, further: Pass) -> None: ...


@dataclass(frozen=True)
class Conclusion:
    evidence: Evidence | None
    session: Path | None
    left_work: bool  # tracer was asked to end, and some analysis is still running


class Investigation:
    def __init__(self, first: RunOptions, output: Path | None, thorough: bool, audience: Audience) -> None:
        self._first, self._thorough, self._audience = first, thorough, audience
        self._writer = SessionWriter(output, name_for(first.command))
        self._best: tuple[Evidence, Finding] | None = None
        self._made: dict[str, str] = {}
        self._faults: list[Examination] = []  # of the first pass that had any
        self._further: Pass | None = None
        self._is_reported = False
        self._input_position = os.lseek(0, 0, os.SEEK_CUR) if _stdin_is_file() else None

    def conduct(self) -> Conclusion:
        lead, end = self._make(None)
        while self._best and (further := self._further) and not end.was_interrupted:
            if not self._thorough and not (self._best[1].verdict and self._audience.agrees(further)):
                break
            self._audience.announce(further)
            lead, end = self._make(further)
        was_cut_short = lead.finding is None and lead.writer is not None
        evidence = self._best[0] if self._best and not was_cut_short else lead.evidence
        return Conclusion(evidence, self._writer.path, end.left_work)

    def _make(self, this: Pass | None) -> tuple[Examination, RunEnd]:
        examinations: list[Examination] = []
        saves = not (self._best and self._best[1].verdict)
        self._further, self._is_reported = None, False

        def on_finding(examination: Examination, capture: Capture) -> None:
            if examination is examinations[0]:
                self._take_lead(examination, capture, this)
                return
            examination.evidence = None  # it is saved, and a job may have a thousand faults
            if saves and examination.finding and not self._thorough:
                self._audience.report_another(examination.finding, examination.session)

        def new_examination() -> Examination:
            writer = self._writer.sibling() if examinations else self._writer
            examinations.append(Examination(writer if saves else None, self._audience.progress, on_finding))
            return examinations[-1]

        with open(os.devnull) as nothing:
            again = this and replace(this.options, stdin=self._input_again(nothing.fileno()))
            end = run(again or self._first, new_examination)
        if saves:
            self._faults = [each for each in examinations if each.finding and each.finding.verdict]
        self._conclude(examinations[0], end)
        return examinations[0], end

    def _take_lead(self, lead: Examination, capture: Capture, this: Pass | None) -> None:
        assert lead.finding
        earlier = self._best
        if earlier is None or standing(lead.finding) > standing(earlier[1]):
            self._best, result = (capture.evidence, lead.finding), _BEST
        elif lead.finding.verdict:
            result = "added nothing"
        else:
            result = shortfall(earlier[0], capture.evidence) or "saw no fault"
        assert self._best
        evidence, best = self._best
        if this:
            if evidence is capture.evidence:
                self._made = {
                    name: note.replace(_BEST, "found the fault") for name, note in self._made.items()
                }
            ledger = capture.evidence.ledger
            caveat = _POISONED if ledger and ledger.poison is not None else ""
            self._made[this.name] = f"a further run ({this.name}) {result}{caveat}"
            best.notes = [note for note in best.notes if note not in evidence.passes] + [*self._made.values()]
            evidence.passes = [*self._made.values()]
            if this.name == "sanitizer" and result == "saw no fault" and best.outcome == "no-fault-seen":
                best.unchecked = _BEYOND_EVERY_PASS
            self._writer.save(evidence, best)
        if capture.evidence.outcome != "interrupted":
            self._further = next_pass(self._first, evidence, best, set(self._made))
        if not (self._further and self._thorough):
            self._report(capture if evidence is capture.evidence else None)
        elif lead.finding.verdict and earlier is None:
            self._audience.postpone(lead.finding)

    def _report(self, live: Capture | None) -> None:
        if self._best and not self._is_reported:
            self._is_reported = True
            self._best[1].notes += filter(None, [self._writer.problem])
            self._audience.report(self._best[1], self._writer.path, self._further, live)

    def _conclude(self, lead: Examination, end: RunEnd) -> None:
        if self._best is None:
            return
        evidence, best = self._best
        if evidence is lead.evidence and evidence.process.status is None and end.status is not None:
            evidence.process.status = end.status
            self._writer.save(evidence, best)
        if end.was_interrupted:
            self._report(None)
        if self._is_reported:
            self._audience.conclude(best, self._faults, end)

    def _input_again(self, nothing: int) -> int | None:
        """A file is rewound and a terminal can be typed at again; what a pipe gave is gone."""
        if self._input_position is not None:
            os.lseek(0, self._input_position, os.SEEK_SET)
        return None if self._input_position is not None or os.isatty(0) else nothing


def _stdin_is_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(0).st_mode)
    except OSError:
        return False
