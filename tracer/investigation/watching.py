"""The watched reruns of one investigation: which questions each asks, within a budget."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tracer.capture.running.run import RunEnd
from tracer.report.finding import Finding
from tracer.report.quantities import counted, listed
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory
from tracer.session.observed import Experiment, RerunOutcome
from tracer.session.questions import (
    DoThreadsRace,
    Question,
    WhatInputs,
    WhatVariables,
    WhichOperators,
    WhoFilled,
    WhoWrote,
    WouldItFault,
)
from tracer.system import toolchain

if TYPE_CHECKING:
    from tracer.capture.watching.experiments import ExperimentRerun
    from tracer.capture.watching.operators import OperatorRerun
    from tracer.capture.watching.rerun import Rerun
    from tracer.recorder.plan import Hop

    AnyRerun = Rerun | OperatorRerun | ExperimentRerun

MAX_RERUNS = 6
LOST_FAULT = "the fault did not come back, which is evidence of a race, or of input that differs between runs"
_SECONDS, _TIMES_THE_RUN = 60, 10
_TIMES_THE_RUN_FOR_OPERATORS = 40  # each takes about 0.2 ms in Python, and a small one 0.01 ms alone
# In one rerun. There are few hardware watchpoints, and one value may need them all.
_MOST: dict[type[Question], int] = {WhoWrote: 16, WhatInputs: 4, WhoFilled: 1, WhatVariables: 24}
_PURPOSES: dict[type[Question], str] = {
    WhoWrote: "which call wrote the GPU's bytes",
    WhatInputs: "what that kernel read",
    WhoFilled: "which host line stored them",
    WhatVariables: "the host's variables",
    WhichOperators: "which operators made its tensors",
    DoThreadsRace: "whether racecheck finds the race too",
}
_EXPERIMENTS = {
    "wait": "the missing wait ends the fault",
    "control": "the fault comes back without the wait",
    "serial": "a wait after every call ends the fault",
}


class Watching:
    def __init__(self, kills_on_fault: bool = False) -> None:
        self._kills_on_fault = kills_on_fault
        self.reruns = 0
        self._seconds = 0.0
        self._evidence: Evidence | None = None

    def _turn_to(self, evidence: Evidence) -> None:
        """Questions are about one run's events, so better evidence starts afresh."""
        if evidence is not self._evidence:
            self._evidence, self.memory = evidence, Memory(evidence.memory)
            self._asked: set[Question] = set()
            self._located: dict[WhoFilled, list[Hop]] = {}

    def is_spent(self, evidence: Evidence) -> bool:
        return self.reruns >= MAX_RERUNS or self._seconds > self.seconds_allowed(evidence)

    @staticmethod
    def seconds_allowed(evidence: Evidence, questions: Sequence[Question] = ()) -> float:
        follows_operators = any(isinstance(question, WhichOperators) for question in questions)
        times = _TIMES_THE_RUN_FOR_OPERATORS if follows_operators else _TIMES_THE_RUN
        return _SECONDS + times * (evidence.run_seconds or 0)

    def unanswered(
        self, evidence: Evidence, finding: Finding, requested: Iterable[Question] = ()
    ) -> list[Question]:
        """Those for the next rerun. The host's variables alone are worth only the first."""
        self._turn_to(evidence)
        open_ends = [*requested, *filter(_can_be_asked, finding.questions)] if evidence.ledger else []
        fresh = [
            question for question in open_ends if question not in self._asked or question in self._located
        ]
        # These change what the program does, and so share no rerun.
        if alone := [q for q in fresh if isinstance(q, WhichOperators | WouldItFault | DoThreadsRace)]:
            return [*alone]
        questions = [q for kind, most in _MOST.items() for q in [q for q in fresh if type(q) is kind][:most]]
        is_settled = self._asked or (finding.verdict and finding.verdict.confidence == "confirmed")
        return [] if is_settled and all(isinstance(q, WhatVariables) for q in questions) else questions

    def begin(self, evidence: Evidence, questions: Sequence[Question]) -> "AnyRerun":
        from tracer.capture.watching.experiments import ExperimentRerun
        from tracer.capture.watching.operators import OperatorRerun
        from tracer.capture.watching.rerun import Rerun

        self.reruns += 1
        self._started = time.monotonic()
        self._asked.update(questions)
        if isinstance(questions[0], WhichOperators):
            return OperatorRerun(evidence, questions[0], self._kills_on_fault)
        if isinstance(questions[0], WouldItFault | DoThreadsRace):
            return ExperimentRerun(evidence, questions[0])
        return Rerun(evidence, self.memory, questions, self._located)

    def end(self, rerun: "AnyRerun", end: RunEnd) -> str:
        """What it achieved, for a note."""
        from tracer.capture.watching.experiments import ExperimentRerun

        assert self._evidence
        self._seconds += time.monotonic() - self._started
        outcome: RerunOutcome = "faulted" if end.has_faulted else "clean" if end.status == 0 else "unclear"
        if isinstance(rerun, ExperimentRerun):
            return rerun.conclude(outcome)
        if outcome == "clean" and self._evidence.is_hardware_fault:
            self._evidence.observed.experiments.append(Experiment("watch", None, outcome))
            rerun.problems.append(LOST_FAULT)
        seen = [
            text.format(counted(count, noun))
            for kind, text, noun in (
                (WhoWrote, "the history of {}", "GPU value"),
                (WhatInputs, "the inputs of {}", "launch"),
                (WhoFilled, "the host's store of {}", "value"),
                (WhatVariables, "the host's variables at {}", "call"),
                (WhichOperators, "the history of {}", "tensor"),
            )
            if (count := rerun.answered[kind])
        ]
        results = [f"saw {listed(seen)}"] if seen else ["found the host's buffer"] if self._located else []
        problems = ["it ran out of time"] if end.timed_out else dict.fromkeys(rerun.problems)
        return "; ".join([*(results or ["added nothing"]), *problems])


def _can_be_asked(question: Question) -> bool:
    return not isinstance(question, DoThreadsRace) or toolchain.find("compute-sanitizer") is not None


def purpose_of(questions: Sequence[Question]) -> str:
    if isinstance(questions[0], WouldItFault):
        return f"to see whether {_EXPERIMENTS[questions[0].kind]}"
    return "to see " + listed(list(dict.fromkeys(_PURPOSES[type(question)] for question in questions)))
