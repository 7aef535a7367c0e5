"""Whether a race in the graph is the fault's cause, and what experiments have shown of it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from tracer.diagnosis.anomaly import BAD_READS, Anomaly
from tracer.diagnosis.causes import Cause
from tracer.diagnosis.ranking import Hypothesis, Ranked, line_of
from tracer.diagnosis.scene import Scene
from tracer.graph.model import RaceValues
from tracer.graph.race import Part, Race, StreamRace, ThreadRace
from tracer.graph.stopped import Stopped
from tracer.session.observed import Experiment
from tracer.session.questions import DoThreadsRace, WouldItFault

Standing = Literal[
    "confirmed",  # it faults without the wait and not with it, or racecheck saw the same two lines
    "likely",
    "incidental",  # the bytes seem to have been right in this run
    "refuted",  # the fault stays when everything is serialised
]
_OF_BAD_DATA = (*BAD_READS, "unwritten", "counter", "counter not reset")
# The line where the cure belongs comes first.
_LINES: dict[str, tuple[Part, ...]] = {
    "reuse": ("allocation", "free", "first", "second"),
    "host-threads": ("first", "second", "allocation"),
}
_USUAL_LINES: tuple[Part, ...] = ("idle wait", "host access", "second", "first")


@dataclass(frozen=True)
class JudgedRace:
    race: Race
    values: RaceValues
    standing: Standing
    experiments: tuple[Experiment, ...]  # those that were about it

    @property
    def is_cause(self) -> bool:
        return self.standing in ("confirmed", "likely")

    @property
    def cause(self) -> Cause:
        return "stream-race" if isinstance(self.race, StreamRace) else "thread-race"

    def outcome_of(self, kind: str) -> str | None:
        return next((each.outcome for each in self.experiments if each.kind == kind), None)


def judge_race(scene: Scene, anomalies: Collection[Anomaly]) -> JudgedRace | None:
    """The one that says most."""
    judged = [_judged(scene, anomalies, race, values) for race, values in scene.provenance.races.items()]
    return min(judged, key=lambda each: (not each.is_cause, not each.race.is_certain), default=None)


def ranked_for(race: JudgedRace) -> list[Ranked]:
    """Its own lines alone, as the others made values that would have been right in their turn."""
    parts = _LINES.get(race.race.kind, _USUAL_LINES) if isinstance(race.race, StreamRace) else _USUAL_LINES
    values = (race.values.lines[part] for part in parts if part in race.values.lines)
    lines: dict[object, Hypothesis] = {}
    for value in values:
        if value.place:
            lines.setdefault(line_of(value.place), Hypothesis(value.place, "order", [value]))
    return [Ranked(hypothesis, 1 / len(lines)) for hypothesis in lines.values()]


def next_experiment(stopped: Stopped, judged: JudgedRace) -> WouldItFault | DoThreadsRace | None:
    race, evidence = judged.race, stopped.evidence
    if isinstance(race, ThreadRace):
        is_checkable = race.conflict.space == "shared" and not judged.experiments
        return DoThreadsRace(race.scope.symbol) if is_checkable else None
    # No wait can be put inside a graph, or between two threads' own steps.
    if race.is_in_a_graph or race.kind == "host-threads" or not evidence.is_hardware_fault:
        return None
    following: dict[str | None, Literal["wait", "control", "serial"]] = {None: "wait", "clean": "control"}
    kind = following.get(judged.outcome_of("wait"), "serial")
    return None if judged.outcome_of(kind) else WouldItFault(kind, race.first.call.number)


def _judged(scene: Scene, anomalies: Collection[Anomaly], race: Race, values: RaceValues) -> JudgedRace:
    subject = race.first.call.number if isinstance(race, StreamRace) else race.scope.symbol
    experiments = tuple(
        each for each in scene.stopped.evidence.observed.experiments if each.subject == subject
    )
    outcomes = {each.kind: each.outcome for each in experiments}
    standing: Standing = "likely" if _explains(scene, anomalies, race, values) else "incidental"
    if outcomes.get("wait") == "clean":
        standing = "confirmed" if outcomes.get("control") == "faulted" else "likely"
    elif isinstance(race, StreamRace) and outcomes.get("serial") == "faulted":
        is_of_one_thread = race.first.call.thread == race.second.call.thread
        standing = "refuted" if is_of_one_thread else standing
    elif standing == "likely" and any(_has_hazard(each, values) for each in experiments):
        standing = "confirmed"
    return JudgedRace(race, values, standing, experiments)


def _has_hazard(racecheck: Experiment, values: RaceValues) -> bool:
    sides = [{frame.line for frame in values.lines[part].stack} for part in ("first", "second")]
    return any(
        one in sides[0] and other in sides[1]
        for pair in racecheck.hazards
        for one, other in (pair, pair[::-1])
    )


def _explains(scene: Scene, anomalies: Collection[Anomaly], race: Race, values: RaceValues) -> bool:
    requirement = scene.requirement
    if isinstance(race, StreamRace) and race.kind == "early-free" and values.at is scene.provenance.fault:
        return requirement.need in ("live", "unknown")
    if isinstance(race, StreamRace) and _read_what_was_meant(scene, race, values):
        return False
    trace = scene.stopped.trace
    is_explained = (
        requirement.room is not None and trace is not None and trace.certainty in ("confirmed", "observed")
    )
    return race.is_certain or not is_explained or any(anomaly.kind in _OF_BAD_DATA for anomaly in anomalies)


def _read_what_was_meant(scene: Scene, race: StreamRace, values: RaceValues) -> bool:
    """Whether registers show that the read got the value that the order of the calls meant for it."""
    writing, trace = scene.provenance.writings.get(values.at), scene.stopped.trace
    if (
        writing is None
        or writing.candidate
        or trace is None
        or trace.certainty not in ("confirmed", "observed")
    ):
        return False
    is_proven = writing.kind == "memset" or (writing.store is not None and writing.store.stored is not None)
    is_raced_here = writing.address == race.address and values.at.certainty in ("confirmed", "observed")
    meant = {"early-read": race.first.event, "two-writers": race.second.event, "early-write": writing.event}
    return is_proven and is_raced_here and race.kind in meant and writing.event is meant[race.kind]
