"""Places in source code, on the host and on the device alike."""

from typing import Literal

from msgspec import Struct

Dim3 = tuple[int, int, int]


class Frame(Struct, frozen=True, omit_defaults=True):
    """One level of a call stack or of an inline chain."""

    function: str | None = None
    file: str | None = None
    line: int | None = None
    module: str | None = None
    offset: int | None = None  # of the call instruction, as the module's own ELF addresses count
    language: Literal["native", "python"] = "native"
    inlined: bool = False  # into the next frame


Stack = tuple[Frame, ...]
"""Frames, innermost first. Python frames follow the native ones."""
