"""Turns the code that a process saved into a module."""

import os
import subprocess
from pathlib import Path

from tracer.binaries.cubin import Cubin
from tracer.binaries.modules import Module
from tracer.errors import TracerError
from tracer.system import toolchain

_SECONDS = 60


def is_ptx(image: Path) -> bool:
    with image.open("rb") as file:
        return file.read(4) != b"\x7fELF"


def module_of(image: Path, architecture: int) -> Module:
    cubin = _compiled(image, architecture) if is_ptx(image) else image
    return Module(Cubin(cubin.read_bytes()), loaded=False)


def _compiled(image: Path, architecture: int) -> Path:
    """The driver's own compiler may choose other instructions, which make the same accesses."""
    cubin = image.with_suffix(".cubin")
    if cubin.exists():
        return cubin
    text = image.read_bytes().partition(b"\0")[0]
    source, output = (image.with_suffix(f".{os.getpid()}.{kind}") for kind in ("ptx", "partial"))
    source.write_bytes(text)
    target = next((line for line in text.splitlines() if line.startswith(b".target")), b"")
    suffix = "a" if b"%da" % architecture in target else ""
    lines = "--device-debug" if b"debug" in target else "--generate-line-info"
    command = [
        str(toolchain.require("ptxas")),
        f"-arch=sm_{architecture}{suffix}",
        lines,
        "-o",
        output,
        source,
    ]
    try:
        subprocess.run(list(map(str, command)), capture_output=True, timeout=_SECONDS, check=True)
    except subprocess.SubprocessError as error:
        raise TracerError(f"ptxas could not compile the kernel's PTX: {error}") from error
    return output.replace(cubin)
