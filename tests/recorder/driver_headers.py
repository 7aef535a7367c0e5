"""The recorder's table of driver functions, and the headers that it is checked against."""

import re
import shutil
from pathlib import Path

from recorder_rig import HERE, NATIVE

_ROW = re.compile(r"^(WRAPPED|STREAMED|CALLED)\((\w+), (?:(_pt..), )?(\w+), (\d+), (\(.*\))\)$", re.MULTILINE)
ROWS = _ROW.findall((NATIVE / "driver/entry_points.def").read_text())
NEWEST_CHECKED = int(
    re.search(r"NEWEST_CHECKED_VERSION = (\d+)", (NATIVE / "hooks/lookups.c").read_text())[1]
)


def find_headers():
    nvcc = shutil.which("nvcc")
    folders = sorted((HERE.parents[1] / ".tools").glob("headers-*/nvidia/*/include"))
    folders += [Path(nvcc).resolve().parent.parent / "include"] if nvcc else []
    for folder in [*folders, Path("/usr/local/cuda/include")]:
        header = (folder / "cuda.h").read_text() if (folder / "cudaTypedefs.h").exists() else ""
        version = re.search(r"define CUDA_VERSION (\d+)", header)
        if version and int(version[1]) >= NEWEST_CHECKED:
            return folder
    return None
