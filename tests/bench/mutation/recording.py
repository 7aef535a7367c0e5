"""Builds mutants, traces them, and keeps the sessions of those that fault."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from mutation.program import in_turns
from tracer.cli.run import FAULT_STATUS, TIMEOUT_STATUS
from tracer.session import file

_BUILD_SECONDS = 1800
THOROUGH = ".thorough"
"""The middle name of a mutant's session and answer after an investigation."""
FOUND = ".found"
"""The suffix of the file that says which detectors found a silent mutant."""
_DETECTORS = {
    "default": [sys.executable, "-m", "tracer", "run", "--"],
    # Some programs expect a call to fail, which is no finding.
    "sanitizer": [
        "compute-sanitizer",
        "--report-api-errors=no",
        "--print-limit=1",
        f"--error-exitcode={FAULT_STATUS}",
    ],
}


class Recorder:
    """OUT/PROGRAM/ gets NAME.json for each mutant tried, so a later call goes on where this one stopped."""

    def __init__(self, out, work, jobs, seconds):
        self._out, self._work, self._seconds = out.resolve(), work.resolve(), seconds
        self._gpu = threading.Semaphore(jobs)

    def record(self, programs, keep, builders, deadline, only=None):
        """Returns why each program that could not be used was left out. `only` has the names to try."""
        with ThreadPoolExecutor(builders) as pool:
            problems = dict(zip(programs, pool.map(self._problem_unchanged, programs), strict=True))
            usable = [p for p in programs if not problems[p]]
            queues = [[(p, m) for m in p.mutants() if only is None or m.name in only] for p in usable]
            kept = Counter({p: self.results(p)["kept"] for p in programs})

            def attempt(job):
                program, mutant = job
                answer = self._out / program.name / f"{mutant.name}.json"
                if answer.exists() or kept[program] >= keep or time.monotonic() > deadline:
                    return
                result, memcheck = self._try(program, mutant, answer.with_suffix(".tracer"))
                facts = {"result": result, "memcheck": memcheck, "set_aside": program.set_aside}
                answer.write_text(json.dumps({**facts, **mutant.answer}))
                kept[program] += result == "kept"

            try:
                list(pool.map(attempt, in_turns(queues)))
            finally:
                pool.shutdown(cancel_futures=True)
        return {program: problem for program, problem in problems.items() if problem}

    def revisit(self, visit, programs, builders, deadline):
        """Gives `visit` each mutant that was kept, with its answer's path and content."""

        def attempt(job):
            program, mutant = job
            answer = self._out / program.name / f"{mutant.name}.json"
            facts = json.loads(answer.read_text()) if answer.exists() else {}
            if facts.get("result") == "kept" and time.monotonic() < deadline:
                visit(program, mutant, answer, facts)

        with ThreadPoolExecutor(builders) as pool:
            list(pool.map(attempt, in_turns([(p, mutant) for mutant in p.mutants()] for p in programs)))

    def investigate(self, program, mutant, first, facts):
        """Traces it with --thorough, starting from the check under which it faulted."""
        answer = first.with_suffix(f"{THOROUGH}.json")
        if answer.exists():
            return
        with self._mutated(program, mutant) as copy:
            if self._builds(program, copy):
                times = self._trace_thoroughly(program, copy, facts["memcheck"], answer)
                answer.write_text(json.dumps(facts | times))

    def detect(self, program, mutant, first, facts):
        """Whether default settings, and compute-sanitizer, find one that faulted only under guards."""
        found = first.with_suffix(FOUND)
        if facts["memcheck"] == "off" or found.exists():
            return
        with self._mutated(program, mutant) as copy:
            if self._builds(program, copy):
                found.write_text(json.dumps({name: self._finds(name, program, copy) for name in _DETECTORS}))

    def _finds(self, detector, program, copy):
        command = [*_DETECTORS[detector], *shlex.split(program.run)]
        with self._gpu:
            return _run(command, copy, subprocess.DEVNULL, self._seconds) == FAULT_STATUS

    def _builds(self, program, copy, output=subprocess.DEVNULL):
        return not _run(["sh", "-c", program.build], copy, output, _BUILD_SECONDS)

    def _trace_thoroughly(self, program, copy, memcheck, answer):
        """The seconds of the whole investigation, of the program's own run, and of each watched pass."""
        moments, (reading, writing) = [], os.pipe()
        with open(reading, errors="replace") as said, ThreadPoolExecutor(1) as reader:
            reader.submit(lambda: moments.extend((time.monotonic(), line) for line in said))
            with self._gpu, open(writing) as output:
                started = time.monotonic()
                status = self._trace(program, copy, memcheck, output, "--thorough")
                ended = time.monotonic()
        answer.with_suffix(".txt").write_text(
            "".join(f"{when - started:6.2f} {line}" for when, line in moments)
        )
        if status != FAULT_STATUS or not _session_of(copy).exists():
            return {"result": _RESULTS.get(status, "failed")}
        passes = [(when, line) for when, line in moments if "running the program again" in line]
        spans = pairwise([*passes, (ended, "")])
        watched = [end - start for (start, line), (end, _) in spans if "again (watch" in line]
        session = shutil.move(_session_of(copy), answer.with_suffix(".tracer"))
        return {"seconds": ended - started, "own_run": file.load(session).run_seconds, "watched": watched}

    def results(self, program):
        answers = (a for a in (self._out / program.name).glob("*.json") if THOROUGH not in a.suffixes)
        return Counter(json.loads(answer.read_text())["result"] for answer in answers)

    def _copy_of(self, program):
        """Each thread keeps a copy of its own, so that a build system need remake only what changed."""
        copy = self._work / str(threading.get_native_id()) / program.name
        if not copy.exists():
            shutil.copytree(program.folder, copy, ignore=shutil.ignore_patterns(".git", "__pycache__"))
        return copy

    def _problem_unchanged(self, program):
        """A mutant's fault is its changed line's only if the program has none without it."""
        (self._out / program.name).mkdir(parents=True, exist_ok=True)
        copy, log = self._copy_of(program), self._out / program.name / "unchanged.log"
        with log.open("wb") as output:
            result, _ = self._build_and_trace(program, copy, output)
        return None if result == "clean" else f"unchanged, it {_PROBLEMS[result]}: see {log}"

    @contextlib.contextmanager
    def _mutated(self, program, mutant):
        copy = self._copy_of(program)
        (copy / mutant.file).write_bytes(mutant.source)
        try:
            yield copy
        finally:
            (copy / mutant.file).write_bytes(mutant.original)

    def _try(self, program, mutant, session):
        with self._mutated(program, mutant) as copy:
            result, memcheck = self._build_and_trace(program, copy, subprocess.DEVNULL)
        if result == "kept":
            shutil.move(_session_of(copy), session)
        return result, memcheck

    def _build_and_trace(self, program, copy, output):
        if not self._builds(program, copy, output):
            return "unbuilt", None
        with self._gpu:
            status = self._trace(program, copy, "off", output)
            if status in (FAULT_STATUS, TIMEOUT_STATUS) or not _session_of(copy).exists():
                return _RESULTS.get(status, "failed"), "off"
            guards = "tensors" if file.load(_session_of(copy)).uses_pool else "guard"
            guarded = self._trace(program, copy, guards, output)
        return _RESULTS.get(guarded or status, "failed"), guards

    def _trace(self, program, copy, memcheck, output, *more):
        session = _session_of(copy)
        session.unlink(missing_ok=True)
        options = [f"--memcheck={memcheck}", f"--timeout={self._seconds}", "--kill-on-fault", "-o", session]
        # With the driver's alignment, a small overrun would land in the slack and not stop at the access.
        options += [] if memcheck == "off" else ["--align=16"]
        command = [sys.executable, "-m", "tracer", "run", *options, *more, "--", *shlex.split(program.run)]
        return _run(command, copy, output, self._seconds + 60)


_RESULTS = {0: "clean", FAULT_STATUS: "kept", TIMEOUT_STATUS: "timed out"}
_PROBLEMS = {"unbuilt": "does not build", "kept": "faults", "timed out": "times out", "failed": "fails"}


def _session_of(copy):
    return copy.with_name(f"{copy.name}.tracer")


def _run(command, folder, output, seconds):
    # Cached bytecode is trusted if the size and the second match, as they can between two mutants.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams) as process:
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return TIMEOUT_STATUS
