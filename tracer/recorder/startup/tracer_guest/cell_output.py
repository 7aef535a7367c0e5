"""Shows the report in a notebook, whose reader never sees tracer's standard error."""

import contextlib
import io
import os
import sys
import time
from typing import Any

from tracer_guest.sources import ipython_shell

_PATIENCE_SECONDS, _POLL_SECONDS = 30.0, 0.02


def show_after_cell(report: str) -> None:
    """Under the cell that is running, or else the next, as output that comes between cells is often lost."""
    shell = ipython_shell()
    if getattr(shell, "kernel", None) is None:
        return

    def show(_: Any) -> None:
        if isinstance(sys.stderr, io.StringIO):  # the end of a %%capture's body, and not yet of its cell
            return
        shell.events.unregister("post_run_cell", show)
        deadline, folder = time.monotonic() + _PATIENCE_SECONDS, os.path.dirname(report)
        while not os.path.exists(report) and os.path.exists(folder) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        with contextlib.suppress(OSError), open(report, encoding="utf-8") as file:
            sys.stderr.write(file.read())

    shell.events.register("post_run_cell", show)
