"""What the ledgers' headers say about all the processes of a run."""

import ctypes
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tracer import recorder
from tracer.capture.gpu import sanitizer
from tracer.errors import LedgerError
from tracer.session.evidence import Evidence
from tracer.session.ledger import Ledger
from tracer.system import processes, scratch


def faulted_processes(folder: Path) -> list[int]:
    found = []
    with suppress(LedgerError):
        for pid, path in recorder.ledgers(folder).items():
            summary = recorder.summarise(path)
            found += [pid] if summary.fatal_result or summary.slack_writes else []
    return found


def add_totals(evidence: Evidence, folder: Path) -> int | None:
    """For a program that has ended with no GPU fault. Returns a process whose crash needs explaining."""
    try:
        by_process = {pid: recorder.summarise(path) for pid, path in recorder.ledgers(folder).items()}
    except LedgerError as error:  # the program's own status must still come through
        evidence.used_gpu = False
        evidence.gaps.append(error.problem)
        return None
    crashed = next((pid for pid, summary in by_process.items() if summary.crashed), None)
    if crashed and evidence.process.status and evidence.outcome == "no-fault-seen":
        evidence.outcome = "host-crash"
        return crashed
    summaries = by_process.values()
    evidence.ledger = Ledger(
        launches=sum(summary.launches for summary in summaries),
        guarded=sum(summary.guarded for summary in summaries),
        unquarantined=sum(summary.unquarantined for summary in summaries),
        unguarded=dict(sum((Counter(summary.unguarded) for summary in summaries), Counter())),
        poison=next((summary.poison for summary in summaries if summary.poison is not None), None),
    )
    evidence.uses_pool = any(summary.uses_pool for summary in summaries)
    evidence.may_hide_last_store = any(summary.probe_failed for summary in summaries)
    results = [summary.init_result for summary in summaries if summary.initialised]
    complaint = sanitizer.complaint(folder) if evidence.method == "sanitizer" else None
    evidence.used_gpu = 0 in results and not complaint
    if not evidence.used_gpu:
        evidence.gaps.append(complaint or _why_no_gpu(results))
    return None


def _why_no_gpu(init_results: list[int | None]) -> str:
    if init_results:
        return f"CUDA found no usable GPU (cuInit gave error {init_results[0]}); run `tracer doctor`"
    if reason := scratch.lack_of_room():
        return reason
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "this machine has no GPU: the NVIDIA driver (libcuda.so.1) is missing; run `tracer doctor`"
    return "the program never started CUDA, or it is static or setuid and so ignores LD_PRELOAD"


def hung_process(folder: Path) -> int | None:
    """Of the running processes that use the GPU, the first that waits in a driver call, or else the first."""
    with suppress(LedgerError):
        ledgers = recorder.ledgers(folder)
        users = [pid for pid in processes.descendants(os.getpid()) if pid in ledgers]
        for pid in users if len(users) > 1 else ():
            if any(event.result is None for event in recorder.read_ledger(ledgers[pid]).ledger.events):
                return pid
        return next(iter(users), None)
    return None
