"""example: tracer demo

With a GPU, nvcc and cuda-gdb, builds a faulty sample and traces it. Otherwise replays a session of
that sample that was recorded on a real GPU.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from tracer.capture.gpu.device_facts import DeviceQuery
from tracer.capture.options import RunOptions
from tracer.capture.running.run import run
from tracer.cli import outputs
from tracer.errors import TracerError
from tracer.investigation.examination import Examination
from tracer.investigation.replaying import replay
from tracer.investigation.saving import SessionWriter
from tracer.report.progress import Progress
from tracer.system import toolchain
from tracer.system.resources import bundled
from tracer.system.scratch import private_folder

_SAMPLE = "expert_router"
_SECONDS = 120


def configure(parser: argparse.ArgumentParser) -> None:
    outputs.add_arguments(parser, saves_session=False)


def execute(arguments: argparse.Namespace) -> int:
    outputs.check(arguments, stdout_is_free=True)
    missing = [tool for tool in ("nvcc", "cuda-gdb", "nvdisasm") if not toolchain.find(tool)]
    lacking = "no GPU" if not DeviceQuery().result(_SECONDS) else f"no {missing[0]}" if missing else None
    if lacking:
        session = bundled(f"samples/sessions/{_SAMPLE}.tracer")
        finding = replay(session)
        recording = f"a session recorded on an {finding.device_name}"
        print(f"tracer: this machine has {lacking}, so this replays {recording}\n", file=sys.stderr)
        outputs.emit(finding, arguments, sys.stdout, session)
        return 0
    writer = SessionWriter(None, _SAMPLE)
    with private_folder() as folder, Progress(sys.stderr) as progress:
        examination = Examination(writer, progress.update, lambda *_: None)
        run(RunOptions((str(_build(folder)),), kill_on_fault=True), lambda: examination)
    if examination.finding is None:
        raise TracerError("tracer was asked to end before the analysis had finished")
    finding = examination.finding
    finding.notes += filter(None, [writer.problem])
    outputs.emit(finding, arguments, sys.stdout, writer.path)
    return 0


def _build(folder: Path) -> Path:
    # A copy, as a source inside an installed package would be taken for a library's.
    source = Path(shutil.copy(bundled(f"samples/{_SAMPLE}.cu"), folder))
    flags = ["-arch=native", "-O3", "-g", "-lineinfo", source.name, "-o", _SAMPLE]
    print(f"$ nvcc {' '.join(flags)}\n$ tracer run ./{_SAMPLE}\n", file=sys.stderr)
    if subprocess.run([toolchain.require("nvcc"), *flags], cwd=folder, check=False).returncode:
        raise TracerError("nvcc could not build the sample", "run `tracer doctor`")
    return folder / _SAMPLE
