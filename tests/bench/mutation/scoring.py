"""Replays the sessions of mutants, and finds where each report ranks the changed line."""

import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import normpath

from mutation.edit import ORDERING

_REPLAY_SECONDS = 180


def is_changed_line(place, program, answer):
    path = normpath(place["file"] or "")
    is_file = path == answer["file"] or path.endswith(f"/{program}/{answer['file']}")
    return is_file and place["line"] == answer["line"]


@dataclass(frozen=True)
class Score:
    program: str
    name: str
    answer: dict
    verdict: dict
    seconds: float
    chain: Sequence[dict] = ()
    race: dict | None = None

    @property
    def rank(self):
        """From 1 to 3, or None. A deleted line cannot be named, so there the right cause counts as 1."""
        if self.answer["causes"]:
            return 1 if self.verdict.get("cause") in self.answer["causes"] else None
        origins = enumerate(self.verdict.get("origins", [])[:3], 1)
        return next((rank for rank, o in origins if is_changed_line(o, self.program, self.answer)), None)

    @property
    def is_on_chain(self):
        """Only the steps that the short report shows count, and not the lines folded between them."""
        if self.answer["causes"]:
            return self.rank == 1
        return any(is_changed_line(link["place"], self.program, self.answer) for link in self.chain)

    @property
    def has_both_sides(self):
        """Of a dropped wait, event or barrier. A statement with no label has no sides that could be right."""
        if self.rank != 1 or not self.answer["sides"]:
            return False
        named = [{place["line"] for place in self.race[side]["places"]} for side in ("first", "second")]
        one, other = map(set, self.answer["sides"])
        return any(first & one and second & other for first, second in (named, named[::-1]))

    @property
    def is_called_a_race(self):
        return self.verdict.get("cause", "").endswith("-race")

    @property
    def is_confirmed(self):
        return self.verdict.get("confidence") == "confirmed"


def replay(session):
    """A session that cannot be replayed has no verdict, and counts as a miss."""
    command = [sys.executable, "-m", "tracer", "replay", session, "--json", "-"]
    started = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=_REPLAY_SECONDS)
        report = json.loads(done.stdout)
    except subprocess.SubprocessError:
        report = {"verdict": None, "chain": [], "race": None}
    return scored(session, report, time.perf_counter() - started)


def scored(session, report, seconds=0):
    answer = json.loads(session.with_suffix(".json").read_text())
    verdict = report["verdict"] or {}
    return Score(session.parent.name, session.stem, answer, verdict, seconds, report["chain"], report["race"])


def race_table(scores):
    """Programs that are set aside show only in their totals."""
    dropped, others = ([s for s in scores if ("sides" in s.answer) == wanted] for wanted in (True, False))
    wrong = [s for s in dropped if not s.has_both_sides] + [s for s in others if s.is_called_a_race]
    lines = [_miss(score) for score in wrong if not score.answer["set_aside"]]
    lines.append(f"{'':20} {'mutants':>7} {'right kind':>10} {'and both sides':>14}")
    groups = {kind: [s for s in dropped if s.answer["kind"] == kind] for kind in ORDERING}
    groups["FOR TUNING"], groups["SET ASIDE"] = (
        [s for s in dropped if s.answer["set_aside"] == aside] for aside in (False, True)
    )
    for title, group in (*groups.items(), ("ALL", dropped)):
        kinds, sides = sum(s.rank == 1 for s in group), sum(s.has_both_sides for s in group)
        lines.append(f"{title:20} {len(group):7} {kinds:10} {sides:14}")
    lines.append(
        f"{sum(s.is_called_a_race for s in others)} of {len(others)} other mutants are called a race"
    )
    return "\n".join(lines)


def table(scores):
    """Programs that are set aside show only in their total."""
    tuning = [score for score in scores if not score.answer["set_aside"]]
    lines = [_miss(score) for score in tuning if score.rank != 1]
    lines.append(
        f"{'':20} {'mutants':>7} {'first':>6} {'top three':>9} {'on the chain':>12}  confirmed and first"
    )
    for key in (lambda score: score.answer["kind"], lambda score: score.program):
        groups = defaultdict(list)
        for score in tuning:
            groups[key(score)].append(score)
        lines += [_totals(title, group) for title, group in sorted(groups.items())]
    aside = [score for score in scores if score.answer["set_aside"]]
    for title, group in (("FOR TUNING", tuning), ("SET ASIDE", aside)):
        changed = [score for score in group if not score.answer["causes"]]
        lines += [
            _totals(name, part) for name, part in ((title, group), ("  not deletions", changed)) if part
        ]
    seconds = [score.seconds for score in scores]
    lines.append(
        f"replay: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s, "
        f"{sum(not score.verdict for score in scores)} with no verdict"
    )
    return "\n".join(lines)


def _miss(score):
    answer = score.answer
    return (
        f"{score.program}/{score.name} rank {score.rank or '-'} {score.verdict.get('cause', 'no verdict')} "
        f"{answer['file']}:{answer['line']}\n  - {answer['before']}\n  + {answer['after']}"
    )


def _totals(title, scores):
    first = sum(score.rank == 1 for score in scores) / len(scores)
    top_three = sum(score.rank is not None for score in scores) / len(scores)
    confirmed = [score.rank == 1 for score in scores if score.is_confirmed]
    on_chain = sum(score.is_on_chain for score in scores) / len(scores)
    shares = f"{first:6.0%} {top_three:9.0%} {on_chain:12.0%}"
    return f"{title:20} {len(scores):7} {shares}  {sum(confirmed)} of {len(confirmed)}"
