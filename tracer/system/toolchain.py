"""Finding NVIDIA's programs, wherever they were installed."""

import glob
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from tracer.errors import TracerError

_CONDA = "install the CUDA toolkit and set CUDA_HOME, or run `conda install -c conda-forge {}`"
REMEDIES = {
    "cuda-gdb": _CONDA.format("cuda-gdb"),
    "nvdisasm": _CONDA.format("cuda-nvdisasm") + " or `pip install nvidia-cuda-nvdisasm`",
    "cuobjdump": _CONDA.format("cuda-cuobjdump") + " or `pip install nvidia-cuda-cuobjdump`",
    "compute-sanitizer": _CONDA.format("cuda-sanitizer-api"),
    "nvcc": _CONDA.format("cuda-nvcc"),
    "ptxas": _CONDA.format("cuda-nvcc-tools") + " or `pip install nvidia-cuda-nvcc`",
    "addr2line": "install binutils",
}


def search_path() -> str:
    """PATH, then the toolkit's folders, conda's, NVIDIA's wheels, and the toolkit's usual places."""
    roots = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    folders = [*os.get_exec_path(), *(f"{root}/bin" for root in [*roots, sys.prefix] if root)]
    folders += sorted(glob.glob(glob.escape(sysconfig.get_path("purelib")) + "/nvidia/*/bin"))
    return os.pathsep.join([*folders, "/usr/local/cuda/bin", "/opt/cuda/bin"])


def find(program: str) -> Path | None:
    found = shutil.which(program, path=search_path())
    return Path(found).absolute() if found else None


def require(program: str) -> Path:
    found = find(program)
    if found is None:
        raise TracerError(f"{program} was not found on PATH or under CUDA_HOME", REMEDIES[program])
    return found
