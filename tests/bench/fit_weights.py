"""Fits the ranking's weights to the samples, and to the mutants of the programs that are not set aside.

    python tests/bench/fit_weights.py [MUTANTS]

It also prints what to expect of a new program: each program's figures under weights fitted without it.
"""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from answers import CPU_SESSIONS, SESSIONS, all_samples
from mutation.archives import recorded_mutants
from mutation.scoring import is_changed_line
from on_cpu import guilty_lines

from tracer.diagnosis import ranking
from tracer.diagnosis.anomaly import BAD_READS, AnomalyKind
from tracer.diagnosis.operator_hypotheses import PREFIX
from tracer.diagnosis.slips import SlipKind
from tracer.diagnosis.verdict import cause_of, diagnose, is_seen_whole, is_unrivalled
from tracer.graph.build import build
from tracer.graph.records import Records
from tracer.graph.stopped import Stopped
from tracer.session import file
from tracer.session.memory import Memory
from tracer.session.places import is_users

# Before any data, an anomaly or a slip speaks against its line. The fit is pulled towards this.
PRIOR = {
    **{f"at {kind}": 2.0 for kind in get_args(AnomalyKind)},
    **{f"behind {kind}": 1.0 for kind in get_args(AnomalyKind)},
    **dict.fromkeys([*get_args(SlipKind), "has a narrow type"], 3.5),
    # These show that a value is wrong, and not just odd.
    **{
        f"at {kind}": 4.0
        for kind in ("wrap", "negative remainder", "wrapped size", "freed", "failed", "recursion")
    },
    **dict.fromkeys(["mixed order", "plus one", "unused input"], 1.5),
    # A load only carries its value: the fault lies with whatever wrote it.
    **{f"at {kind}": 0.0 for kind in (*BAD_READS, "unwritten", "index within a bound")},
    **{f"behind {kind}": 2.5 for kind in BAD_READS},
    "behind index within a bound": 0.0,
    "is beside a wild index": -1.5,
    "at a constant with the bad value": 2.0,
    "at a graph that outlived the buffer": 5.0,
    "stores that very bad value": 1.0,
    "at narrowed": 6.0,  # its repair has been tried
    "at stride past the buffer": 4.0,
    "at the wrong one of two counts": 2.0,
    "at bad store": 3.0,
    "subtracts, and it is before the start": 1.0,
    "its slip is elsewhere on the line": -3.0,
    **dict.fromkeys(["at computed out of range", "at filled out of range"], 4.0),
    **dict.fromkeys(["at first NaN", "at mismatched tensor", "at unwritten tensor"], 6.0),
    "at given out of range": 0.0,
    "behind given out of range": 2.5,
    "at a store to Python's data": 1.5,
    "at the bad index in its line": 2.0,
    "at the table's length in its line": 1.5,
    "at a selection that kept the bad index": 2.0,
    "is an operator that sized": 2.5,
    "is an operator that computed": 1.0,
    "is an operator that loaded": -3.0,
    "computes": 0.5,
    "distance": -0.5,
    "forks on the way": -0.5,
}
_OF_OPERATORS = {
    **{f"at {kind} out of range": 2.0 for kind in ("computed", "filled", "made")},
    **dict.fromkeys(["at first held", "at first missing", "at shrunk data"], 2.0),
    "at shrunk": 3.0,
    **dict.fromkeys(["at first NaN", "at unwritten tensor"], 6.0),
    "at narrow dtype": 7.0,
    "at discarded result": 4.0,
    "at a use of the ignored label": 3.0,
    **dict.fromkeys(["works on such a value", "works out the table's length", "does arithmetic"], 1.0),
    **dict.fromkeys(["only hands on", "starts a framework", "is in a source of data"], -1.5),
    **dict.fromkeys(["at a line that made no such value", "guard", "draws at random"], -1.0),
    "at a selection that kept the bad index": 2.0,
    "at a loss that does not ignore it": 3.0,
    "at a change to a model that was built": 3.0,
    "at the bad index in its line": 1.0,
    "at the range of the index in its line": 1.0,
    "at the first line with the table's length": 1.0,
    "is an operator that sized": 1.0,
    "size when it is before the start": -3.0,
    "distance from an anomaly": -0.5,
    "forks on the way": -0.5,
}
PRIOR |= {PREFIX + name: weight for name, weight in _OF_OPERATORS.items()}
PULL, PULL_FOR_OPERATORS = 0.4, 2.0  # which have fewer examples
_TURNS, _RATE = 200, 0.2
_SAMPLE_FOLDS = 5


@dataclass
class Example:
    name: str
    program: str
    kind: str
    hypotheses: list  # the features of each
    lines: list  # and a number for its line
    is_line: list
    is_cause: list
    is_deletion: bool
    can_confirm: bool
    places: list

    @property
    def is_right(self):
        both = np.logical_and(self.is_line, self.is_cause)
        return np.array(self.is_cause if self.is_deletion else both if both.any() else self.is_line)


def example(session):
    evidence = file.load(session)
    stopped = Stopped(Records(evidence, Memory(evidence.memory), lambda _: None))
    provenance = build(stopped)
    diagnosis = diagnose(stopped, provenance)
    found, kinds = diagnosis.hypotheses, {anomaly.kind for anomaly in diagnosis.anomalies}
    places = [{"file": h.place.file, "line": h.place.line} for h in found]
    if is_mutant := session.parent not in (SESSIONS, CPU_SESSIONS):
        program, answer = session.parent.name, json.loads(session.with_suffix(".json").read_text())
        is_line = [is_changed_line(place, program, answer) for place in places]
    else:
        sample = all_samples()[name := session.stem.partition(".")[0]]
        program, answer = f"samples {sum(name.encode()) % _SAMPLE_FOLDS}", sample.answer
        is_line = [sample.line_of(place) in answer["origin_lines"] for place in places]
    if session.parent == CPU_SESSIONS:
        is_line = [place["line"] in guilty_lines(sample) and is_users(place["file"]) for place in places]
    causes = [cause_of(diagnosis.requirement.need, hypothesis, kinds) for hypothesis in found]
    lines = [ranking.line_of(hypothesis.place) for hypothesis in found]
    return Example(
        f"{session.parent.name}/{session.stem}",
        program,
        "mutants" if is_mutant else "on the CPU" if session.parent == CPU_SESSIONS else "samples",
        [hypothesis.features for hypothesis in found],
        [lines.index(line) for line in lines],
        is_line,
        [cause in answer["causes"] or not answer["causes"] for cause in causes],
        is_mutant and bool(answer["causes"]),
        is_seen_whole(stopped, provenance) and diagnosis.cause != "unknown",
        [hypothesis.place for hypothesis in found],
    )


def matrix(examples, names):
    columns, rows = {name: at for at, name in enumerate(names)}, [h for e in examples for h in e.hypotheses]
    features = np.zeros((len(rows), len(names)), np.float32)
    for row, hypothesis in enumerate(rows):
        for name, amount in hypothesis.items():
            features[row, columns[name]] = amount
    return features


def fit(examples, names):
    """Maximises the share of the right hypotheses, by Adam."""
    examples = [example for example in examples if example.is_right.any()]
    features, is_right = matrix(examples, names), np.concatenate([e.is_right for e in examples])
    owner = np.repeat(np.arange(len(examples)), [len(example.lines) for example in examples])
    prior = np.array([PRIOR.get(name, 0.0) for name in names])
    pull = np.array([PULL_FOR_OPERATORS if name.startswith(PREFIX) else PULL for name in names])
    weights, mean, square = prior.copy(), 0.0, 0.0
    for turn in range(1, _TURNS + 1):
        odds = np.exp((features @ weights.astype(np.float32)).astype(float))
        right = odds * is_right
        excess = odds / np.bincount(owner, odds)[owner] - right / np.bincount(owner, right)[owner]
        slope = excess.astype(np.float32) @ features + pull * (weights - prior)
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        rate = _RATE * (1 - turn / _TURNS)
        weights -= rate * mean / (1 - 0.9**turn) / (np.sqrt(square / (1 - 0.99**turn)) + 1e-8)
    return weights


def outcome(example, names, weights):
    """The right line's rank, with a deletion's right cause as 1, and whether the verdict is confirmed."""
    if not example.lines:
        return None, False
    odds, lines = np.exp(matrix([example], names) @ weights), np.array(example.lines)
    shares = np.bincount(lines, odds) / odds.sum()
    order = np.argsort(-shares, kind="stable")[: len(set(example.lines))]
    best = (odds * (lines == order[0])).argmax()
    found = [
        ranking.Hypothesis(place, "index", features=features)
        for place, features in zip(example.places, example.hypotheses, strict=True)
    ]
    is_confirmed = example.can_confirm and is_unrivalled(found, dict(zip(names, weights, strict=True)))
    rank = next((rank for rank, line in enumerate(order, 1) if example.is_line[line]), None)
    return (1 if example.is_deletion else rank) if example.is_cause[best] else None, is_confirmed


def held_out(examples, names):
    outcomes = {}
    for program in sorted({example.program for example in examples}):
        weights = fit([example for example in examples if example.program != program], names)
        outcomes |= {e.name: outcome(e, names, weights) for e in examples if e.program == program}
    return outcomes


def totals(title, examples, outcomes):
    ranks = [outcomes[example.name][0] or np.inf for example in examples]
    confirmed = [
        rank == 1 for example, rank in zip(examples, ranks, strict=True) if outcomes[example.name][1]
    ]
    first, top_three = (np.mean([rank <= most for rank in ranks]) for most in (1, 3))
    return f"{title:16} {len(ranks):4} {first:5.0%} {top_three:5.0%}  {sum(confirmed)} of {len(confirmed)}"


def tuning_sessions(mutants):
    recorded = sorted(mutants.glob("*/*.tracer"))
    tuning = [path for path in recorded if not json.loads(path.with_suffix(".json").read_text())["set_aside"]]
    # A race's lines are not ranked by weights.
    names = [
        name
        for name, sample in all_samples().items()
        if sample.source.parent.name != "set_aside"
        and not any(cause.endswith("-race") for cause in sample.answer["causes"])
    ]
    first_runs = [folder / f"{name}.tracer" for folder in (SESSIONS, CPU_SESSIONS) for name in names]
    thorough = [SESSIONS / f"{name}.thorough.tracer" for name in sorted(names)]
    return tuning + list(filter(Path.exists, first_runs + thorough))


def write(examples, names):
    weights = {
        name: round(float(weight), 2) for name, weight in zip(names, fit(examples, names), strict=True)
    }
    kept = {name: weight for name, weight in sorted((PRIOR | weights).items()) if abs(weight) >= 0.05}
    Path(ranking.__file__).with_name("weights.json").write_text(json.dumps(kept, indent=0) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mutants", type=Path, nargs="?")
    with ProcessPoolExecutor() as pool:
        examples = list(pool.map(example, tuning_sessions(parser.parse_args().mutants or recorded_mutants())))
    names = sorted({name for example in examples for features in example.hypotheses for name in features})
    outcomes = held_out(examples, names)
    print(f"{'':16} cases first  top three, confirmed and first")
    for kind in dict.fromkeys(example.kind for example in examples):
        print(totals(kind, [example for example in examples if example.kind == kind], outcomes))
    write(examples, names)


if __name__ == "__main__":
    main()
