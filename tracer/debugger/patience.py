"""How long cuda-gdb may take."""

import contextlib
import os

from tracer.errors import UsageError

PATIENCE_VARIABLE = "TRACER_GDB_TIMEOUT"
_PATIENCE_SECONDS = 45.0


def patience() -> float:
    """The seconds that cuda-gdb may take to open a target or to answer."""
    text = os.environ.get(PATIENCE_VARIABLE) or str(_PATIENCE_SECONDS)
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise UsageError(f"{PATIENCE_VARIABLE} is {text!r}", "set it to a positive number of seconds")
