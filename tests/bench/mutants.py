"""Changes one line of a correct program at a time, and scores where tracer ranks that line.

    python tests/bench/mutants.py list FOLDER...
    python tests/bench/mutants.py record OUT FOLDER...      # on a GPU
    python tests/bench/mutants.py keep OUT/PROGRAM...       # into tests/bench/recorded
    python tests/bench/mutants.py score [OUT]

Each FOLDER has a commands.json; docs/accuracy.md describes it.
"""

import argparse
import math
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from mutation.archives import pack, recorded_mutants
from mutation.program import Program
from mutation.recording import Recorder
from mutation.scoring import replay, table


def list_mutants(arguments):
    for program in map(Program.load, arguments.folders):
        mutants = program.mutants()
        print(f"{program.name}: {len(mutants)} mutants")
        for mutant in [] if program.set_aside else mutants:
            print("  {} {kind:17} {file}:{line}: {after}".format(mutant.name, **mutant.answer))


def record(arguments):
    programs = [Program.load(folder) for folder in arguments.folders]
    if len({program.name for program in programs}) < len(programs):
        sys.exit("two folders have the same name, which their results would share\nhelp: rename one")
    deadline = time.monotonic() + 60 * arguments.minutes
    with tempfile.TemporaryDirectory(dir=arguments.work) as work:
        recorder = Recorder(arguments.out, Path(work), arguments.jobs, arguments.seconds)
        problems = recorder.record(programs, arguments.keep, arguments.builders, deadline)
    for program in programs:
        counts = ", ".join(f"{count} {result}" for result, count in sorted(recorder.results(program).items()))
        print(f"{program.name}: {problems.get(program) or counts or 'no mutant tried'}")
    return bool(problems)


def keep(arguments):
    with ProcessPoolExecutor() as pool:
        list(pool.map(pack, arguments.folders))


def score(arguments):
    arguments.out = arguments.out or recorded_mutants()
    sessions = sorted(answer.with_suffix(".tracer") for answer in arguments.out.glob("*/*.json"))
    sessions = [session for session in sessions if session.exists()]
    if not sessions:
        sys.exit(f"{arguments.out} holds no sessions of mutants\nhelp: give the folder that `record` wrote")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        print(table(list(pool.map(replay, sessions))))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    verbs = parser.add_subparsers(required=True, dest="verb")
    listing, recording, keeping, scoring = map(verbs.add_parser, ("list", "record", "keep", "score"))
    recording.add_argument("out", type=Path)
    scoring.add_argument("out", type=Path, nargs="?", help="by default, those in tests/bench/recorded")
    for verb in (listing, recording, keeping):
        verb.add_argument("folders", type=Path, nargs="+")
    recording.add_argument("--keep", type=int, default=20, help="faulting mutants wanted of each program")
    recording.add_argument("--minutes", type=float, default=math.inf, help="start no mutant after this long")
    recording.add_argument("--seconds", type=float, default=30, help="limit for each run")
    recording.add_argument("--jobs", type=int, default=4, help="programs on the GPU at once")
    recording.add_argument("--builders", type=int, default=os.cpu_count(), help="mutants in hand at once")
    recording.add_argument("--work", type=Path, help="where the copies are built; sessions hold this path")
    scoring.add_argument("--jobs", type=int, default=1, help="replays at once; 1 for timings")
    arguments = parser.parse_args()
    return {"list": list_mutants, "record": record, "keep": keep, "score": score}[arguments.verb](arguments)


if __name__ == "__main__":
    sys.exit(main())
