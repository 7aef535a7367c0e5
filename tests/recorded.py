"""Sessions from a real GPU. They are recorded anew at times, so pin no address or pid."""

import dataclasses
import io
import json
import os
from functools import cache
from pathlib import Path

from answers import SAMPLES, SESSIONS

from tracer.investigation.replaying import replay
from tracer.report.formats import render
from tracer.report.terminal import print_report
from tracer.session import file

FOLDER = Path(os.environ.get("TRACER_TEST_SESSIONS", SESSIONS))
ALL = sorted(path.stem for path in FOLDER.glob("*.tracer"))


def _sorts():
    for name in ALL:
        evidence = file.load(FOLDER / f"{name}.tracer")
        if evidence.outcome == "gpu-fault":
            cause = evidence.first_verdict and evidence.first_verdict.cause
            yield (
                name,
                (cause, frozenset(Path(source).suffix for source in evidence.sources), not evidence.stop),
            )


FAULTS = dict(_sorts())
# For the slower tests: one session of each cause, in each language, with and without a stopped GPU.
# The other builds of a sample have a suffix, as in expert_router.debug.
UNLIKE = sorted({sort: name for name, sort in FAULTS.items() if "." not in name}.values())


def path(name):
    return FOLDER / f"{name}.tracer"


def evidence(name):
    return file.load(path(name))


@cache
def _explained(name):
    return replay(path(name))


def finding(name):
    return dataclasses.replace(_explained(name))


def report(name):
    return json.loads(render(finding(name), ".json"))


def text_of(finding, verbose=True):
    """The terminal report, with each run of white space as one space."""
    stream = io.StringIO()
    print_report(finding, stream, verbose=verbose)
    return " ".join(stream.getvalue().split())


def marked_line(sample, text):
    """The number of the one line of a sample that holds `text`."""
    lines = (SAMPLES / sample).read_text().split("\n")
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number
