"""The diagnosis of one fault."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import get_args

import networkx as nx

from tracer.diagnosis import (
    arithmetic,
    checks,
    contrast,
    host_values,
    lifetimes,
    reads,
    sizes,
    tensor_maps,
    tensor_values,
)
from tracer.diagnosis.anomaly import BAD_READS, Anomaly, AnomalyKind
from tracer.diagnosis.causes import Cause, Confidence
from tracer.diagnosis.contrast import Line
from tracer.diagnosis.hypotheses import Signs, hypotheses
from tracer.diagnosis.marks import marks_of
from tracer.diagnosis.mismatches import Mismatch, explained_by, mismatch_of
from tracer.diagnosis.operator_hypotheses import PREFIX, operator_hypotheses
from tracer.diagnosis.python_data import PythonData
from tracer.diagnosis.races import JudgedRace, judge_race, ranked_for
from tracer.diagnosis.ranking import Hypothesis, Ranked, fitted_weights, rank
from tracer.diagnosis.requirements import Need, Requirement, broken_requirement
from tracer.diagnosis.scene import Scene
from tracer.diagnosis.sides import Bearing, Side, bearings
from tracer.diagnosis.slips import Slip, SlipKind, Slips
from tracer.graph.model import Provenance, Value
from tracer.graph.stopped import Stopped
from tracer.source import Step

UNRIVALLED = 0.95
"""The share of all weight that a line must have for the verdict to be confirmed."""

_TESTS = (
    arithmetic.wraps,
    host_values.narrowings,
    arithmetic.negative_remainders,
    arithmetic.misalignments,
    arithmetic.offsets,
    reads.reads,
    checks.inclusive_checks,
    checks.unchecked_indices,
    checks.unmasked_ranges,
    checks.swapped_bounds,
    sizes.sizes_at_odds,
    lifetimes.lifetimes,
    tensor_maps.unsound_maps,
)
# The other slips are of address arithmetic, which the user of an operator does not write.
_OF_ANY_INDEX: tuple[SlipKind, ...] = (
    "crossed names",
    "plus one",
    "clamp to the length",
    "half a clamp",
    "inclusive test",
)
_CAUSES: dict[Need, Cause] = {
    "shared bounds": "shared-out-of-range",
    "local bounds": "local-out-of-range",
    "aligned": "misaligned-cast",
    "live": "use-after-free",
    "not null": "null-pointer",
    "allocated": "failed-allocation",
    "heap": "device-heap-exhausted",
    "on the device": "host-pointer",
    "stack": "stack-overflow",
    "assertion": "device-assert",
    "unknown": "unknown",
}


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    requirement: Requirement
    anomalies: list[Anomaly]
    mismatch: Mismatch | None
    slips: dict[Line, list[Slip]]
    bearings: dict[tuple[Value, Side], Bearing]
    hypotheses: list[Hypothesis]
    ranked: list[Ranked]
    cause: Cause
    confidence: Confidence
    effect: Cause  # what the access did, which is the cause unless a race is
    race: JudgedRace | None

    def path_from(self, hypothesis: Hypothesis) -> list[Value]:
        """The shortest way from a line to the fault, on its side."""
        states = [(hypothesis.values[0], hypothesis.side)]
        while use := self.bearings[states[-1]].use:
            states.append(use)
        path: list[Value] = []
        for value, _ in states:  # it may pass a value twice, on two sides
            path = path[: path.index(value) + 1] if value in path else [*path, value]
        return path

    def behind_bad_reads(self) -> set[Value]:
        """Every loaded value is in doubt where no room can judge it, as in an assertion."""
        return {
            value
            for (value, side), bearing in self.bearings.items()
            if side == "data"
            and (self.requirement.room is None or not bearing.anomalies.isdisjoint(BAD_READS))
        }

    def bears_on(self, anomaly: Anomaly, hypothesis: Hypothesis) -> bool:
        """Whether the line is at the anomaly, or feeds it."""
        return anomaly.at in hypothesis.values or f"behind {anomaly.kind}" in _traits(hypothesis)


def diagnose(stopped: Stopped, provenance: Provenance) -> Diagnosis:
    stopped.records.progress("ranking the lines")
    scene = Scene(stopped, provenance, broken_requirement(stopped))
    anomalies = [anomaly for test in _TESTS for anomaly in test(scene)]
    if mismatch := mismatch_of(scene, anomalies):
        anomalies = explained_by(scene, mismatch, anomalies)
    anomalies += list(tensor_values.tensor_values(scene, anomalies))
    operators = stopped.evidence.operators
    is_bad = operators is not None and tensor_values.has_a_bad_element(operators, anomalies)
    python_data = PythonData(scene, operators) if operators and is_bad else None
    anomalies += python_data.anomalies() if python_data else ()
    found = bearings(provenance, anomalies)
    marks, slips = marks_of(scene, anomalies, found, python_data), _slips(scene)
    stray = next((anomaly for anomaly in anomalies if anomaly.kind == "stray read"), None)
    signs = Signs(
        need=scene.requirement.need,
        marks=marks,
        slips=slips,
        circumstances=list(contrast.circumstances(scene, stray)),
        passing=contrast.passing_lines(stopped),
        wrappers=contrast.wrapper_lines(stopped) | contrast.helper_lines(scene),
    )
    gather = operator_hypotheses if operators and operators.is_explained else hypotheses
    candidates = gather(_bearing_on_the_need(scene, found), signs)
    ranked = rank(candidates, fitted_weights())
    kinds = {anomaly.kind for anomaly in anomalies}
    cause = cause_of(signs.need, ranked[0].best if ranked else None, kinds)
    if mismatch and signs.need == "bounds":
        cause = "bad-index-data" if mismatch.is_index else "index-out-of-range"
    if scene.requirement.descriptor and scene.requirement.descriptor.overlong_axis:
        cause = "index-out-of-range"
    effect, confidence = cause, _confidence(stopped, provenance, cause, candidates)
    race = judge_race(scene, anomalies)
    if race and race.is_cause:
        cause, ranked = race.cause, ranked_for(race)
        confidence = "confirmed" if race.standing == "confirmed" else "likely"
    return Diagnosis(
        requirement=scene.requirement,
        anomalies=anomalies,
        mismatch=mismatch,
        slips=slips,
        bearings=found,
        hypotheses=candidates,
        ranked=ranked,
        cause=cause,
        confidence=confidence,
        effect=effect,
        race=race,
    )


def _bearing_on_the_need(
    scene: Scene, found: dict[tuple[Value, Side], Bearing]
) -> dict[tuple[Value, Side], Bearing]:
    """No index cures a pointer that is null, freed or the host's: only what made the pointer can."""
    base = scene.requirement.base and scene.value_of(scene.requirement.base)
    if base is None or scene.requirement.need not in ("not null", "on the device", "live", "allocated"):
        return found
    behind = nx.ancestors(scene.provenance.graph, base) | {base}
    return {
        (value, side): bearing
        for (value, side), bearing in found.items()
        if value in behind or side in ("pointer", "lifetime") or (side == "index" and value.is_on_device)
    }


def _slips(scene: Scene) -> dict[Line, list[Slip]]:
    graph, room, operators = scene.provenance.graph, scene.requirement.room, scene.stopped.evidence.operators
    values: dict[Line, list[Value]] = defaultdict(list)
    for value in graph:
        for place in filter(None, (value.place, *value.other_lines)):
            values[place.file, place.line].append(value)
    reader = Slips(scene.stopped.records.sources, room.element if room else 0)
    scaled = [value for value, step in scene.all(Step) if step.mentions_sizeof]
    in_bytes = set(scaled)
    for value in scaled:  # whatever is computed from a sizeof is in bytes
        onward = [use for use in graph.succ[value] if isinstance(use.subject, Step) and use not in in_bytes]
        in_bytes.update(onward)
        scaled += onward
    return {
        (file, line): [
            slip
            for slip in reader.at(file, line)
            if slip.kind != "bytes without sizeof" or in_bytes.isdisjoint(on_it)
            if slip.kind in _OF_ANY_INDEX or not (operators and operators.is_explained)
        ]
        for (file, line), on_it in values.items()
        if file and line
    }


def cause_of(need: Need, winner: Hypothesis | None, anomalies: Collection[str]) -> Cause:
    if need in _CAUSES:
        return _CAUSES[need]
    side = winner.side if winner else "index"
    if need == "bounds" and side == "size":
        return "allocation-too-small"
    if "unwritten" in anomalies:
        return "uninitialized-data"
    if need == "mapped":
        return "bad-index-data" if side in ("data", "fill", "lookup") else "unknown"
    if "wrap" in anomalies or "possible wrap" in anomalies:
        return "index-overflow"
    is_loaded = any(kind in anomalies for kind in BAD_READS)
    is_blamed = side in ("data", "fill") or ("wild index" in anomalies and side != "pointer")
    if is_loaded and is_blamed:
        return "bad-index-data"
    return "index-out-of-range" if need == "bounds" else "unknown"


def _traits(hypothesis: Hypothesis) -> set[str]:
    return {name.removeprefix(PREFIX) for name in hypothesis.features}


def rests_on_the_run(hypothesis: Hypothesis) -> bool:
    """How a line is written can make it the likeliest, but only an anomaly can confirm it."""
    kinds = (name.partition(" ")[2] for name in _traits(hypothesis) if name.startswith(("at ", "behind ")))
    return bool(hypothesis.place.line) and any(kind in get_args(AnomalyKind) for kind in kinds)


def is_unrivalled(candidates: list[Hypothesis], weights: Mapping[str, float]) -> bool:
    """The lead must hold without the slips too, since correct code has them as well."""
    first = next(iter(rank(candidates, weights)), None)
    if first is None or first.share < UNRIVALLED or not rests_on_the_run(first.best):
        return False
    of_the_run = {
        name: weight
        for name, weight in weights.items()
        if name.removeprefix(PREFIX) not in get_args(SlipKind)
    }
    return rank(candidates, of_the_run)[0].best.place == first.best.place


def is_seen_whole(stopped: Stopped, provenance: Provenance) -> bool:
    """Whether registers bear the address out, and no rival can lie where the walk did not go."""
    is_seen = stopped.trace is not None and stopped.trace.certainty in ("confirmed", "observed")
    is_parent_inferred = stopped.scope is not None and stopped.scope.parent is not None
    # An operator's index may as well be right, and its table too short.
    if stopped.evidence.operators and stopped.evidence.operators.need == "index":
        return False
    has_open_end = any(writing.candidate for writing in provenance.writings.values())
    may_race = provenance.races or any(
        each.outcome == "clean" for each in stopped.evidence.observed.experiments
    )
    return is_seen and not (is_parent_inferred or has_open_end or provenance.stopped_at or may_race)


def _confidence(
    stopped: Stopped, provenance: Provenance, cause: Cause, candidates: list[Hypothesis]
) -> Confidence:
    if cause == "unknown":
        return "unknown"
    is_sure = is_seen_whole(stopped, provenance) and is_unrivalled(candidates, fitted_weights())
    return "confirmed" if is_sure else "likely"
