"""Python stacks, against Python's own account of them, on every CPython that can be found.

The search covers PATH, pyenv, uv, and the programs that TRACER_TEST_PYTHONS names, separated as in PATH.
"""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from recorder_rig import HERE

from tracer.session.ledger import Allocation

PROGRAM = HERE / "programs" / "python_stacks.py"
READ = {"3.10", "3.11", "3.12", "3.13", "3.14", "3.15"}  # any other build must run unharmed, with no frames
DESCRIBE = "import ctypes, sys; print('%d.%d' % sys.version_info[:2] + sys.abiflags.strip('d'))"


def interpreters():
    """One of each release and kind of build."""
    named = [sys.executable, *filter(None, os.environ.get("TRACER_TEST_PYTHONS", "").split(os.pathsep))]
    folders = [Path(folder) for folder in os.get_exec_path() if "shims" not in folder]
    for pattern in (".pyenv/versions/*/bin", ".local/share/uv/python/*/bin"):
        folders += sorted(Path.home().glob(pattern))
    found = {}
    for path in (path for folder in folders for path in folder.glob("python3.*")):
        if re.fullmatch(r"python3\.(9|\d\d)t?", path.name):
            found.setdefault(path.name, path)
    builds = {}
    for path in [*named, *found.values()]:
        described = subprocess.run(
            [path, "-I", "-c", DESCRIBE], capture_output=True, text=True, check=path in named
        )
        if described.returncode == 0:
            builds.setdefault(described.stdout.strip(), path)
    return builds


PYTHONS = interpreters()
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
