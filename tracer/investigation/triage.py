"""Explaining all the sessions in a folder."""

import os
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tracer.errors import TracerError
from tracer.investigation.replaying import replay
from tracer.report.cases import Case, Skipped, Triage, case_of, grouped
from tracer.system.processes import die_with_parent

_MOST_WORKERS = 8


def triage(folder: Path, progress: Callable[[str], None]) -> Triage:
    if not os.path.isdir(folder):
        raise TracerError(f"{folder} is not a folder", "give the folder that holds the .tracer files")
    paths = sorted(path for path in folder.rglob("*.tracer") if os.path.isfile(path))
    if not paths:
        raise TracerError(f"there is no .tracer file under {folder}", "give the folder that the job ran in")
    results = []
    workers = min(len(paths), len(os.sched_getaffinity(0)), _MOST_WORKERS)
    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    try:
        for result in pool.map(_read, paths):
            results.append(result)
            progress(f"explained {len(results)} of {len(paths)} sessions")
    finally:
        pool.shutdown(cancel_futures=True)
    cases = [result for result in results if isinstance(result, Case)]
    return Triage(grouped(cases), [result for result in results if isinstance(result, Skipped)])


def _start_worker() -> None:
    """Ctrl-C is the parent's to report."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()


def _read(path: Path) -> Case | Skipped:
    try:
        return case_of(path, replay(path))
    except TracerError as error:
        return Skipped(path, error.problem)
