"""The source files that a binary's DWARF says it was built from."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from elftools.dwarf.compileunit import CompileUnit
from elftools.elf.elffile import ELFFile

from tracer.binaries.signatures import DAMAGED_DWARF, readable_dwarf
from tracer.session.evidence import printable
from tracer.session.places import is_users

TIME_LIMIT_S = 1.0


def built_from(module: Path) -> list[str]:
    """The user's own files, or as many as could be listed in the time allowed."""
    deadline = time.monotonic() + TIME_LIMIT_S
    files: list[str] = []
    if not module.is_file():
        return files
    with contextlib.suppress(*DAMAGED_DWARF), module.open("rb") as file:
        dwarf = readable_dwarf(ELFFile(file))
        for unit in dwarf.iter_CUs() if dwarf else ():
            if time.monotonic() > deadline:
                break
            files += filter(is_users, _files_of(unit))
    return list(dict.fromkeys(files))


def _files_of(unit: CompileUnit) -> Iterator[str]:
    table = unit.dwarfinfo.line_program_for_CU(unit)
    built_in = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    if table is None or built_in is None:
        return
    # Before DWARF 5, folder 0 is that of the build, and is not listed.
    folders = [*([b""] if table["version"] < 5 else []), *table["include_directory"]]
    for entry in table["file_entry"]:
        path = os.path.join(built_in.value, folders[entry.dir_index], entry.name)
        yield printable(os.path.normpath(os.fsdecode(path)))
