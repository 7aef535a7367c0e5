"""The checking process. It runs at the lowest priority, and finishes its work once its input is closed."""

from __future__ import annotations

import os
import select
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tracer.capture.checking import results
from tracer.processes import die_with_parent
from tracer.recorder import feed

if TYPE_CHECKING:
    from tracer.capture.checking.backlog import Backlog

_POLL_SECONDS = 0.025
_MOST_PROCESSES = 4
_MOST_CPU_SECONDS = 120.0
_SHARE_AFTER_THAT = 0.02
# The GPU may yet raise an error for the same access, and its report has the memory and the host's values.
_SECONDS_FOR_A_REAL_FAULT = 2.0


def _has_ended(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _work(folder: Path) -> None:
    while not any(folder.glob("*.ledger")) and not _has_ended(_POLL_SECONDS):
        pass
    # Only now, as the imports take longer than many a program that never starts CUDA.
    from tracer.capture.checking.backlog import Backlog

    backlog, started = Backlog(), time.monotonic()
    feeds: dict[int, feed.Feed] = {}
    found_at: float | None = None
    while True:
        spent = sum(os.times()[:4]) - _SHARE_AFTER_THAT * (time.monotonic() - started)
        rests = spent > _MOST_CPU_SECONDS
        is_last = _has_ended(0 if backlog and not rests else _POLL_SECONDS)
        for pid in feed.feeding(folder):
            for entry in feeds.setdefault(pid, feed.Feed(folder, pid)).fresh():
                backlog.add(entry)
        if is_last:
            _share_out(backlog)
        pause = time.monotonic() + _POLL_SECONDS
        while backlog and (is_last or (not rests and time.monotonic() < pause)):
            if result := backlog.advance():
                results.append(folder, result)
                found_at = found_at or (time.monotonic() if result.stray else None)
        if is_last or (found_at and time.monotonic() > found_at + _SECONDS_FOR_A_REAL_FAULT):
            return


def _share_out(backlog: Backlog) -> None:
    """The program no longer needs the processors, and the user is waiting."""
    shares = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES) if backlog else 1
    share = next((share for share in range(1, shares) if not os.fork()), 0)
    die_with_parent()
    backlog.keep_share(share, shares)


if __name__ == "__main__":
    os.nice(19)
    _work(Path(sys.argv[1]))
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)  # tracer may be waiting, and nothing needs tidying
