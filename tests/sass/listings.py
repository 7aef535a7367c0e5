"""The compiled form of the .cu files here. After changing a kernel, with nvcc and nvdisasm:

python tests/sass/listings.py
"""

import hashlib
import re
import tempfile
from functools import cache
from pathlib import Path

from cubins import BUILDS, Build, compile_cubin, pack, read_build, unpack

HERE = Path(__file__).parent
_PACKED = HERE / "listings.msgpack.xz"
_SOURCES = ("idioms", "shapes", "barriers", "spins")


def expectations(source):
    """Each kernel's name, with the forms that the comment above it allows."""
    found = re.findall(r"^(?:// (.*)\n)?KERNEL\((\w+)\)", (HERE / f"{source}.cu").read_text(), re.MULTILINE)
    return {name: comment.split("  or  ") for comment, name in found}


def _digest():
    code = (re.sub(r"//.*|\s", "", (HERE / f"{source}.cu").read_text()) for source in _SOURCES)
    return hashlib.sha256("".join(code).encode()).hexdigest()


@cache
def listings():
    digest, builds = unpack(_PACKED, tuple[str, dict[str, dict[str, Build]]])
    assert digest == _digest(), "a kernel has changed: run tests/sass/listings.py"
    return builds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "code.cubin")
        builds = {
            source: {
                name: read_build(compile_cubin(HERE / f"{source}.cu", cubin, *flags), expectations(source))
                for name, flags in BUILDS.items()
            }
            for source in _SOURCES
        }
    pack((_digest(), builds), _PACKED)
