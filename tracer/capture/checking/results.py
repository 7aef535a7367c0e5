"""What the checking process tells tracer, a line for each launch."""

from contextlib import suppress
from pathlib import Path

import msgspec

from tracer.session.bounds import Breach, Coverage
from tracer.session.places import Dim3

_NAME = "bounds.results"


class Stray(msgspec.Struct):
    breach: Breach
    is_read: bool
    pc: int
    block: Dim3
    thread: Dim3
    address: int


class Result(msgspec.Struct, omit_defaults=True):
    pid: int
    entry: int
    coverage: Coverage
    stray: Stray | None = None
    missing_tool: str | None = None


def append(folder: Path, result: Result) -> None:
    with (folder / _NAME).open("ab") as file:
        file.write(msgspec.json.encode(result) + b"\n")


def read(folder: Path) -> list[Result]:
    with suppress(FileNotFoundError):
        whole_lines = (folder / _NAME).read_bytes().rpartition(b"\n")[0]
        return msgspec.json.Decoder(Result).decode_lines(whole_lines)
    return []


def first_faults(folder: Path) -> list[Result]:
    """The earliest of each process."""
    firsts: dict[int, Result] = {}
    for result in sorted(
        (result for result in read(folder) if result.stray), key=lambda result: result.entry
    ):
        firsts.setdefault(result.pid, result)
    return list(firsts.values())
