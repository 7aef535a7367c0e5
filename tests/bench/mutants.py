"""Changes one line of a correct program at a time, and scores where tracer ranks that line.

    python tests/bench/mutants.py list FOLDER...
    python tests/bench/mutants.py record OUT FOLDER...      # on a GPU
    python tests/bench/mutants.py investigate OUT FOLDER... # on a GPU: those again, with --thorough
    python tests/bench/mutants.py detect OUT FOLDER...      # on a GPU: which tools find the silent ones
    python tests/bench/mutants.py keep OUT/PROGRAM...       # into tests/bench/recorded
    python tests/bench/mutants.py score [OUT] [--thorough | --races]

Each FOLDER has a commands.json; docs/accuracy.md describes it.
"""

import argparse
import math
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from mutation.archives import FOLDER, ORDERED, pack, recorded_mutants
from mutation.edit import ORDERING
from mutation.program import Program
from mutation.recording import THOROUGH, Recorder
from mutation.scoring import race_table, replay, table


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
        if visit := {"investigate": recorder.investigate, "detect": recorder.detect}.get(arguments.verb):
            return recorder.revisit(visit, programs, arguments.builders, deadline)
        only = set(arguments.only.read_text().split()) if arguments.only else None
        if arguments.order:
            only = {m.name for program in programs for m in program.mutants() if m.edit.kind in ORDERING}
        problems = recorder.record(programs, arguments.keep, arguments.builders, deadline, only)
    for program in programs:
        counts = ", ".join(f"{count} {result}" for result, count in sorted(recorder.results(program).items()))
        print(f"{program.name}: {problems.get(program) or counts or 'no mutant tried'}")
    return bool(problems)


def keep(arguments):
    with ProcessPoolExecutor() as pool:
        list(pool.map(pack, arguments.folders))


def score(arguments):
    arguments.out = arguments.out or recorded_mutants(ORDERED if arguments.races else FOLDER)
    sessions = sorted(answer.with_suffix(".tracer") for answer in arguments.out.glob("*/*.json"))
    sessions = [s for s in sessions if s.exists() and (THOROUGH in s.suffixes) == arguments.thorough]
    if not sessions:
        sys.exit(f"{arguments.out} holds no sessions of mutants\nhelp: give the folder that `record` wrote")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        scores = list(pool.map(replay, sessions))
    print(race_table(scores) if arguments.races else table(scores))
    if arguments.thorough:
        print(times([score.answer for score in scores]))


def times(answers):
    passes = [(seconds, answer["own_run"]) for answer in answers for seconds in answer["watched"]]
    within = sum(seconds <= 3 * own + 2 for seconds, own in passes)
    return (
        f"investigation: median {statistics.median(answer['seconds'] for answer in answers):.1f} s; "
        f"{within} of {len(passes)} watched passes took at most 3 times the program's run plus 2 s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    verbs = parser.add_subparsers(required=True, dest="verb")
    on_gpu = dict.fromkeys(("record", "investigate", "detect"), record)
    actions = {"list": list_mutants, **on_gpu, "keep": keep, "score": score}
    listing, recording, investigating, detecting, keeping, scoring = map(verbs.add_parser, actions)
    for add in (recording.add_argument, investigating.add_argument, detecting.add_argument):
        add("out", type=Path)
        add("--minutes", type=float, default=math.inf, help="start no mutant after this long")
        add("--seconds", type=float, default=30, help="limit for each run")
        add("--jobs", type=int, default=4, help="programs on the GPU at once")
        add("--builders", type=int, default=os.cpu_count(), help="mutants in hand at once")
        add("--work", type=Path, help="where the copies are built; sessions hold this path")
    for verb in (listing, recording, investigating, detecting, keeping):
        verb.add_argument("folders", type=Path, nargs="+")
    recording.add_argument("--keep", type=int, default=20, help="faulting mutants wanted of each program")
    recording.add_argument("--only", type=Path, help="a file with the names of the mutants to try")
    recording.add_argument("--order", action="store_true", help="only drop waits, events and barriers")
    scoring.add_argument("out", type=Path, nargs="?", help="by default, those in tests/bench/recorded")
    scoring.add_argument("--jobs", type=int, default=1, help="replays at once; 1 for timings")
    scoring.add_argument(
        "--thorough", action="store_true", help="score the sessions that `investigate` wrote"
    )
    scoring.add_argument("--races", action="store_true", help="score the kind of each race and its sides")
    arguments = parser.parse_args()
    return actions[arguments.verb](arguments)


if __name__ == "__main__":
    sys.exit(main())
