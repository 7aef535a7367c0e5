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

from mutation.program import in_turns
from tracer.cli.run import FAULT_STATUS, TIMEOUT_STATUS
from tracer.session import file

_BUILD_SECONDS = 1800


class Recorder:
    """OUT/PROGRAM/ gets NAME.json for each mutant tried, so a later call goes on where this one stopped."""

    def __init__(self, out, work, jobs, seconds):
        self._out, self._work, self._seconds = out.resolve(), work.resolve(), seconds
        self._gpu = threading.Semaphore(jobs)

    def record(self, programs, keep, builders, deadline):
        """Returns why each program that could not be used was left out."""
        with ThreadPoolExecutor(builders) as pool:
            problems = dict(zip(programs, pool.map(self._problem_unchanged, programs), strict=True))
            queues = [[(p, mutant) for mutant in p.mutants()] for p in programs if not problems[p]]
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

    def results(self, program):
        answers = (self._out / program.name).glob("*.json")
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

    def _try(self, program, mutant, session):
        copy = self._copy_of(program)
        (copy / mutant.file).write_bytes(mutant.source)
        try:
            result, memcheck = self._build_and_trace(program, copy, subprocess.DEVNULL)
        finally:
            (copy / mutant.file).write_bytes(mutant.original)
        if result == "kept":
            shutil.move(_session_of(copy), session)
        return result, memcheck

    def _build_and_trace(self, program, copy, output):
        if _run(["sh", "-c", program.build], copy, output, _BUILD_SECONDS):
            return "unbuilt", None
        status = self._trace(program, copy, "off", output)
        if status in (FAULT_STATUS, TIMEOUT_STATUS) or not _session_of(copy).exists():
            return _RESULTS.get(status, "failed"), "off"
        guards = "tensors" if file.load(_session_of(copy)).uses_pool else "guard"
        guarded = self._trace(program, copy, guards, output)
        return _RESULTS.get(guarded or status, "failed"), guards

    def _trace(self, program, copy, memcheck, output):
        session = _session_of(copy)
        session.unlink(missing_ok=True)
        options = [f"--memcheck={memcheck}", f"--timeout={self._seconds}", "--kill-on-fault", "-o", session]
        # With the driver's alignment, a small overrun would land in the slack and not stop at the access.
        options += [] if memcheck == "off" else ["--align=16"]
        command = [sys.executable, "-m", "tracer", "run", *options, "--", *shlex.split(program.run)]
        with self._gpu:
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
