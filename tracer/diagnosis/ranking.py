"""The one ranking. Each line, on each of its sides, is a hypothesis that scores by named features."""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from tracer.diagnosis.sides import Side
from tracer.graph.model import Value
from tracer.session.places import Place


@dataclass(eq=False)
class Hypothesis:
    """That this line is wrong, in what it gives to this side."""

    place: Place
    side: Side
    values: list[Value] = field(default_factory=list)  # those on the line, the most telling first
    features: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Ranked:
    best: Hypothesis  # of the line's
    share: float  # of the weight of all lines


@cache
def fitted_weights() -> dict[str, float]:
    """Written by tests/bench/fit_weights.py."""
    return dict(json.loads((files(__package__) / "weights.json").read_bytes()))


def line_of(place: Place) -> Hashable:
    return (place.file, place.line) if place.line else place


def rank(hypotheses: Iterable[Hypothesis], weights: Mapping[str, float]) -> list[Ranked]:
    """One entry for each line, the likeliest first."""
    scores = {
        h: sum(weights.get(name, 0) * amount for name, amount in h.features.items()) for h in hypotheses
    }
    top = max(scores.values(), default=0)
    odds = {hypothesis: math.exp(score - top) for hypothesis, score in scores.items()}
    lines: dict[Hashable, list[Hypothesis]] = defaultdict(list)
    for hypothesis in sorted(odds, key=lambda hypothesis: -odds[hypothesis]):
        lines[line_of(hypothesis.place)].append(hypothesis)
    total = sum(odds.values())
    ranked = (
        Ranked(line[0], sum(odds[hypothesis] for hypothesis in line) / total) for line in lines.values()
    )
    return sorted(ranked, key=lambda entry: -entry.share)
