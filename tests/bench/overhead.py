"""Measure what tracer and the other ways to find a fault cost a correct program, as a Markdown table.

    python tests/bench/overhead.py --workloads launches stencil --tools tracer --repeats 5

    python tests/bench/overhead.py --tools tracer --before old/.venv/bin/tracer

Each workload times its own loop, so start-up is left out; `empty` measures start-up alone. The tools take
turns within each repeat, so a drifting clock affects them alike. The Python workloads start together, and
take turns round by round. Slow tools get fewer iterations, and times are compared per iteration.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHONS_AT_ONCE = 4


@dataclass(frozen=True)
class Tool:
    prefix: tuple[str, ...]
    slow: bool = False
    python_only: bool = False


@dataclass(frozen=True)
class Workload:
    title: str
    source: str
    iterations: int = 1
    iterations_if_slow: int = 1
    arguments: tuple[str, ...] = ()
    whole_process: bool = False

    @property
    def is_python(self) -> bool:
        return self.source.endswith(".py")


TRACER = (sys.executable, "-m", "tracer", "run")
WAITS = "CUDA_DEVICE_WAITS_ON_EXCEPTION"
TOOLS = {
    "native": Tool(()),
    "tracer": Tool(TRACER),
    "tracer-unchecked": Tool((*TRACER, "--memcheck=off")),
    "tracer-tensors": Tool((*TRACER, "--memcheck=tensors"), python_only=True),
    "tracer-guard": Tool((*TRACER, "--memcheck=guard")),
    "tracer-operators": Tool(
        (sys.executable, str(HERE / "following_operators.py")), slow=True, python_only=True
    ),
    "exit-barriers": Tool((*TRACER, "env", "-u", WAITS)),
    "driver-waits": Tool(("env", f"{WAITS}=1")),
    "launch-blocking": Tool(("env", "CUDA_LAUNCH_BLOCKING=1")),
    "cuda-gdb": Tool(
        ("cuda-gdb", "-nx", "-batch", "-return-child-result", "-ex", "run", "--args"), slow=True
    ),
    "compute-sanitizer": Tool(("compute-sanitizer", "--error-exitcode", "1"), slow=True),
}
WORKLOADS = {
    "training": Workload("PyTorch transformer training step", "training_step.py", 150, 3),
    "llama-training": Workload("Llama training step", "llama.py", 150, 1, ("training",)),
    "llama-generation": Workload("Llama generating 16 tokens", "llama.py", 30, 1, ("generation",)),
    "operators": Workload("Tiny PyTorch operator", "tiny_operators.py", 15_000, 15_000),
    "stencil": Workload("Memory-bound stencil", "stencil.cu", 700, 20),
    "launches": Workload("Tiny launch", "launches.cu", 20_000, 5_000),
    "streams": Workload("Copy and launch on two streams, ordered by events", "streams.cu", 10_000, 2_000),
    "allocations": Workload("Small malloc/free pair", "allocations.cu", 500, 500),
    "allocations-resident": Workload("The same beside a live buffer", "allocations.cu", 5_000, 1_000, ("1",)),
    "empty": Workload("Start and end of an empty program", "empty.cu", whole_process=True),
}

Timings = dict[tuple[str, str], list[float | None]]
"""Seconds per iteration for each workload and tool; None for a run that failed."""


class RunFailed(Exception):
    pass


def build(source: str, folder: Path) -> list[str]:
    """The command that runs a workload, compiling it first if it needs that."""
    if source.endswith(".py"):
        return [sys.executable, str(HERE / source)]
    program = str(folder / Path(source).stem)
    subprocess.run(
        ["nvcc", "-arch=native", "-O3", "-g", "-lineinfo", HERE / source, "-o", program], check=True
    )
    return [program]


def time_iteration(workload: Workload, program: list[str], tool: Tool, limit: int) -> float:
    iterations = workload.iterations_if_slow if tool.slow else workload.iterations
    # timeout(1) signals the whole process group, so a hung tool leaves no program on the GPU.
    command = ["timeout", "-k", "5", str(limit), *tool.prefix, *program, str(iterations), *workload.arguments]
    start = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    elapsed = time.perf_counter() - start
    printed = re.search(r"seconds (\d+\.\d+)", done.stdout)  # cuda-gdb may print on the same line
    if done.returncode == 0 and workload.whole_process:
        return elapsed
    if done.returncode == 0 and printed:
        return float(printed[1]) / iterations
    raise RunFailed(f"no timing, exit status {done.returncode}\n{(done.stdout + done.stderr)[-1000:]}")


def measure(programs: dict[str, list[str]], tools: dict[str, Tool], repeats: int, limit: int) -> Timings:
    timings: Timings = defaultdict(list)

    def run(name: str, tool: str) -> None:
        runs = timings[name, tool]
        if None in runs:
            return
        try:
            seconds = time_iteration(WORKLOADS[name], programs[name], tools[tool], limit)
            print(f"{name}, {tool}: {duration(seconds)}", file=sys.stderr)
            runs.append(seconds)
        except RunFailed as failure:
            runs.append(None)
            print(f"{name}, {tool}: {failure}", file=sys.stderr)

    for name in programs:
        is_python = WORKLOADS[name].is_python
        turns = [tool for tool in tools if is_python or not tools[tool].python_only] * repeats
        together = PYTHONS_AT_ONCE if is_python else 1
        for start in range(0, len(turns), together):
            with ThreadPoolExecutor(together) as pool:
                list(pool.map(run, [name] * together, turns[start : start + together]))
    return timings


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-4 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def cell(timings: Timings, name: str, tool: str) -> str:
    runs, native = timings.get((name, tool)), timings[name, "native"]
    if not runs:
        return ""
    if None in runs:
        return "failed"
    median = statistics.median(runs)
    if tool == "native" or None in native:
        return duration(median)
    if WORKLOADS[name].whole_process:
        return f"{duration(median)} ({median - statistics.median(native):+.2f} s)"
    return f"{duration(median)} ({median / statistics.median(native):.2f}x)"


def table(timings: Timings, names: list[str], tools: list[str]) -> str:
    rows = [["Median time per iteration", *tools], ["---", *["---:"] * len(tools)]]
    rows += [[WORKLOADS[name].title, *(cell(timings, name, tool) for tool in tools)] for name in names]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS), help="native always runs")
    parser.add_argument("--before", nargs="+", default=[], metavar="TRACER", help="other releases' commands")
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median (default 3)")
    parser.add_argument("--timeout", type=int, default=120, help="seconds allowed to one run (default 120)")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    tools = {name: tool for name, tool in TOOLS.items() if name == "native" or name in options.tools}
    tools |= {command: Tool((command, "run")) for command in options.before}

    sources = {WORKLOADS[name].source for name in options.workloads}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        builds = {source: pool.submit(build, source, Path(folder)) for source in sources}
        programs = {name: builds[WORKLOADS[name].source].result() for name in options.workloads}
        timings = measure(programs, tools, options.repeats, options.timeout)
    print(table(timings, list(programs), list(tools)))
    return int(any(None in runs for runs in timings.values()))


if __name__ == "__main__":
    sys.exit(main())
