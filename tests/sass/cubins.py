"""Compiles CUDA source to the code that a session would hold, and packs it so that tests need no nvcc."""

import lzma
import subprocess

import msgspec

from tracer.binaries.cubin import Cubin
from tracer.binaries.modules import Module, collect
from tracer.session.code import Code
from tracer.session.memory import Segment, Space

BUILDS = {f"sm_{n}": [f"-arch=sm_{n}"] for n in (75, 80, 86, 89, 90, 100, 120)} | {
    "sm_90-G": ["-arch=sm_90", "-G"]
}


class Build(msgspec.Struct):
    code: Code
    banks: dict[str, list[Segment]]  # each kernel's fixed constant banks


def compile_cubin(source, cubin, *flags):
    subprocess.run(["nvcc", "-cubin", "-w", *flags, "-o", cubin, source], check=True, capture_output=True)
    return cubin


def read_build(path, kernels):
    """The kernels and all that they call, with no line information, which would name local paths."""
    module = Module(Cubin(path.read_bytes()), loaded=False)
    for kernel in kernels:
        module.want(kernel)
    code = collect([module])
    for function in code.functions:
        function.chains, function.chain_of = [], []
    banks = {
        kernel: [
            Segment(Space("constant", bank=n), 0, data) for n, data in module.fixed_banks(kernel).items()
        ]
        for kernel in kernels
    }
    return Build(code, banks)


def pack(value, path):
    path.write_bytes(lzma.compress(msgspec.msgpack.encode(value), preset=9 | lzma.PRESET_EXTREME))


def unpack(path, kind):
    return msgspec.msgpack.decode(lzma.decompress(path.read_bytes()), type=kind)
