"""Runs the bounds check on the recorded launches of faults that only guards or the sanitizer showed.

    python tests/bench/silent.py [SESSION...]     # by default, the silent mutants

It needs no GPU. A session holds the code of its last kernels only, so earlier launches are passed over.
What `mutants.py detect` wrote beside the sessions is counted too.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from mutation.archives import recorded_mutants
from mutation.recording import FOUND, THOROUGH

from tracer.bounds.judging import Witness, check
from tracer.bounds.launch import Buffer, Pointer, Subject
from tracer.bounds.search import Kernel
from tracer.graph.records import Records
from tracer.graph.stopped import Stopped
from tracer.graph.terms import walk
from tracer.sass.emulate.launch_state import LaunchState
from tracer.sass.expression import Load
from tracer.session import file
from tracer.session.history import aligned_words
from tracer.session.ledger import Launch
from tracer.session.memory import Memory


def pointers_of(launch, addresses):
    for index, word in enumerate(aligned_words(launch.arguments)):
        if held := addresses.live_at(word) or addresses.freed_at(word):
            yield Pointer(8 * index, Buffer(held.start, held.size, bool(held.freed)), ())


def is_found(stopped):
    evidence = stopped.evidence
    kernels = {f.symbol: Kernel(evidence.code, f) for f in evidence.code.functions if f.is_kernel}
    launches = (e for e in evidence.ledger.events if isinstance(e, Launch) and e.kernel in kernels)
    seen = set()
    for launch in launches:
        kernel = kernels[launch.kernel]
        launch_state = LaunchState(
            code=evidence.code,
            memory=Memory(evidence.memory),
            kernel=kernel.function,
            grid=launch.grid,
            block=launch.block,
            block_index=(0, 0, 0),
            first_thread=0,
            arguments=launch.arguments,
            shared_bytes=launch.shared_bytes,
        )
        subject = Subject(
            launch_state, tuple(pointers_of(launch, stopped.records.addresses_at(launch.number)))
        )
        key = launch.kernel, subject.essence(kernel.needs.constants)
        if key not in seen and any(isinstance(answer, Witness) for answer in check(kernel, subject)):
            return True
        seen.add(key)
    return False


def dependence(stopped):
    """What the faulting access rests on, by the analysis of the stopped warp."""
    access = stopped.trace and stopped.trace.access
    if not access:
        return "not known"
    for name, roots in (("address", [access.address]), ("path", access.guards)):
        if any(isinstance(node, Load) and node.space != "local" for root in roots for node in walk(root)):
            return f"{name} from data"
    return "no data"


def main():
    sessions = map(Path, sys.argv[1:]) if sys.argv[1:] else sorted(recorded_mutants().glob("*/*.tracer"))
    tried, found = Counter(), Counter()
    for path in (path for path in sessions if THOROUGH not in path.suffixes):
        evidence = file.load(path)
        if evidence.has_own_memory or evidence.outcome != "gpu-fault":
            continue
        stopped = Stopped(Records(evidence, Memory(evidence.memory), lambda _: None))
        kind, live = dependence(stopped), path.with_suffix(FOUND)
        results = {"replay": is_found(stopped), **(json.loads(live.read_text()) if live.exists() else {})}
        for detector, was_found in results.items():
            for row in (kind, "all"):
                tried[detector, row] += 1
                found[detector, row] += was_found
            if kind == "no data" and not was_found and detector != "sanitizer":
                print(f"missed by {detector}: {path.parent.name}/{path.stem}")
    for detector, row in sorted(tried):
        print(f"{detector}, {row}: {found[detector, row]} of {tried[detector, row]} found")


if __name__ == "__main__":
    main()
