"""Reruns that test a race: with waits added, or under racecheck."""

from collections import Counter
from pathlib import Path

from tracer.capture.gpu import sanitizer
from tracer.recorder import plan
from tracer.session.evidence import Evidence
from tracer.session.ledger import Ledger
from tracer.session.observed import Experiment, RerunOutcome
from tracer.session.questions import DoThreadsRace, Question, WouldItFault
from tracer.session.sites import Sites

_SEEN = {"faulted": "saw the fault again", "clean": "saw no fault", "unclear": "failed in another way"}
_CHANGES = {
    "wait": "with the wait added",
    "control": "with nothing changed",
    "serial": "with a wait after every call",
}


class ExperimentRerun:
    follows_host_bytes = follows_operators = False

    def __init__(self, evidence: Evidence, question: WouldItFault | DoThreadsRace) -> None:
        self._evidence, self._question = evidence, question
        self._waits = 0
        self._hazards: tuple[tuple[int, int], ...] | None = None
        self.answered: Counter[type[Question]] = Counter([type(question)])
        self.problems: list[str] = []

    def prepare(self, folder: Path) -> None:
        question, orders = self._question, []
        if isinstance(question, WouldItFault) and question.kind != "control":
            site, _ = Sites(self._evidence.ledger or Ledger()).names[question.event]
            orders.append(
                plan.Order(plan.Kind.WAIT_AFTER, at=plan.Mark(site if question.kind == "wait" else 0))
            )
        plan.write_plan(folder, orders)

    def collect(self, folder: Path) -> None:
        self._waits = sum(order.count for orders in plan.read_answers(folder).values() for order in orders)
        self._hazards = sanitizer.hazards(folder)

    def conclude(self, outcome: RerunOutcome) -> str:
        """Adds the result to the evidence, and words it."""
        question, experiments = self._question, self._evidence.observed.experiments
        if isinstance(question, DoThreadsRace):
            experiments.append(Experiment("racecheck", question.kernel, outcome, self._hazards or ()))
            if self._hazards is None:
                return "did not finish, and so shows nothing"
            return "saw hazards" if self._hazards else "saw no hazard"
        has_waited = self._waits or question.kind == "control"
        experiments.append(Experiment(question.kind, question.event, outcome if has_waited else "unclear"))
        if not has_waited:
            return "never made the call to wait for, and so shows nothing"
        return f"{_SEEN[outcome]} {_CHANGES[question.kind]}"
