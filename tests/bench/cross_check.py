"""Checks tracer's addresses against compute-sanitizer's, which are found with no re-execution.

    python tests/bench/cross_check.py SESSIONS --programs DIR

SESSIONS and DIR come from accuracy.py. Each program runs under the sanitizer, and the two offsets from the
base pointer are compared for the thread that tracer blamed. The sanitizer stops a kernel early, so it may
never report that thread; tracer's expression is then evaluated for a thread that it did report.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tracer import recorder
from tracer.capture.running.program import users_environment
from tracer.graph.pointers import follow
from tracer.graph.reach import address_for
from tracer.graph.records import Records
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.graph.terms import nodes_of, signed
from tracer.graph.writers import is_poison
from tracer.sass.expression import Argument, Load
from tracer.session import file
from tracer.session.ledger import Launch
from tracer.session.memory import Memory

SECONDS = 12
REPORT = re.compile(
    r"\+0x([0-9a-f]+)[^\n]*\n=+ +by thread \(([\d,]+)\) in block \(([\d,]+)\)\n"
    r"=+ +(?:Address|Access \w+) 0x([0-9a-f]+)"
)


def sanitize(program):
    """The bad address for each instruction, block and thread reported, and the launches of that run."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        variables = recorder.environment(folder, recorder.Settings("off", hold=False), users_environment())
        options = ["--print-limit", "20000", "--padding", "256", "--show-backtrace", "no"]
        command = ["timeout", "-s", "KILL", str(SECONDS), "compute-sanitizer", *options, program]
        log = subprocess.run(command, env=variables, capture_output=True, errors="replace").stdout
        events = [
            e for path in recorder.ledgers(folder).values() for e in recorder.read_ledger(path).ledger.events
        ]
    seen = {}
    for offset, thread, block, address in REPORT.findall(log):
        who = tuple(tuple(map(int, index.split(","))) for index in (block, thread))
        seen.setdefault((int(offset, 16), *who), int(address, 16))
    return seen, [event for event in events if isinstance(event, Launch)]


def compare(session, program):
    evidence = file.load(session)
    stopped = Stopped(Records(evidence, Memory(evidence.memory), lambda _: None))
    access = stopped.trace and stopped.trace.access
    if not access or access.address.value is None:
        return None, "tracer gives no address"
    if any(is_poison(evidence, load.value, load.bits) for load in nodes_of(access.address, Load)):
        return None, "the index is tracer's poison; record the session with --memcheck=off"
    base = follow(stopped.records, Term(access.address, stopped.scope)).base
    is_passed = base and isinstance(base.node, Argument) and base.scope.launch
    if base and not is_passed and base.node.value and access.space != "shared":
        return None, "the base is no argument, so it cannot be found in another run"
    seen, launches = sanitize(program)
    ours, theirs = 0, 0
    if is_passed:
        position = [e for e in stopped.records.events if isinstance(e, Launch)].index(base.scope.launch)
        if position >= len(launches):
            return None, "the sanitizer stopped before this launch"
        ours, at = base.node.value, base.node.offset
        theirs = int.from_bytes(launches[position].arguments[at : at + 8], "little")
    for found in filter(None, [stopped.trace.first_overrun, access]):
        instruction = found.pc - evidence.code.function_at(found.pc).address
        if (address := seen.get((instruction, found.block, found.thread))) is not None:
            return _verdict("the blamed thread", found.address.value - ours, address - theirs)
    for (offset, block, thread), address in seen.items():
        if offset == instruction and (expected := address_for(access, block, thread)) is not None:
            return _verdict("another thread", expected - ours, address - theirs)
    return None, f"none of the sanitizer's {len(seen)} reports is of that thread and instruction"


def _verdict(who, ours, theirs):
    return signed(ours) == signed(theirs), f"{who}: tracer {signed(ours):,}, sanitizer {signed(theirs):,}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("--programs", type=Path, required=True)
    parser.add_argument("--only", nargs="+", help="names of samples")
    parser.add_argument("--jobs", type=int, default=4)
    arguments = parser.parse_args()
    programs = {
        program: session
        for program in sorted(arguments.programs.glob("*.optimised/*"))
        if (session := arguments.sessions / f"{program.name}.tracer").exists()
        and program.name in (arguments.only or [program.name])
    }
    agreements = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for program, (same, how) in zip(
            programs, pool.map(compare, programs.values(), programs), strict=True
        ):
            word = "not comparable" if same is None else "same" if same else "DIFFERENT"
            print(f"{program.name:22} {word:15} {how}", flush=True)
            agreements.append(same)
    print(
        ", ".join(
            f"{agreements.count(k)} {w}"
            for k, w in ((True, "same"), (False, "different"), (None, "not comparable"))
        )
    )
    return int(False in agreements)


if __name__ == "__main__":
    sys.exit(main())
