"""Builds the recorder and the stub driver, and runs programs between the two."""

import os
import re
import select
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from tracer.recorder import Listener, Settings, environment, ledgers, library_path, read_ledger
from tracer.system import toolchain

HERE = Path(__file__).parent
NATIVE = HERE.parent.parent / "tracer" / "recorder" / "native"
PATIENCE = 30


def compile_c(output, *words, sanitize="", compiler="gcc"):
    flags = ["-g", "-O1", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread"]
    flags += [f"-I{NATIVE}", f"-I{HERE / 'stub'}", *([f"-fsanitize={sanitize}"] if sanitize else [])]
    subprocess.run([compiler, *flags, "-o", output, *words, "-ldl"], check=True)
    return output


def _nvcc():
    return toolchain.find("nvcc") or pytest.skip("needs nvcc")


@dataclass
class Run:
    process: subprocess.Popen
    directory: Path
    listener: Listener
    output: str = ""
    errors: str = ""

    def notice(self, wait=PATIENCE):
        return self.listener.accept() if select.select([self.listener], [], [], wait)[0] else None

    def finish(self):
        self.output, self.errors = self.process.communicate(timeout=PATIENCE)
        assert "Sanitizer" not in self.errors and "runtime error" not in self.errors, self.errors
        return self.process.returncode

    def is_held(self):
        try:
            self.process.wait(0.2)
        except subprocess.TimeoutExpired:
            return True
        return False

    @property
    def path(self):
        return ledgers(self.directory)[self.process.pid]

    @property
    def recording(self):
        return read_ledger(self.path)

    def events(self, *kinds):
        return [event for event in self.recording.ledger.events if not kinds or isinstance(event, kinds)]


class Rig:
    """`sanitize` is what -fsanitize takes, for the recorder, the stub and the programs alike."""

    def __init__(self, folder, sanitize=""):
        self.folder = folder
        self.sanitize = sanitize
        self.library = library_path()
        self.preload = []
        if sanitize:
            build = folder / "build"
            configure = [
                "cmake",
                "-S",
                NATIVE,
                "-B",
                build,
                f"-DSANITIZE={sanitize}",
                "-DCMAKE_BUILD_TYPE=Debug",
                "-DWERROR=ON",
            ]
            subprocess.run(configure, check=True, capture_output=True)
            subprocess.run(["cmake", "--build", build, "-j2"], check=True, capture_output=True)
            self.library = build / self.library.name
            runtime = f"-print-file-name=lib{sanitize[0]}san.so"
            self.preload = [subprocess.check_output(["gcc", runtime], text=True).strip()]
        shared = ["-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libcuda.so.1"]
        sources = sorted((HERE / "stub").glob("*.c"))
        self.driver = compile_c(folder / "libcuda.so.1", *shared, *sources, sanitize=sanitize)

    def program(self, name):
        path = self.folder / name
        if not path.exists():
            source = HERE / "programs" / f"{name}.c"
            compile_c(path, "-rdynamic", source, self.driver, sanitize=self.sanitize)
        return path

    @cached_property
    def runtime(self):
        """The stand-in for libcudart. It has its own folder, so that only programs built for it find it."""
        path = self.folder / "runtime" / "libcudart.so.13"
        path.parent.mkdir()
        path.with_name("libcudart.so").symlink_to(path.name)
        shared = ["-shared", "-fPIC", f"-Wl,-Bsymbolic,--no-undefined,--default-symver,-soname,{path.name}"]
        sources = sorted((HERE / "stub" / "runtime").glob("*.c"))
        # nvcc may be a script, so only it knows where its headers are.
        plan = subprocess.run([_nvcc(), "--dryrun", "-c", sources[0]], capture_output=True, text=True).stderr
        headers = ["-isystem", re.search(r'INCLUDES="-I([^"]+)"', plan)[1]]
        return compile_c(path, *shared, *headers, *sources, self.driver, sanitize=self.sanitize)

    def cuda_program(self, source, *flags):
        """Builds a .cu file, to run as `[program, *words]`. Its kernels are launched, and do nothing."""
        path = Path(tempfile.mkdtemp(dir=self.folder)) / Path(source).stem
        link = f"-rpath,{self.runtime.parent},-rpath-link,{self.folder}"
        words = ["-arch=sm_90", "-g", "-lineinfo", "-cudart=shared", f"-L{self.runtime.parent}"]
        words += ["-Xlinker", link]
        subprocess.run([_nvcc(), source, *words, *flags, "-o", path], check=True)
        return path

    @contextmanager
    def start(self, command, env=None, directory=None, **settings):
        """`command` is a list of words, or "program scenario number"."""
        if isinstance(command, str):
            name, *words = command.split()
            command = [self.program(name), *words]
        directory = directory or Path(tempfile.mkdtemp(dir=self.folder))
        base = {**os.environ, "LD_LIBRARY_PATH": str(self.folder), **(env or {})}
        base["ASAN_OPTIONS"] = "detect_leaks=0"  # the recorder's tables live in pages that it cannot see
        base["TSAN_OPTIONS"] = "atexit_sleep_ms=0"
        variables = environment(directory, Settings(**{"memcheck": "off", **settings}), base)
        if self.sanitize:
            variables["LD_PRELOAD"] = ":".join([*self.preload, str(self.library)])
            # ThreadSanitizer cannot start under the wide address randomisation of recent kernels.
            command = [
                shutil.which("setarch"),
                "-R",
                "env",
                f"LD_PRELOAD={variables.pop('LD_PRELOAD')}",
                *command,
            ]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with (
            Listener(directory) as listener,
            subprocess.Popen(command, env=variables, text=True, **pipes) as child,
        ):
            try:
                yield Run(child, directory, listener)
            finally:
                child.kill()

    def run(self, command, status=0, **options):
        with self.start(command, **{"hold": False, **options}) as run:
            assert run.finish() == status, run.output + run.errors
        return run


def source_line(frame):
    """The text of the line that a native frame stands for, by binutils."""
    place = subprocess.check_output(["addr2line", "-e", frame.module, hex(frame.offset)], text=True)
    file, line = place.split()[0].rsplit(":", 1)
    return Path(file).read_text().splitlines()[int(line) - 1]
