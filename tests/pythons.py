"""Every CPython that can be found: on PATH, in pyenv or uv, or named in TRACER_TEST_PYTHONS as in PATH."""

import os
import re
import subprocess
import sys
from pathlib import Path

DESCRIBE = "import ctypes, sys; print('%d.%d' % sys.version_info[:2] + sys.abiflags.strip('d'))"


def interpreters():
    """One of each release and kind of build."""
    named = [sys.executable, *filter(None, os.environ.get("TRACER_TEST_PYTHONS", "").split(os.pathsep))]
    folders = [Path(folder) for folder in os.get_exec_path() if "shims" not in folder]
    for pattern in (".pyenv/versions/*/bin", ".local/share/uv/python/*/bin"):
        folders += sorted(Path.home().glob(pattern))
    found = {}
    for path in (path for folder in folders for path in folder.glob("python3.*")):
        if re.fullmatch(r"python3\.(9|\d\d)t?", path.name):
            found.setdefault(path.name, path)
    builds = {}
    for path in [*named, *found.values()]:
        described = subprocess.run(
            [path, "-I", "-c", DESCRIBE], capture_output=True, text=True, check=path in named
        )
        if described.returncode == 0:
            builds.setdefault(described.stdout.strip(), path)
    return builds


PYTHONS = interpreters()
