"""The checking process. It runs at the lowest priority, and finishes its work once its input is closed."""

from __future__ import annotations

import os
import select
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tracer.capture.checking import results
from tracer.recorder import feed
from tracer.system.processes import die_with_parent

if TYPE_CHECKING:
    from tracer.capture.checking.backlog import Backlog

_POLL_SECONDS = 0.025
_MOST_PROCESSES = 4
_MOST_CPU_SECONDS = 120.0
_SHARE_AFTER_THAT = 0.02
# The GPU may yet raise an error for the same access, and its report has the memory and the host's values.
_SECONDS_FOR_A_REAL_FAULT = 2.0


class _Launches:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._feeds: dict[int, feed.Feed] = {}

    def fresh(self) -> Iterator[feed.Entry]:
        for pid in feed.feeding(self._folder):
            yield from self._feeds.setdefault(pid, feed.Feed(self._folder, pid)).fresh()


def _has_ended(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _must_rest(started: float) -> bool:
    return sum(os.times()[:4]) > _MOST_CPU_SECONDS + _SHARE_AFTER_THAT * (time.monotonic() - started)


def _list_code(folder: Path) -> None:
    """In a process of its own, so that nvdisasm runs while the check is being imported, or is busy."""
    from tracer.capture.checking.listings import Lister

    lister, launches, started = Lister(folder), _Launches(folder), time.monotonic()
    is_last = False
    while not is_last:
        is_last = _has_ended(_POLL_SECONDS)
        for entry in launches.fresh():
            lister.add(entry)
        if is_last or not _must_rest(started):
            lister.advance()
    while lister:
        time.sleep(_POLL_SECONDS)
        lister.advance()


def _check(folder: Path) -> None:
    from tracer.capture.checking.backlog import Backlog
    from tracer.capture.checking.listings import Inbox

    backlog, launches, inbox, started = Backlog(), _Launches(folder), Inbox(folder), time.monotonic()
    found_at: float | None = None

    def work_a_while() -> None:
        nonlocal found_at
        for listing in inbox.fresh():
            backlog.receive(listing)
        pause = time.monotonic() + _POLL_SECONDS
        while backlog and time.monotonic() < pause:
            if result := backlog.advance():
                results.append(folder, result)
                found_at = found_at or (time.monotonic() if result.stray else None)

    while not _has_ended(0 if backlog and not _must_rest(started) else _POLL_SECONDS):
        for entry in launches.fresh():
            backlog.add(entry)
        if not _must_rest(started):
            work_a_while()
        if found_at and time.monotonic() > found_at + _SECONDS_FOR_A_REAL_FAULT:
            return
    for entry in launches.fresh():
        backlog.add(entry)
    others = _share_out(backlog)
    while backlog or backlog.awaits_code:
        time.sleep(0 if backlog else _POLL_SECONDS / 5)
        work_a_while()
    for pid in others:
        os.waitpid(pid, 0)


def _share_out(backlog: Backlog) -> list[int]:
    """The program no longer needs the processors, and the user is waiting. Returns this one's children."""
    shares = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES) if backlog or backlog.awaits_code else 1
    children = []
    for share in range(1, shares):
        if not (child := os.fork()):
            die_with_parent()
            backlog.keep_share(share, shares)
            return []
        children.append(child)
    backlog.keep_share(0, shares)
    return children


def _main(folder: Path) -> None:
    os.nice(19)
    # The imports wait for this, as they take longer than many a program that never starts CUDA.
    while not any(folder.glob("*.ledger")) and not _has_ended(_POLL_SECONDS):
        pass
    if os.fork():
        _check(folder)
    else:
        die_with_parent()
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # tracer takes the pipe's end for that of the check
        _list_code(folder)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
    os._exit(0)  # tracer may be waiting, and nothing needs tidying
