"""Python stacks, against Python's own account of them, on every CPython that can be found."""

import json
import signal

import pytest
from pythons import PYTHONS
from recorder_rig import HERE

from tracer.session.ledger import Allocation

PROGRAM = HERE / "programs" / "python_stacks.py"
READ = {"3.10", "3.11", "3.12", "3.13", "3.14", "3.15"}  # any other build must run unharmed, with no frames
pytestmark = pytest.mark.parametrize("build", sorted(PYTHONS))


def python_frames(stack):
    return [[frame.function, frame.file, frame.line] for frame in stack if frame.language == "python"]


def recorded_and_expected(rig, build, scenario):
    run = rig.run([PYTHONS[build], "-I", PROGRAM, scenario])
    recording = run.recording
    allocations = [event for event in recording.ledger.events if isinstance(event, Allocation)]
    assert allocations and not recording.uses_pool
    recorded = {str(event.size): python_frames(recording.ledger.stack_of(event)) for event in allocations}
    return recorded, {size: stack if build in READ else [] for size, stack in json.loads(run.output).items()}


@pytest.mark.parametrize(
    "scenario",
    ["shapes", "names", "reused_code", "racing_threads", "traced", "unwinding", "shut_down_under_daemons"],
)
def test_stacks_are_those_that_python_reports(plain, build, scenario):
    recorded, expected = recorded_and_expected(plain, build, scenario)
    assert recorded == expected


def test_a_very_deep_stack_keeps_its_innermost_frames(plain, build):
    recorded, expected = recorded_and_expected(plain, build, "recurse_far")
    assert recorded["1"] == expected["1"][:256]


def test_each_call_of_a_module_names_it(plain, build):
    run = plain.run([PYTHONS[build], "-I", PROGRAM, "modules"])
    ledger = run.recording.ledger
    allocations = [event for event in ledger.events if isinstance(event, Allocation)]
    owners = {
        str(a.size): [f.owner for f in ledger.stack_of(a) if f.language == "python"] for a in allocations
    }
    assert owners == {size: ids if build in READ else [] for size, ids in json.loads(run.output).items()}
    # Two modules at the same depth are called from the same place.
    assert build not in READ or allocations[2].stack == allocations[3].stack


def test_new_modules_at_every_step_leave_room_for_stacks(plain, build):
    recorded, expected = recorded_and_expected(plain, build, "fresh_modules")
    assert recorded == expected


def test_a_host_crash_has_its_python_stack(plain, build):
    run = plain.run([PYTHONS[build], "-I", PROGRAM, "crash"], status=-signal.SIGSEGV)
    assert python_frames(run.recording.crash.stack) == (json.loads(run.output) if build in READ else [])
