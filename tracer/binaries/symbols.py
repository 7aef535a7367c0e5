"""Turns the code addresses of host stacks into functions, files and lines."""

import mmap
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from msgspec.structs import replace

from tracer.session.places import Frame, Stack

TOOL_TIMEOUT_S = 10.0

_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
_STT_FUNC = 2
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_WHOLE_PLACE = re.compile(r":(\d+|\?)( \(discriminator \d+\))?$")
_PLACE = re.compile(r"(?P<file>.+):(?P<line>[1-9]\d*)(?: \(discriminator \d+\))?", re.S)

_Chains = dict[int, Stack]
"""The inline chain at each offset of one module, with linker names."""


def symbolise(stacks: dict[int, Stack]) -> dict[int, Stack]:
    """Names the native frames and expands inlined calls. Whatever cannot be resolved stays as it is."""
    offsets: dict[str, set[int]] = defaultdict(set)
    for stack in stacks.values():
        for frame in stack:
            if frame.language == "native" and frame.module and frame.offset is not None and not frame.file:
                offsets[frame.module].add(frame.offset)
    with ThreadPoolExecutor(max_workers=8) as pool:
        modules = list(pool.map(_resolve, offsets, offsets.values()))

    chains = [chain for module in modules for chain in module.values()]
    names = demangle(frame.function for chain in chains for frame in chain if frame.function)
    resolved = {
        (chain[0].module, chain[0].offset): [replace(f, function=names.get(f.function or "")) for f in chain]
        for chain in chains
    }
    return {
        key: tuple(level for frame in stack for level in resolved.get((frame.module, frame.offset), [frame]))
        for key, stack in stacks.items()
    }


def demangle(names: Iterable[str]) -> dict[str, str]:
    """Maps each name to its C++ spelling, or to itself if it has none."""
    readable = {name: name for name in names}
    mangled = [name for name in readable if name.startswith("_Z") and "\n" not in name]
    if mangled:
        # Its limit leaves any name of over 1,024 characters as it is.
        readable.update(zip(mangled, _ask(["c++filt", "--no-recurse-limit"], mangled), strict=False))
    return readable


class FunctionTable:
    """The functions in a module's symbol table.

    addr2line and pyelftools need seconds for the symbols of a library like libtorch. In a stripped library,
    addr2line also names the nearest exported function even when the address lies far past its end.
    """

    def __init__(self, elf: ELFFile, image: mmap.mmap) -> None:
        self._image = image
        self._functions = np.empty(0, _SYMBOL)
        self._names = range(0)  # where the string table lies
        if table := elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym"):
            start, strings = table["sh_offset"], elf.get_section(table["sh_link"])
            symbols = np.frombuffer(image[start : start + table["sh_size"]], _SYMBOL)
            functions = symbols[(symbols["info"] & 0xF == _STT_FUNC) & (symbols["size"] > 0)]
            self._functions = functions[np.argsort(functions["value"])]
            self._names = range(strings["sh_offset"], strings["sh_offset"] + strings["sh_size"])
        self._starts = np.ascontiguousarray(self._functions["value"])

    def name_at(self, address: int) -> str | None:
        following = int(np.searchsorted(self._starts, np.uint64(address), side="right"))
        function = self._functions[following - 1] if following else None
        if function is None or address >= int(function["value"]) + int(function["size"]):
            return None
        start = self._names.start + int(function["name"])
        return self._image[start : self._image.find(b"\0", start)].decode(errors="replace")

    def address_of(self, name: str) -> int | None:
        """None also if several files have a static function of this name."""
        # The linker lets a name share the tail of a longer one, so no NUL need precede it.
        pattern = re.compile(re.escape(name.encode(errors="replace") + b"\0"))
        matches = pattern.finditer(self._image, self._names.start, self._names.stop)
        named = np.isin(self._functions["name"], [match.start() - self._names.start for match in matches])
        addresses = np.unique(self._starts[named])
        return int(addresses[0]) if len(addresses) == 1 else None


def _resolve(module: str, offsets: set[int]) -> _Chains:
    path = Path(module)
    if not path.is_file():
        return {}
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
            elf = ELFFile(file)
            functions = FunctionTable(elf, image)
            chains: _Chains = {
                offset: (Frame(name, module=module, offset=offset),)
                for offset in offsets
                if (name := functions.name_at(offset))
            }
            if has_lines(path, elf):
                chains |= _from_dwarf(module, offsets)
            return chains
    except (OSError, ValueError, OverflowError, ELFError):
        return {}


def has_lines(path: Path, elf: ELFFile) -> bool:
    """Whether there is DWARF in the module or beside it. The system's debug packages are slow to read."""
    if elf.has_section(".debug_line"):
        return True
    link = elf.get_section_by_name(".gnu_debuglink")
    if link is None:
        return False
    name = os.fsdecode(link.data().partition(b"\0")[0])
    return any((folder / name).is_file() for folder in (path.parent, path.parent / ".debug"))


def _from_dwarf(module: str, offsets: set[int]) -> _Chains:
    """addr2line answers with the address, then a function and a place for each inline level."""
    answers: dict[int, list[str]] = {}
    answer: list[str] = []
    command = ["addr2line", "--addresses", "--functions", "--inlines", f"--exe={module}"]
    # binutils 2.40 first calls an inlined static function by the name of the symbol around it, and gives its
    # own name when asked again.
    for line in _ask(command, [hex(offset) for offset in sorted(offsets) for _ in range(2)]):
        if _ADDRESS.fullmatch(line):
            answer = answers[int(line, 16)] = []
        elif answer and len(answer) % 2 == 0 and not _WHOLE_PLACE.search(answer[-1]):
            answer[-1] += f"\n{line}"  # a path with a newline in it
        else:
            answer.append(line)

    chains: _Chains = {}
    for offset, answer in answers.items():
        levels = list(zip(answer[::2], map(_PLACE.fullmatch, answer[1::2]), strict=False))
        if any(place for _, place in levels):
            chains[offset] = tuple(
                Frame(
                    function=None if function == "??" else function,
                    file=os.path.normpath(place["file"]) if place else None,
                    line=int(place["line"]) if place else None,
                    module=module,
                    offset=offset,
                    inlined=level < len(levels),
                )
                for level, (function, place) in enumerate(levels, start=1)
            )
    return chains


def _ask(command: list[str], questions: list[str]) -> list[str]:
    """The whole lines that a binutils filter printed in time; none if it is not installed."""
    try:
        output = subprocess.run(
            command,
            input="\n".join([*questions, ""]).encode(errors="replace"),
            capture_output=True,
            timeout=TOOL_TIMEOUT_S,
            env=os.environ | {"DEBUGINFOD_URLS": ""},
        ).stdout
    except subprocess.TimeoutExpired as late:
        output = late.stdout or b""
    except OSError:
        return []
    return os.fsdecode(output).split("\n")[:-1]
