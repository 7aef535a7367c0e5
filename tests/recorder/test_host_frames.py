"""The variables of saved frames, against the values that the programs are known to have."""

import os
import shutil
import subprocess
import sys

import pytest
from command_line import wait_for
from pythons import PYTHONS
from recorder_rig import HERE, NATIVE, compile_c
from test_python_stacks import READ

from tracer.binaries.symbols import symbolise
from tracer.capture.host.declarations import Declarations
from tracer.capture.host.variables import read_frames
from tracer.errors import TracerError
from tracer.recorder.thread_snapshots import snapshot_paths
from tracer.session.ledger import Call
from tracer.session.places import is_users

PROGRAMS = HERE / "programs"
ARMED = {"env": {"CUDA_DEVICE_WAITS_ON_EXCEPTION": "1"}, "armed": True}
BUILDS = {"g++ -O0": [], "g++ -O3": [], "nvcc -O3": ["-x", "cu"]}
native = pytest.mark.skipif(os.uname().machine != "x86_64", reason="native frames are saved on x86-64")


def faulted(rig, command):
    """The driver's own thread announces the fault, and so saves the one that waits in the driver."""
    with rig.start(command, **ARMED) as run:
        run.notice().release(700)
        assert run.finish() == 0, run.errors
    return run


def frames_of(run):
    return read_frames(run.directory, run.process.pid)[0]


def line_of(name, text):
    return next(n for n, line in enumerate((PROGRAMS / name).read_text().splitlines(), 1) if text in line)


@pytest.fixture(scope="module", params=BUILDS)
def built(request, plain, cuda_gdb, tmp_path_factory):
    compiler, level = request.param.split()
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    path = tmp_path_factory.mktemp("built") / f"host frames{level}"
    flags = [level, "-g", "-std=c++17", *BUILDS[request.param], "-o", path]
    subprocess.run([compiler, *flags, PROGRAMS / "host_frames.cpp", "-Xlinker", plain.driver], check=True)
    return path


@native
@pytest.mark.parametrize("way", ["held", "on a second thread", "given its error"])
def test_values_are_those_that_the_program_prints(plain, built, way):
    command = [built, "11", *(["thread"] if way == "on a second thread" else [])]
    run = plain.run(command) if way == "given its error" else faulted(plain, command)
    frames, missing = frames_of(run), set()
    for function, key, value in map(str.split, run.output.splitlines()):
        named = [
            f for f in frames if function in f.function and ("lambda" in f.function) == ("(" in function)
        ]
        found = [frame.variables[key] for frame in named if frame.variables.get(key) is not None]
        assert named and (not found or float(value) in found), (function, key)
        missing |= set() if found else {function}
    assert missing <= (set() if built.name.endswith("-O0") else {"descend", "operator()"})


@native
def test_frames_are_the_ledgers_and_hold_only_initialised_numbers(plain, built):
    run = faulted(plain, [built, "11"])
    frames, ledger = frames_of(run), run.recording.ledger
    stack = symbolise({0: ledger.stack_of(run.events(Call)[-1])})[0]
    assert [(f.function, f.file, f.line) for f in frames] == [
        (f.function, f.file, f.line) for f in stack if is_users(f.file)
    ]
    keys = {key for frame in frames for key in frame.variables}
    assert not keys & {"later", "deeper", "plan.tile", "plan.name", "plan.tag[0]", "plan.broken.width"}
    variables = next(frame.variables for frame in frames if frame.function == "run(int)")
    assert (repr(variables["plan.scale"]), repr(variables["plan.bits"])) == ("2.0", "15")


@native
def test_a_launching_thread_is_saved_when_it_comes_to_the_closed_gate(rig, cuda_gdb):
    with rig.start("armed launcher_comes_late 42", **ARMED) as run:
        notice = run.notice()
        assert not snapshot_paths(run.directory, run.process.pid)
        print("A", file=run.process.stdin, flush=True)
        assert wait_for(lambda: snapshot_paths(run.directory, run.process.pid))
        notice.release(700)
        assert run.finish() == 0
    frame = next(frame for frame in frames_of(run) if frame.function == "scenario_launcher_comes_late")
    assert (frame.line, frame.variables["typed"]) == (line_of("armed.c", "    cuStreamQuery("), ord("A"))


def test_a_run_with_no_fault_saves_nothing(plain):
    run = plain.run("armed count_probes 0")
    assert read_frames(run.directory, run.process.pid) == {}


def test_a_snapshot_that_is_cut_short_is_refused(plain):
    run = faulted(plain, "armed later_calls")
    os.truncate(snapshot_paths(run.directory, run.process.pid)[0], 1000)
    with pytest.raises(TracerError, match="cannot read the snapshot"):
        frames_of(run)


@native
def test_a_watchpoint_gives_the_stores_own_line_and_registers(cuda_gdb, tmp_path):
    sources = [
        NATIVE / name for name in ("base/process.c", "snapshots/frames.c", "snapshots/frames_memory.c")
    ]
    program = compile_c(tmp_path / "watched", "-O2", PROGRAMS / "watched_store.c", *sources)
    with subprocess.Popen([program], env={"TRACER_DIRECTORY": str(tmp_path)}) as process:
        if process.wait() == 77:
            pytest.skip("this kernel gives no hardware watchpoints")
    frames = read_frames(tmp_path, process.pid)
    store, copy = frames[1][0], frames[2][0]
    assert store.line == line_of("watched_store.c", "the store */")
    assert {"i": 5, "count": 20, "scale": 1.5}.items() <= store.variables.items()
    assert (copy.line, copy.variables["bytes"]) == (line_of("watched_store.c", "the copy */"), 200)


SCOPES = """void f(int argument) {
    int early = 1, *pointer, table[2];
    for (int i = 0; i < 2; i++) here(3);
    for (int k = count(); k < 2; k++) here(4);
    int result = here(5);
    for (auto [key, value] : pairs) {
        int wrapped =
            here(8);
        int early = 2;
    }
    if (int found = find()) {
        kernel<<<1, 1>>>(here(12));
    }
}
"""


@pytest.mark.parametrize(
    ("line", "ready"),
    [
        (3, "early i"),
        (4, "early"),
        (5, "early"),
        (8, "result key value"),
        (12, "early result found"),
    ],
)
def test_a_local_counts_once_its_declaration_has_run(line, ready):
    assert Declarations(SCOPES).scope_at(line).initialised == {
        "f",
        "argument",
        "pointer",
        "table",
        *ready.split(),
    }


@pytest.mark.parametrize("way", ["held", "given its error", "beside a busy thread"])
@pytest.mark.parametrize("build", sorted(PYTHONS))
def test_python_frames_hold_their_numbers(plain, build, way):
    command = [PYTHONS[build], "-I", PROGRAMS / "python_locals.py", *(["churn"] if "busy" in way else [])]
    run = plain.run(command) if way == "given its error" else faulted(plain, command)
    frames = frames_of(run)
    stack = run.recording.ledger.stack_of(run.events(Call)[-1])
    assert [(f.function, f.file, f.line) for f in frames] == [
        (f.function, f.file, f.line) for f in stack if f.language == "python"
    ]
    if build not in READ:
        return
    launch, forward, train, module = (frame.variables for frame in frames)
    assert launch.pop("driver._handle") and launch == {"rows": 7}
    layer = {"width": 64, "shape.size()": 2, "shape[0]": 64, "shape[1]": 3}
    assert forward == {"rows": 7, "scale": 0.5, "VOCABULARY": 50257} | {
        f"self.{k}": v for k, v in layer.items()
    }
    assert train == {
        "größe": 8,
        "zero": 0,
        "negative": -(2**40),
        "large": 2**64 - 1,
        "flag": 1,
        "batches.size()": 100,
        "steps.size()": 3,
        "steps[0]": 4,
        "steps[2]": 6.0,
        "args.batch": 32,
        "config.heads": 12,
        "options.depth": 2,
        "inspected.extra": 1,
        **{f"inspected.{key}": 9 if value == 64 else value for key, value in layer.items()},
    }
    assert {"VOCABULARY": 50257, "width": -1, "unnamed": 5, "epoch": 3}.items() <= module.items()


def test_numpy_gives_scalars_and_shapes(plain, tmp_path):
    script = tmp_path / "script.py"
    names = (
        "import numpy as np; a, b, c, grid = np.int64(-3), np.int32(-4), np.float64(2), np.zeros((5, 6))\n"
    )
    script.write_text(names + (PROGRAMS / "python_locals.py").read_text())
    expected = {"a": -3, "b": -4, "c": 2.0, "grid.shape[0]": 5, "grid.shape[1]": 6}
    assert expected.items() <= frames_of(faulted(plain, [sys.executable, script]))[-1].variables.items()
