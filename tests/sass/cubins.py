"""Compiles CUDA source to the code that a session would hold."""

import subprocess
from pathlib import Path

from tracer.capture.cubin import Cubin
from tracer.capture.modules import Module, collect
from tracer.session.memory import Segment, Space


def compile_cubin(source: Path, cubin: Path, *flags: str) -> Path:
    subprocess.run(["nvcc", "-cubin", "-w", *flags, "-o", cubin, source], check=True, capture_output=True)
    return cubin


def read_kernel(cubin: Cubin, kernel: str):
    """A kernel's code with all that it calls, and its fixed constant banks."""
    module = Module(cubin, loaded=False)
    module.want(kernel)
    banks = [
        Segment(Space("constant", bank=bank), 0, data) for bank, data in module.fixed_banks(kernel).items()
    ]
    return collect([module]), banks
