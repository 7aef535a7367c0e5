"""Measures re-execution, in warp instructions a second, and what explaining each saved session costs.

    python tests/bench/reexecution.py [SESSION...]

Needs no GPU and no toolkit. Times are processor times, the best of three.
"""

import argparse
import gc
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.insert(0, str(Path(__file__).parents[1] / "sass"))
from answers import SESSIONS
from listings import listings
from simulated import shape

from tracer import sass
from tracer.sass.emulate.recorded_launch import Callbacks
from tracer.sass.isa.semantics import lift
from tracer.session import file
from tracer.session.addresses import AddressMap
from tracer.session.memory import Memory

GOAL = 60_000
INSTRUCTIONS = 100_000
KERNELS = [
    ("sm_90", "long_loop"),
    ("sm_90", "tiled_gemm"),
    ("sm_90-G", "tiled_gemm"),
    ("sm_120", "grid_stride"),
]


def best_of_three(work):
    """Its result and its time. Each try decodes the instructions anew, as a new process would."""
    seconds = []
    for _ in range(3):
        lift.cache_clear()
        gc.collect()
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return result, min(seconds)


def rate(build, kernel):
    def run():
        runner = shape(listings()["shapes"][build], kernel, floats=1 << 20, n=500).launch.runner(
            ((0, 0, 0), 0), 10**9
        )
        watch = Callbacks()
        watch.deadline = INSTRUCTIONS
        runner.run(watch)
        return runner.machine.time

    count, seconds = best_of_three(run)
    print(f"{kernel:14}{build:10}{count:>9,} instructions{count / seconds:>10,.0f} a second")
    return count / seconds


def explain(path):
    evidence = file.load(path)
    trace, seconds = best_of_three(
        lambda: sass.trace_warp(evidence, Memory(evidence.memory), AddressMap(evidence), 0)
    )
    return seconds, path.stem, trace.instructions


def main():
    gc.disable()  # as tracer does for the length of an analysis
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sessions", nargs="*", type=Path, default=sorted(SESSIONS.glob("*.tracer")))
    arguments = parser.parse_args()
    slowest = min(rate(*kernel) for kernel in KERNELS)
    costs = sorted(map(explain, arguments.sessions))
    seconds, name, count = costs[-1]
    print(
        f"{len(costs)} sessions: median {1000 * statistics.median(cost[0] for cost in costs):.0f} ms, "
        f"longest {1000 * seconds:.0f} ms ({name}, {count:,} instructions)"
    )
    print(f"the slowest rate is {slowest / GOAL:.1f} times the goal of {GOAL:,}")
    return 0 if slowest >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
