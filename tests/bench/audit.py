"""Checks the writers that a first run names against those that watched reruns saw.

    python tests/bench/audit.py [MUTANTS]

It reads the sessions that `mutants.py investigate` wrote, and prints only totals.
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from mutation.archives import recorded_mutants
from mutation.recording import THOROUGH

from tracer.graph.build import build
from tracer.graph.records import Records
from tracer.graph.stopped import Stopped
from tracer.graph.terms import read_by
from tracer.session import file
from tracer.session.memory import Memory
from tracer.session.observed import Observed


def outcome(writing, watch):
    """A call that stores what the bytes held already changes nothing, so a watch cannot check it."""
    changed_at = watch.changes[-1].event if watch.changes else 0
    if writing.kind in ("nothing", "initial"):
        return "refuted" if watch.changes else "the observed one"
    named = writing.scope.moment if writing.scope else writing.event.number
    if changed_at is None or (writing.event.graph and not writing.scope):
        return "not comparable"
    return (
        "the observed one"
        if named == changed_at
        else "refuted"
        if named < changed_at
        else "after the last change"
    )


def audit(session):
    evidence = file.load(session)
    watches = {(watch.address, watch.until): watch for watch in evidence.observed.watches}
    evidence.observed = Observed()
    provenance = build(Stopped(Records(evidence, Memory(evidence.memory), lambda _: None)))
    counts = Counter()
    for read, writing in provenance.writings.items():
        value, watch = (
            read_by(read.subject.node).value,
            watches.get((writing.address, read.subject.scope.moment)),
        )
        if watch and value is not None and watch.holds(value) and writing.kind != "unknown":
            counts["possible" if writing.candidate else "stated", outcome(writing, watch)] += 1
    return counts


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else recorded_mutants()
    with ProcessPoolExecutor() as pool:
        counts = sum(pool.map(audit, sorted(folder.glob(f"*/*{THOROUGH}.tracer"))), Counter())
    for (claim, result), count in sorted(counts.items()):
        print(f"{claim:9} {result:22} {count:4}")


if __name__ == "__main__":
    main()
