"""What tracer asks of this run, and the files in which the answers go."""

import json
import os
import re
import threading
import traceback
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ["TRACER_OPERATORS"])
_asked = json.loads((FOLDER / "request").read_bytes())

LIBRARY_FILE = re.compile(_asked["library_file"])
KILLS: bool = _asked["kills"]  # the program must not run on after its fault
LOADS: list[tuple[int, int]] = _asked["loads"]
"""What the first run's kernel had read: a byte offset in some tensor's storage, and the number there."""


def write(name: str, content: Any) -> None:
    """Another process reads it as soon as it is there."""
    draft = FOLDER / f"draft.{name}"
    draft.write_text(json.dumps(content))
    draft.replace(FOLDER / name)


def write_problem() -> None:
    """The exception that is being handled."""
    write(f"problem.{threading.get_native_id()}", traceback.format_exc())
