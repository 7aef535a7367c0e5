"""tracer's side of the checking process. A run that launches no kernel of its own imports nothing heavy."""

import os
import select
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tracer.capture.checking import results
from tracer.errors import LedgerError, UsageError
from tracer.recorder import feed, ledgers, summarise
from tracer.session.bounds import BoundsCheck, Coverage
from tracer.system import processes

SECONDS_VARIABLE = "TRACER_BOUNDS_SECONDS"
_SECONDS_AT_END = 1.4


def _seconds_at_end() -> float:
    text = os.environ.get(SECONDS_VARIABLE) or str(_SECONDS_AT_END)
    with suppress(ValueError):
        if 0 <= float(text) < float("inf"):
            return float(text)
    raise UsageError(f"{SECONDS_VARIABLE} is {text!r}", "set it to a number of seconds")


def _stand_apart() -> None:
    """A group spares it the terminal's signals. A session would also give it an equal share of the CPU."""
    os.setpgid(0, 0)
    processes.die_with_parent()


class Checker:
    def __init__(self, folder: Path) -> None:
        self._folder, self._seconds = folder, _seconds_at_end()
        self._process = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker", str(folder)],
            cwd=Path(__file__).parents[3],
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("TRACER_DEBUG") else subprocess.DEVNULL,
            preexec_fn=_stand_apart,
        )
        self._is_closed = False

    @property
    def descriptors(self) -> list[int]:
        """Readable once it has ended, as it does early when it has found a fault and the program runs on."""
        return [self._process.stdout.fileno()] if self._process.stdout and not self._is_closed else []

    def has_ended(self) -> bool:
        if select.select(self.descriptors, [], [], 0)[0]:
            self.close()
        return self._is_closed

    def finish(self, *, is_hurried: bool) -> None:
        """The program has ended."""
        if not (self._is_closed or is_hurried) and self._process.stdin and feed.feeding(self._folder):
            self._process.stdin.close()
            select.select(self.descriptors, [], [], self._seconds)
        self.close()

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        with self._process:
            processes.kill_group(self._process.pid)

    def summary(self) -> BoundsCheck:
        known = {(result.pid, result.entry): result for result in results.read(self._folder)}
        launches: Counter[Coverage] = Counter()
        with suppress(LedgerError):
            totals = {pid: summarise(path).launches for pid, path in ledgers(self._folder).items()}
            launches["library"] = sum(
                count for pid, count in totals.items() if not feed.has_own_code(self._folder, pid)
            )
        for pid, left_out, repeats in feed.tallies(self._folder):
            launches.update(left_out)
            for entry, count in enumerate(repeats):
                launches[known[pid, entry].coverage if (pid, entry) in known else "no-time"] += count
        missing = next((result.missing_tool for result in known.values() if result.missing_tool), None)
        return BoundsCheck(dict(+launches), missing)
