"""Builds the samples, traces each on the GPU, and scores the reports against their answers.

    python tests/bench/accuracy.py OUT [--only 'bad_index/*'] [--build debug] [-- TRACER_OPTIONS]
    python tests/bench/accuracy.py samples/sessions --replay

OUT receives NAME.tracer, NAME.json and NAME.txt. --replay needs no GPU: it scores the sessions in OUT.

Where GPU time is short, build elsewhere and trace in parts:

    python tests/bench/accuracy.py OUT --programs built --arch sm_90 --build-only
    python tests/bench/accuracy.py OUT --programs built --minutes 9 --resume
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from answers import SAMPLES, all_samples

from tracer.session import file

TRACER = [sys.executable, "-m", "tracer"]
_KILLED = (-9, 128 + 9)
BUILDS = {
    "optimised": ["-arch={}", "-O3", "-g", "-lineinfo"],
    "debug": ["-arch={}", "-g", "-G"],
    "nolines": ["-arch={}", "-O3", "-Xlinker", "-s"],
    "ptx": ["-arch=compute_75", "-code=compute_75", "-O3", "-g", "-lineinfo"],
}


def command_for(sample, build, folder, arch):
    """None if it does not build: a machine with no GPU may lack the libraries of a few samples."""
    if sample.source.suffix in (".py", ".ipynb"):
        words = sample.answer.get("command", ["python", "{}"])
        return [word.replace("{}", str(sample.source)) for word in words]
    program = folder / f"{sample.name}.{build}" / sample.name
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        flags = [*(flag.format(arch) for flag in BUILDS[build]), *sample.answer["flags"]]
        if subprocess.run(
            ["nvcc", *flags, sample.source, "-o", program], check=False, timeout=300
        ).returncode:
            print(f"{sample.name} did not build", file=sys.stderr)
            return None
    return [str(program)]


def run(command, seconds):
    """The result also has `reported`: the time of the first verdict, even if its report is put off."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        limited = ["timeout", "-s", "KILL", str(seconds), *command]
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.PIPE}
        with subprocess.Popen(limited, errors="replace", **streams) as process:
            lines = [(line, time.time()) for line in process.stderr]
        output.seek(0)
        done = subprocess.CompletedProcess(
            command, process.returncode, output.read(), "".join(line for line, _ in lines)
        )
    verdicts = (when for line, when in lines if line.startswith("error: ") or "the report follows" in line)
    done.reported = min(verdicts, default=None)
    return done


def trace(sample, command, stem, arguments):
    """The JSON report, what else went wrong, and the seconds from the fault to the report."""
    session, report = (stem.with_name(stem.name + suffix) for suffix in (".tracer", ".json"))
    options = [*sample.answer.get("options", []), *arguments.options]
    outputs = ["--force", "-o", session, "--json", report]
    done = run([*TRACER, "run", *options, *outputs, "--", *command], arguments.seconds)
    stem.with_name(stem.name + ".txt").write_text(done.stdout + done.stderr)
    if not report.exists():
        return {}, [f"no report (status {done.returncode})"], None
    if done.returncode in _KILLED:  # the report is written at the fault, so a later hang shows only here
        return json.loads(report.read_text()), ["did not end"], None
    if sample.is_faulty:
        faulted = file.load(session).time if done.returncode == 70 else None
        took = faulted and done.reported and done.reported - faulted
        # The session of a later run's fault is younger than the first verdict.
        return json.loads(report.read_text()), [], took if took and took > 0 else None
    alone = run(command, arguments.seconds)
    passes = 1 + done.stderr.count("tracer: running the program again")
    same = (alone.returncode, alone.stdout * passes) == (
        done.returncode,
        done.stdout,
    ) and not alone.returncode
    session.unlink()
    return json.loads(report.read_text()), [] if same else ["differs from a run alone"], None


def trace_in_time(sample, command, stem, arguments, deadline):
    """None for a sample that there was no time to start."""
    kept = stem.with_name(stem.name + ".result")
    if arguments.resume and kept.exists():
        return json.loads(kept.read_text())
    kept.unlink(missing_ok=True)
    if command is None:
        return {}, ["did not build"], None
    if time.monotonic() > deadline:
        return None
    result = trace(sample, command, stem, arguments)
    kept.write_text(json.dumps(result))
    return result


def replay(stem):
    started = time.perf_counter()
    done = run([*TRACER, "replay", stem.with_name(stem.name + ".tracer"), "--json", "-"], 120)
    if done.returncode:
        return {}, [done.stderr.strip().splitlines()[0]], None
    return json.loads(done.stdout), [], time.perf_counter() - started


def print_scores(results, has_lines, timed):
    rows, seconds, left = [], [], 0
    for sample, result in results:
        if result is None:
            left += 1
            continue
        report, problems, took = result
        misses = problems or sample.misses(report, has_lines)
        verdict, fault = report.get("verdict") or {}, report.get("fault") or {}
        certainty, rank = fault.get("address_certainty"), sample.origin_rank(report)
        again = any(note.startswith("a further run") for note in report.get("notes", []))
        print(
            f"{sample.name:22} {', '.join(misses) or ('solved' if sample.is_faulty else 'clean'):20} "
            f"{verdict.get('cause', ''):22} {verdict.get('confidence', ''):10} origin {rank or '-'} "
            f"{certainty or '':10} {f'{took:.1f} s' if took else ''}{' (further passes)' if again else ''}",
            flush=True,
        )
        seconds += [took] if took else []
        firm_but_wrong = verdict.get("confidence") == "confirmed" and "cause" in misses
        exact = rank == 1 and certainty in ("confirmed", "observed")
        rows.append((sample.is_faulty, not misses, rank == 1, exact, firm_but_wrong, bool(fault)))
    faulty = [row for row in rows if row[0]]
    solved, first, exact, wrong, found = (sum(row[column] for row in faulty) for column in range(1, 6))
    print(
        f"of {len(faulty)} faulty: {found} detected, {solved} solved, "
        f"{first} with the first origin right, {exact} of those with "
        f"the address confirmed, {wrong} firm but wrong; {sum(r[1] for r in rows if not r[0])} of "
        f"{len(rows) - len(faulty)} correct programs clean"
    )
    if seconds:
        print(f"{timed}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s")
    if left:
        print(f"{left} were not run for lack of time; --resume goes on with them")
    return not left and all(row[1] for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], help="paths below samples/; * stops at a /")
    parser.add_argument("--detect", help="only the samples whose answer has this `detect`")
    parser.add_argument("--build", choices=BUILDS, default="optimised")
    parser.add_argument("--programs", type=Path, help="keep the built programs here")
    parser.add_argument("--arch", default="native", help="to build for")
    parser.add_argument("--build-only", action="store_true", help="fill --programs, which needs no GPU")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no program after this long")
    parser.add_argument("--resume", action="store_true", help="keep the results that OUT has already")
    parser.add_argument("--jobs", type=int, default=1, help="programs traced at once; 1 for timings")
    parser.add_argument("--seconds", type=int, default=120, help="limit for each program")
    parser.add_argument("--replay", action="store_true")
    ours = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    arguments = parser.parse_args(ours, argparse.Namespace(options=sys.argv[len(ours) + 2 :]))
    if arguments.build_only and not arguments.programs:
        parser.error("--build-only needs --programs, the folder to build into")
    deadline = time.monotonic() + 60 * arguments.minutes

    def wanted(sample):
        path = str(sample.source.relative_to(SAMPLES))
        named = any(fnmatch(path, glob) and path.count("/") == glob.count("/") for glob in arguments.only)
        return named and arguments.detect in (None, sample.answer["detect"])

    def stem(sample):
        return arguments.out / (
            sample.name + ("" if arguments.build == "optimised" else f".{arguments.build}")
        )

    samples = sorted(filter(wanted, all_samples().values()), key=lambda sample: sample.needs_whole_gpu)
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        if arguments.replay:
            samples = [sample for sample in samples if Path(f"{stem(sample)}.tracer").exists()]
            results = pool.map(replay, map(stem, samples))
        else:
            with ThreadPoolExecutor() as builders:
                programs = arguments.programs or Path(folder)
                how = arguments.build, programs, arguments.arch
                commands = list(builders.map(lambda sample: command_for(sample, *how), samples))
            if arguments.build_only:
                return int(None in commands)
            jobs = [
                partial(trace_in_time, sample, command, stem(sample), arguments, deadline)
                for sample, command in zip(samples, commands, strict=True)
            ]
            started = [
                pool.submit(job).result for job, s in zip(jobs, samples, strict=True) if not s.needs_whole_gpu
            ]
            # The last ones start only when all before them have ended.
            results = (outcome() for outcome in started + jobs[len(started) :])
        timed = "replay" if arguments.replay else "fault to report"
        return (
            0 if print_scores(zip(samples, results, strict=True), arguments.build != "nolines", timed) else 1
        )


if __name__ == "__main__":
    sys.exit(main())
