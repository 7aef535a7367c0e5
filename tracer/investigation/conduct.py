"""One run, and the further passes that the user agrees to. The best finding is the one reported."""

import os
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tracer.capture.options import Capture, RunOptions
from tracer.capture.running.run import RunEnd, run
from tracer.errors import UsageError
from tracer.investigation.examination import Audience, Examination
from tracer.investigation.passes import (
    VICTIM_PASS,
    Pass,
    next_pass,
    shortfall,
    standing,
    victim_pass,
    watched_pass,
)
from tracer.investigation.saving import SessionWriter, name_for
from tracer.investigation.victims import is_the_same, lacked_bounds, victim_of
from tracer.investigation.watching import LOST_FAULT, Watching
from tracer.report.explain import explain
from tracer.report.finding import Finding
from tracer.report.wording import gists_of_runs
from tracer.session.evidence import Evidence
from tracer.session.questions import Question, WhichOperators

_BEST = "gave this report"
_POISONED = "; it poisoned fresh GPU memory, which can change its results"
_BEYOND_EVERY_PASS = ("races", "faults that depend on timing or on other input")


@dataclass(frozen=True)
class Conclusion:
    evidence: Evidence | None
    session: Path | None
    left_work: bool  # tracer was asked to end, and some analysis is still running


class Investigation:
    """`wants_prompt`: a report that only watched reruns would add to is made while its process is stopped."""

    def __init__(
        self,
        first: RunOptions,
        output: Path | None,
        audience: Audience,
        *,
        thorough: bool,
        wants_prompt: bool = False,
    ) -> None:
        self._first, self._thorough, self._audience = first, thorough, audience
        self._wants_prompt = wants_prompt
        self._writer = SessionWriter(output, name_for(first.command))
        self._best: tuple[Evidence, Finding] | None = None
        self._made: dict[str, str] = {}
        self._faults: list[Examination] = []  # of the first pass that had any
        self._further: Pass | None = None
        self._watching = Watching(first.kill_on_fault)
        self._may_watch = first.watch is not None  # one yes serves for all the watched reruns
        self._requested: Sequence[Question] = ()
        self._refusal: UsageError | None = None
        self._is_reported = False
        self._input_position = os.lseek(0, 0, os.SEEK_CUR) if _stdin_is_file() else None

    def conduct(self) -> Conclusion:
        lead, end = self._make(None)
        while self._best and (further := self._further) and not end.was_interrupted:
            if not self._is_allowed(further) and not (
                self._best[1].verdict and self._audience.agrees(further)
            ):
                break
            self._audience.announce(further)
            if further.questions:
                end = self._watch(further)
            else:
                lead, end = self._make(further)
        if self._refusal:
            raise self._refusal
        was_cut_short = lead.finding is None and lead.writer is not None
        evidence = self._best[0] if self._best and not was_cut_short else lead.evidence
        return Conclusion(evidence, self._writer.path, end.left_work)

    def _is_allowed(self, further: Pass) -> bool:
        return self._thorough or (self._may_watch and bool(further.questions))

    def _choose(self, evidence: Evidence, best: Finding) -> Pass | None:
        """First the fault itself. Then its writers, which say whose overrun could matter; then the rest."""
        is_watch_only = self._first.watch is not None
        count, questions = self._watching.reruns, self._watching.unanswered(evidence, best, self._requested)
        # With no stopped GPU, following the operators tells which failed, and sooner than the sanitizer does.
        seeks_operator = not evidence.stop and any(isinstance(each, WhichOperators) for each in questions)
        further = None if is_watch_only else next_pass(self._first, evidence, best, set(self._made))
        if further and not seeks_operator:
            return further
        watched = watched_pass(self._first, evidence, questions, count) if questions else None
        if watched and self._watching.is_spent(evidence):
            self._note("budget", f"the watched reruns reached their budget, with no time {watched.purpose}")
            watched = None
        elif watched and not (watched.is_worth_offering or self._is_allowed(watched)):
            watched = None
        may_guard = not is_watch_only and VICTIM_PASS not in self._made and (count or not watched)
        return (victim_pass(self._first, evidence, best) if may_guard else None) or watched

    def _watch(self, this: Pass) -> RunEnd:
        assert self._best
        evidence, earlier = self._best
        self._may_watch, self._further, self._is_reported = True, None, False
        rerun = self._watching.begin(evidence, this.questions)
        end = self._run(replace(this.options, watcher=rerun), _no_examiner, is_again=True)
        if not end.was_interrupted:
            result = self._watching.end(rerun, end)
            if rerun.answered or rerun.problems:
                self._best = evidence, explain(evidence, self._watching.memory, self._audience.progress)
                self._audience.progress("")
            self._note(this.name, f"a further run ({this.name}) {result}")
            self._further = self._choose(*self._best)
        for fault in self._faults:
            fault.finding = self._best[1] if fault.finding is earlier else fault.finding
        if not (self._further and self._is_allowed(self._further)):
            self._report(None)
            self._audience.conclude(self._best[1], self._faults, end)
        return end

    def _run(self, options: RunOptions, new_examiner: Callable[[], Examination], *, is_again: bool) -> RunEnd:
        with open(os.devnull) as nothing:
            stdin = self._input_again(nothing.fileno()) if is_again else options.stdin
            return run(replace(options, stdin=stdin), new_examiner)

    def _note(self, name: str, text: str) -> None:
        assert self._best
        evidence, best = self._best
        self._made[name] = text
        best.notes = [note for note in best.notes if note not in evidence.passes] + [*self._made.values()]
        evidence.passes = [*self._made.values()]
        best.gists |= gists_of_runs(evidence.passes)
        self._writer.save(evidence, best)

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

        end = self._run(this.options if this else self._first, new_examination, is_again=this is not None)
        if saves:
            self._faults = [each for each in examinations if each.finding and each.finding.verdict]
        self._conclude(examinations[0], end)
        return examinations[0], end

    def _take_lead(self, lead: Examination, capture: Capture, this: Pass | None) -> None:
        assert lead.finding
        is_first, result = self._best is None, self._weigh(capture, lead.finding, this)
        assert self._best
        evidence, best = self._best
        if this:
            if evidence is capture.evidence:
                self._made = {
                    name: note.replace(_BEST, "found the fault") for name, note in self._made.items()
                }
            ledger = capture.evidence.ledger
            caveat = _POISONED if ledger and ledger.poison is not None else ""
            if this.name == "sanitizer" and result == "saw no fault" and best.outcome == "no-fault-seen":
                best.unchecked = _BEYOND_EVERY_PASS
            self._note(this.name, f"a further run ({this.name}) {result}{caveat}")
        if capture.evidence.outcome != "interrupted":
            self._find_requested(evidence)
            self._further = self._choose(evidence, best)
        further, live = self._further, capture if evidence is capture.evidence else None
        only_adds = further and (further.questions or further.name == VICTIM_PASS)
        if not (further and self._is_allowed(further)) or (self._wants_prompt and only_adds and live):
            self._report(live)
        elif lead.finding.verdict and is_first:
            self._audience.postpone(lead.finding)

    def _weigh(self, capture: Capture, finding: Finding, this: Pass | None) -> str:
        """Makes the finding the best if it is, and says what came of its pass."""
        earlier, evidence = self._best, capture.evidence
        if earlier and this and this.name == VICTIM_PASS and finding.verdict:
            evidence.observed.victim = victim_of(earlier, (evidence, finding))
            if evidence.observed.victim:
                self._best = evidence, explain(evidence, capture.memory)
                return _BEST
            if is_the_same(earlier[1], finding) and lacked_bounds(earlier[1]):
                self._best = evidence, finding
                return _BEST
            if is_the_same(earlier[1], finding):
                return "met the same fault first"
            at = f", at {finding.fault.place}" if finding.fault and finding.fault.line else ""
            return f"met another fault first, which was not seen to feed this one: {finding.headline}{at}"
        if earlier is None or standing(finding) > standing(earlier[1]):
            self._best = evidence, finding
            return _BEST
        if finding.verdict:
            return "added nothing"
        is_lost = earlier[0].is_hardware_fault and earlier[0].has_own_memory  # and so needed no check to show
        return shortfall(earlier[0], evidence) or (
            f"saw no fault; {LOST_FAULT}" if is_lost else "saw no fault"
        )

    def _find_requested(self, evidence: Evidence) -> None:
        if self._first.watch and evidence.used_gpu:
            from tracer.capture.watching.buffers import requested_watches

            try:
                self._requested = requested_watches(self._first.watch, evidence)
            except UsageError as refusal:  # the run's own report comes first
                self._refusal = refusal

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


def _no_examiner() -> Examination:
    raise AssertionError("a watched rerun examines no fault")


def _stdin_is_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(0).st_mode)
    except OSError:
        return False
