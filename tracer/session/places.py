"""Places in source code, on the host and on the device alike."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

Dim3 = tuple[int, int, int]

_GENERATED_FILE = re.compile(r"/(?P<folder>[a-z2-7]{2})/c(?P=folder)[a-z2-7]{49}\.py$")
LIBRARY_FILE = re.compile(
    r"^/usr/(include|lib|lib64|src)/|^<(?!ipython-input-)|^\?\?$"
    r"|/(site|dist)-packages/|/lib/python3\.\d+t?/"
    r"|/cuda[-\d.]*/(bin/\.\./)?include/|/targets/[^/]+-linux/include/|/include/(c\+\+|cccl|cub|thrust|crt)/"
    r"|/tmpxft_[^/]*$|\.cudafe1\.|(^|/)(sysdeps|csu|nptl)/|/torchinductor_[^/]*/|/bin/(torchrun|pytest)$"
    r"|/torch_geometric\.[^/]*$"  # which it generates in the temporary folder
    r"|/startup/(sitecustomize\.py$|tracer_guest/)"
    rf"|{_GENERATED_FILE.pattern}|/bin/(ipython3?|jupyter(-\w+)?)$"
    # What runs a cell, wherever it is installed.
    r"|/(IPython/(core|terminal)|ipykernel|traitlets/config|tornado/platform)/|/ipykernel_launcher\.py$"
    r"|/(lib)?python3[\d.]*t?(\.so[\d.]*)?$"  # an interpreter that was built here has lines of its own
)


def is_users(file: str | None) -> bool:
    """Whether a file is the user's own, and not the toolkit's, the system's or an installed package's."""
    return bool(file) and not LIBRARY_FILE.search(file or "")


def is_generated(file: str | None) -> bool:
    """Whether torch.compile wrote it, wherever its cache is."""
    return bool(_GENERATED_FILE.search(file or ""))


def is_cell(file: str) -> bool:
    """A notebook's cell has a name in place of a path."""
    return file.startswith("Cell In[")


def is_python_file(file: str) -> bool:
    return file.endswith(".py") or is_cell(file)


@dataclass(frozen=True)
class Place:
    """A source line; with no line information, a function and an offset in it or in its module."""

    file: str | None = None
    line: int | None = None
    function: str | None = None
    offset: int | None = None

    def __str__(self) -> str:
        if self.file and self.line:
            return f"{self.file.rpartition('/')[2]}:{self.line}"
        return (self.function or "an unknown place") + ("" if self.offset is None else f"+{self.offset:#x}")


class Frame(Struct, frozen=True, omit_defaults=True):
    """One level of a call stack or of an inline chain."""

    function: str | None = None
    file: str | None = None
    line: int | None = None
    module: str | None = None
    offset: int | None = None  # of the call instruction, as the module's own ELF addresses count
    language: Literal["native", "python"] = "native"
    inlined: bool = False  # into the next frame
    owner: int | None = None  # in Module._call_impl, the id of the torch.nn.Module


Stack = tuple[Frame, ...]
"""Frames, innermost first. Python frames follow the native ones."""


def is_from_python(stack: Stack) -> bool:
    return any(frame.language == "python" for frame in stack)


def is_pool(frame: Frame) -> bool:
    """Whether a frame belongs to a framework's caching allocator."""
    return bool(re.search(r"/libc10_cuda\.so|/cupy/cuda/memory\.|xla_cuda_plugin", frame.module or ""))


def python_lines(frames: Iterable[Frame]) -> set[tuple[str | None, int | None]]:
    """Those that two runs share. A line inside a compiled function may be any of several that were fused."""
    return {
        (frame.function, frame.line) for frame in frames if frame.language == "python" and not frame.inlined
    }
