"""The ELF files through which cuda-gdb is shown a saved x86-64 thread."""

import struct
from collections.abc import Mapping

from elftools.elf.elffile import ELFFile

_HEADER, _SEGMENT, _SECTION = (
    struct.Struct("<16sHHIQQQI6H"),
    struct.Struct("<II6Q"),
    struct.Struct("<II4QII2Q"),
)
_SHARED_OBJECT, _CORE, _X86_64 = 3, 4, 62
_LOAD, _NOTE, _READ_WRITE = 1, 4, 6
_PROGBITS, _STRTAB, _NOBITS, _ALLOCATED, _CODE = 1, 3, 8, 2, 6
_STATUS, _FLOATS = 1, 2
_STATUS_BEFORE_REGISTERS = struct.pack("<32xI76x", 1)  # with a thread id


def core_file(registers: bytes, floats: bytes | None, pages: Mapping[int, memoryview]) -> bytes:
    notes = _note(_STATUS, _STATUS_BEFORE_REGISTERS + registers + bytes(8))
    notes += _note(_FLOATS, floats) if floats else b""
    addresses = sorted(pages)
    runs: list[list[int]] = []
    for address in addresses:
        if not runs or runs[-1][1] != address:
            runs.append([address, address])
        runs[-1][1] += len(pages[address])
    offset = _HEADER.size + _SEGMENT.size * (1 + len(runs))
    segments = [_SEGMENT.pack(_NOTE, 0, offset, 0, 0, len(notes), 0, 4)]
    offset += len(notes)
    for start, end in runs:
        segments.append(_SEGMENT.pack(_LOAD, _READ_WRITE, offset, start, 0, end - start, end - start, 1))
        offset += end - start
    return b"".join(
        [_header(_CORE, segments=len(segments)), *segments, notes, *map(pages.__getitem__, addresses)]
    )


def unwind_file(module: ELFFile) -> bytes | None:
    """The module's unwind table alone. With its symbols, libtorch would take seconds to load."""
    text, table = module.get_section_by_name(".text"), module.get_section_by_name(".eh_frame")
    if text is None or table is None:
        return None
    names = b"\0.text\0.eh_frame\0.shstrtab\0"
    offset = _HEADER.size + 4 * _SECTION.size

    def section(name: bytes, kind: int, flags: int, address: int, at: int, size: int) -> bytes:
        return _SECTION.pack(names.index(name), kind, flags, address, at, size, 0, 0, 1, 0)

    sections = [
        bytes(_SECTION.size),
        section(b".text", _NOBITS, _CODE, text["sh_addr"], offset, text["sh_size"]),
        section(b".eh_frame", _PROGBITS, _ALLOCATED, table["sh_addr"], offset + len(names), table["sh_size"]),
        section(b".shstrtab", _STRTAB, 0, 0, offset, len(names)),
    ]
    return b"".join([_header(_SHARED_OBJECT, sections=len(sections)), *sections, names, table.data()])


def _header(kind: int, segments: int = 0, sections: int = 0) -> bytes:
    """One table follows it. The last section holds the names."""
    tables = (_HEADER.size if segments else 0, _HEADER.size if sections else 0)
    sizes = (_HEADER.size, _SEGMENT.size, segments, _SECTION.size, sections, max(sections - 1, 0))
    return _HEADER.pack(b"\x7fELF\2\1\1\3", kind, _X86_64, 1, 0, *tables, 0, *sizes)


def _note(kind: int, content: bytes) -> bytes:
    return struct.pack("<III8s", len(b"CORE\0"), len(content), kind, b"CORE") + content
