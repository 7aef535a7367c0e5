"""Sessions from a real GPU. They are recorded anew at times, so pin no address or pid."""

import dataclasses
import os
from functools import cache
from pathlib import Path

from tracer.replaying import replay
from tracer.session import file

SAMPLES = Path(__file__).parents[2] / "samples"
FOLDER = Path(os.environ.get("TRACER_TEST_SESSIONS", SAMPLES / "sessions"))
ALL = sorted(path.stem for path in FOLDER.glob("*.tracer"))
FAULTS = [name for name in ALL if file.load(FOLDER / f"{name}.tracer").outcome == "gpu-fault"]
# The other builds of a sample have a suffix, as in expert_router.debug.
OPTIMISED = [name for name in FAULTS if "." not in name]


def path(name):
    return FOLDER / f"{name}.tracer"


def evidence(name):
    return file.load(path(name))


@cache
def _explained(name):
    return replay(path(name))


def finding(name):
    return dataclasses.replace(_explained(name))


def marked_line(sample, text):
    """The number of the one line of a sample that holds `text`."""
    lines = (SAMPLES / sample).read_text().split("\n")
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number
