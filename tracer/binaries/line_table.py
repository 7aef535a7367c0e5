"""Source lines and inline chains from a cubin's .debug_line.

It is DWARF 2 with two extended opcodes of NVIDIA's for inlining, which pyelftools cannot read.
`nvdisasm -gi` can, but leaves out the names of the inlined functions.
"""

import io
import itertools
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tracer.binaries.cubin import MALFORMED, Cubin, Symbol
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.places import Frame, Stack

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 1, 2, 3, 4, 8, 9
_END_SEQUENCE, _INLINED_CALL, _SET_FUNCTION_NAME = 0x01, 0x90, 0x91


class _Reader(io.BytesIO):
    def byte(self) -> int:
        return self.read(1)[0]

    def leb128(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def string(self) -> str:
        return bytes(iter(self.byte, 0)).decode(errors="backslashreplace")


@dataclass(frozen=True)
class _Unit:
    end: int
    instruction_length: int
    line_base: int
    line_range: int
    operand_counts: bytes
    files: list[str]
    names_base: int


@dataclass
class _Row:
    offset: int
    file: int = 1
    line: int = 1
    caller: int = 0  # the row of the call that was inlined, counting from 1 in this sequence
    name: int = 0  # of the inlined function, in .debug_str


def inline_chains(cubin: Cubin, function: Symbol) -> list[Stack]:
    """A chain for each instruction of the function's section, with linker names; [] with no usable table."""
    try:
        return _chains(cubin, function)
    except MALFORMED:  # the code is still worth having without its lines
        return []


def _chains(cubin: Cubin, function: Symbol) -> list[Stack]:
    table, names = cubin.data(".debug_line"), _Reader(cubin.data(".debug_str"))
    chains: list[Stack] = [()] * (len(cubin.data(cubin.sections[function.section].name)) // INSTRUCTION_SIZE)
    owners = sorted(
        (cubin.offset_in_section(s), s.name.rpartition("$")[2])
        for s in cubin.symbols
        if s.is_function and s.section == function.section
    )
    # Each sequence opens by setting its address, so the relocation there says whose it is.
    for opening in cubin.relocations(".debug_line"):
        if opening.symbol.section != function.section:
            continue
        unit = _unit_holding(table, opening.offset)
        reader = _Reader(table)
        reader.seek(opening.offset + 8)
        rows = list(_rows(reader, unit, cubin.offset_in_section(opening.symbol) + opening.addend))
        stacks: list[Stack] = []
        for row, following in itertools.pairwise(rows):
            file = unit.files[row.file - 1]
            if 0 < row.caller <= len(stacks):
                names.seek(unit.names_base + row.name)
                stack = (Frame(names.string(), file, row.line or None, inlined=True), *stacks[row.caller - 1])
            else:
                owner = [name for start, name in owners if start <= row.offset][-1]
                stack = (Frame(owner, file, row.line or None),)
            stacks.append(stack)
            covered = slice(row.offset // INSTRUCTION_SIZE, following.offset // INSTRUCTION_SIZE)
            chains[covered] = [stack] * len(chains[covered])
    return chains if any(chains) else []


def _unit_holding(table: bytes, position: int) -> _Unit:
    start = 0
    while (end := start + 4 + struct.unpack_from("<I", table, start)[0]) <= position:
        start = end
    reader = _Reader(table)
    reader.seek(start + 4)
    version, header_length, instruction_length = struct.unpack("<HIB", reader.read(7))
    reader.read(2 if version >= 4 else 1)
    line_base, line_range, opcode_base = struct.unpack("<bBB", reader.read(3))
    operand_counts = reader.read(opcode_base - 1)
    folders = ["", *iter(reader.string, "")]
    files = []
    for name in iter(reader.string, ""):
        folder, _, _ = reader.leb128(), reader.leb128(), reader.leb128()
        files.append(os.path.normpath(os.path.join(folders[folder], name)))
    trailer = reader.read(start + 10 + header_length - reader.tell())
    names_base = int.from_bytes(trailer[:4], "little")
    return _Unit(end, instruction_length, line_base, line_range, operand_counts, files, names_base)


def _rows(reader: _Reader, unit: _Unit, offset: int) -> Iterator[_Row]:
    """One sequence, with the row that ends it."""
    row, opcode_base = _Row(offset), len(unit.operand_counts) + 1
    while reader.tell() < unit.end:
        opcode = reader.byte()
        if opcode >= opcode_base:
            advance, lines = divmod(opcode - opcode_base, unit.line_range)
            row.offset += advance * unit.instruction_length
            row.line += unit.line_base + lines
            yield replace(row)
        elif opcode == 0:
            extended = _Reader(reader.read(reader.leb128()))
            kind = extended.byte()
            if kind == _END_SEQUENCE:
                yield row
                return
            if kind == _INLINED_CALL:
                row.caller, row.name = extended.leb128(), extended.leb128()
            elif kind == _SET_FUNCTION_NAME:
                row.name = extended.leb128()
        elif opcode == _COPY:
            yield replace(row)
        elif opcode == _ADVANCE_PC:
            row.offset += reader.leb128() * unit.instruction_length
        elif opcode == _ADVANCE_LINE:
            row.line += reader.leb128(signed=True)
        elif opcode == _SET_FILE:
            row.file = reader.leb128()
        elif opcode == _CONST_ADD_PC:
            row.offset += (255 - opcode_base) // unit.line_range * unit.instruction_length
        elif opcode == _FIXED_ADVANCE_PC:
            row.offset += int.from_bytes(reader.read(2), "little")
        else:
            for _ in range(unit.operand_counts[opcode - 1]):
                reader.leb128()
