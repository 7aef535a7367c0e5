"""A kernel's code from the binary that launched it, for when no debugger saw it loaded."""

import contextlib
import subprocess
from pathlib import Path

from tracer.binaries.cubin import Cubin
from tracer.binaries.modules import Module, collect
from tracer.capture.gpu.snapshot import with_earlier_kernels
from tracer.capture.host.calls import launching_modules
from tracer.errors import TracerError
from tracer.session.evidence import Evidence
from tracer.system import toolchain
from tracer.system.scratch import private_folder

_MAX_BINARY_BYTES = 256 << 20
_SECONDS = 20


def add_code(evidence: Evidence, kernel: str) -> None:
    modules = launching_modules(evidence.ledger, needs_lines=False) if evidence.ledger else {}
    binary = next((module for module, kernels in modules.items() if kernel in kernels), None)
    try:
        with private_folder() as folder:
            images = _extract(binary, folder) if binary else []
            runnable = _runnable(images, evidence.device.architecture)
            cubin = next((cubin for cubin in runnable if kernel in cubin.functions), None)
            if cubin is None:
                raise TracerError("no cubin for this GPU was found in the binary that launched it")
            module = Module(cubin, loaded=False)
            module.want(kernel)
            evidence.code = collect(with_earlier_kernels(module, [], evidence))
    except TracerError as error:
        evidence.gaps.append(f"the kernel's code: {error.problem}")
        return
    evidence.memory.segments += module.fixed_segments(kernel)


def _extract(binary: Path, folder: Path) -> list[Path]:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if binary.stat().st_size <= _MAX_BINARY_BYTES:
            command = [str(toolchain.require("cuobjdump")), "-xelf", "all", str(binary)]
            subprocess.run(command, cwd=folder, capture_output=True, timeout=_SECONDS, check=False)
    return sorted(folder.glob("*.cubin"))


def _runnable(images: list[Path], architecture: int | None) -> list[Cubin]:
    """As the driver chooses: the same major version, and the highest minor one that the GPU has."""
    cubins = sorted((Cubin(path.read_bytes()) for path in images), key=lambda cubin: -cubin.architecture)
    return [
        c for c in cubins if architecture is None or architecture // 10 * 10 <= c.architecture <= architecture
    ]
