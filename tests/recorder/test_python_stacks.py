"""Python stacks, against Python's own account of them.

TRACER_TEST_PYTHONS names more interpreters to try, separated as in PATH.
"""

import json
import os
import signal
import sys

import pytest
from recorder_rig import HERE

from tracer.session.ledger import Allocation

PROGRAM = HERE / "programs" / "python_stacks.py"
PYTHONS = [sys.executable, *filter(None, os.environ.get("TRACER_TEST_PYTHONS", "").split(os.pathsep))]
pytestmark = pytest.mark.parametrize("python", PYTHONS)


def python_frames(stack):
    return [[frame.function, frame.file, frame.line] for frame in stack if frame.language == "python"]


def recorded_and_expected(rig, python, scenario):
    run = rig.run([python, "-I", PROGRAM, scenario])
    ledger = run.recording.ledger
    allocations = [event for event in ledger.events if isinstance(event, Allocation)]
    assert allocations and not run.recording.uses_pool
    return {str(event.size): python_frames(ledger.stack_of(event)) for event in allocations}, json.loads(
        run.output
    )


@pytest.mark.parametrize("scenario", ["shapes", "names", "reused_code"])
def test_stacks_are_those_that_python_reports(plain, python, scenario):
    recorded, expected = recorded_and_expected(plain, python, scenario)
    assert recorded == expected


def test_a_very_deep_stack_keeps_its_innermost_frames(plain, python):
    recorded, expected = recorded_and_expected(plain, python, "recurse_far")
    assert recorded["1"] == expected["1"][:256]


def test_a_host_crash_has_its_python_stack(plain, python):
    run = plain.run([python, "-I", PROGRAM, "crash"], status=-signal.SIGSEGV)
    assert python_frames(run.recording.crash.stack) == json.loads(run.output)
