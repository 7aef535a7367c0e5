"""Fixtures that run the real command, and check afterwards that it left nothing behind."""

import contextlib
import json
import lzma
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import pytest
from recorder_rig import Rig, compile_c

from tracer.system import toolchain

TESTS = Path(__file__).parent
APP_SOURCE = TESTS / "cli" / "programs" / "app.c"
PATIENCE = 90
COMMAND = [sys.executable, "-m", "tracer"]
_RANK_VARIABLES = ("RANK", "OMPI_", "PMI", "SLURM_")


def packed_core(name):
    return TESTS / "cores" / f"{name}.nvcudmp.xz"


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return result


class Tracer:
    """Runs `tracer` in an empty folder, with a TMPDIR of its own."""

    def __init__(self, root):
        self.folder, self.temporary, self.tools = (root / name for name in ("work", "tmp", "tools"))
        for folder in (self.folder, self.temporary, self.tools):
            folder.mkdir()
        self._mark = f"TEST_MARK={root}\0".encode()
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(_RANK_VARIABLES)},
            "PATH": f"{self.tools}:{os.environ['PATH']}",
            "TMPDIR": str(self.temporary),
            "TEST_MARK": str(root),
            "NO_COLOR": "1",
        }
        self.may_leave_files = False

    def start(self, *words, env=None, before=(), **options):
        """`before` is a command that goes on to run tracer."""
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*before, *COMMAND, *words],
            env={**self.environment, **(env or {})},
            encoding="utf-8",
            errors="surrogateescape",
            start_new_session=True,
            **{"cwd": self.folder, **defaults, **options},
        )

    def finish(self, process, status, input=None):
        output, errors = process.communicate(input, timeout=PATIENCE)
        assert process.returncode == status, (output, errors)
        assert "Traceback" not in (errors or "") and "internal error" not in (errors or ""), errors
        return subprocess.CompletedProcess(process.args, status, output, errors)

    def __call__(self, *words, status=0, input=None, **options):
        options = options if input is None else {"stdin": subprocess.PIPE, **options}
        return self.finish(self.start(*words, **options), status, input)

    def report(self, verb, *words, **options):
        """The JSON report."""
        self(verb, "--json", self.folder / "report.json", "--force", *words, **options)
        return json.loads((self.folder / "report.json").read_text())

    def refusal(self, *words, status=125, **options):
        """The message, which must come with a remedy."""
        errors = self(*words, status=status, **options).stderr
        assert errors.startswith("tracer: ") and "\nhelp: " in errors, errors
        return errors

    def sessions(self):
        return sorted(path.name for path in self.folder.glob("*.tracer"))

    def add_tool(self, name, *command):
        """Puts a program of that name first on PATH."""
        (self.tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (self.tools / name).chmod(0o755)

    def use_stand_in(self, failure="none", at="start", target=()):
        """`target` is a real cuda-gdb, and the core that it is to open in place of attaching."""
        script = TESTS / "debugger" / "stand_in_gdb.py"
        self.add_tool(
            "cuda-gdb", sys.executable, "-I", script, failure, at, self.tools / "failed", *target, "--"
        )

    def wait_for_stand_in(self):
        """Its process id, once it has reached its failure."""
        failed = self.tools / "failed"
        return int(wait_for(lambda: failed.exists() and failed.read_text()))

    def importing_from(self, folder):
        """The variable that puts it first on Python's path."""
        paths = [str(folder), self.environment.get("PYTHONPATH")]
        return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def end_while_loading(self, *words):
        """Sends SIGTERM to a run that cannot import its analysis, as on a stalled file system."""
        packages, stalled = self.tools / "stalling", self.tools / "stalled"
        packages.mkdir()
        (packages / "rich.py").write_text(f"import time; open({str(stalled)!r}, 'w'); time.sleep(1000)")
        process = self.start("run", *words, env=self.importing_from(packages))
        assert wait_for(stalled.exists)
        process.terminate()
        self.finish(process, 70)

    def running(self):
        """The processes that this object started, directly or not."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                found += [int(path.parent.name)] if self._mark in path.read_bytes() else []
        return found

    def close(self):
        # What tracer cannot end, as it was killed itself, the kernel takes a moment over.
        wait_for(lambda: not self.running(), seconds=5)
        left = self.running()
        for pid in left:
            os.kill(pid, signal.SIGKILL)
        assert left == []
        litter = [path for path in self.temporary.rglob("*") if path.name != "cuda-dbg"]
        assert self.may_leave_files or litter + list(self.folder.glob(".*")) == []


@pytest.fixture
def tracer(tmp_path):
    with contextlib.closing(Tracer(tmp_path)) as tracer:
        yield tracer


@pytest.fixture(scope="session")
def stub(tmp_path_factory):
    """The stub driver, with `app` built against it."""
    rig = Rig(tmp_path_factory.mktemp("stub"))
    headers = TESTS / "recorder" / "programs"
    rig.app = compile_c(rig.folder / "app", "-O0", "-rdynamic", f"-I{headers}", APP_SOURCE, rig.driver)
    return rig


@pytest.fixture
def app(tracer, stub):
    """A program for the stub driver. At its faults, a stand-in for cuda-gdb gives up at once."""
    tracer.environment["LD_LIBRARY_PATH"] = str(stub.folder)
    tracer.use_stand_in("exit")
    return stub.app


@pytest.fixture
def python_app(tracer, app):
    """Python programs can then import `stub_gpu`, as an installed package."""
    packages = tracer.tools / "site-packages"
    packages.mkdir()
    shutil.copy(APP_SOURCE.with_name("stub_gpu.py"), packages)
    tracer.environment |= tracer.importing_from(packages)


@pytest.fixture(scope="session")
def cuda_gdb():
    return toolchain.find("cuda-gdb") or pytest.skip("needs cuda-gdb")


def unpacked_core(name, folder):
    path = folder / f"{name}.nvcudmp"
    path.write_bytes(lzma.decompress(packed_core(name).read_bytes()))
    return path


@pytest.fixture(scope="session")
def core(tmp_path_factory):
    return unpacked_core("expert_router", tmp_path_factory.mktemp("core"))


@pytest.fixture(scope="session")
def misaligned_core(tmp_path_factory):
    return unpacked_core("rms_norm", tmp_path_factory.mktemp("core"))


@pytest.fixture(params=["attach", "launch"])
def method(request, tracer, app):
    """The options of `run` for each way to watch a program. Any gdb can start one that needs no GPU."""
    if request.param == "attach":
        return ()
    (tracer.tools / "cuda-gdb").unlink()
    (tracer.tools / "cuda-gdb").symlink_to(shutil.which("gdb") or pytest.skip("needs gdb"))
    return ("--under-debugger",)


def on_terminal(tracer, *command):
    environment = {**tracer.environment, "PS1": "$ ", "TERM": "dumb", "HISTFILE": ""}
    words = list(map(str, command))
    return pexpect.spawn(
        words[0], words[1:], cwd=tracer.folder, env=environment, encoding="utf-8", timeout=PATIENCE
    )


def line_of(text):
    """The line of app.c that holds `text`."""
    return next(n for n, line in enumerate(APP_SOURCE.read_text().splitlines(), 1) if text in line)
