"""The ELF side of a cubin: its functions, variables, constant banks and kernel attributes."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section

from tracer.errors import TracerError

_STT_OBJECT, _STT_FUNC, _STT_CUDA_OBJECT = 1, 2, 13
_STO_CUDA_ENTRY = 0x10
_SYMBOL = struct.Struct("<IBBHQQ")
_SECTION_ADDRESS_OFFSET = 16

_FORMAT_SIZED = 4
_PARAM_CBANK, _FRAME_SIZE, _KPARAM_INFO, _REGCOUNT, _KPARAM_INFO_V2 = 0x0A, 0x11, 0x17, 0x2F, 0x45
_INDIRECT_BRANCH_TARGETS = 0x34


MALFORMED = (ArithmeticError, LookupError, ValueError, struct.error)
"""What reading on through bytes that make no sense can raise."""


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except (*MALFORMED, AssertionError, ELFError, RecursionError) as error:
        raise TracerError(
            f"a cubin is damaged, or newer than tracer: {error}", "build the program again, or upgrade tracer"
        ) from error


@dataclass(frozen=True)
class Symbol:
    index: int
    name: str
    kind: int
    section: int  # 0 when it is defined elsewhere
    value: int
    size: int
    is_kernel: bool

    @property
    def is_function(self) -> bool:
        return self.kind == _STT_FUNC

    @property
    def is_variable(self) -> bool:
        return self.kind in (_STT_OBJECT, _STT_CUDA_OBJECT) and self.section != 0


@dataclass(frozen=True)
class Relocation:
    offset: int
    symbol: Symbol
    addend: int


class Cubin:
    """Either as cuda-gdb writes it, with load addresses, or as the compiler did, with none."""

    @_damage_reported()
    def __init__(self, image: bytes) -> None:
        self._image = image
        self._elf = ELFFile(io.BytesIO(image))
        self.sections: list[Section] = list(self._elf.iter_sections())
        self._by_name = {section.name: section for section in self.sections}

    @property
    def architecture(self) -> int:
        flags: int = self._elf["e_flags"]
        return (flags >> 8 if self._elf["e_ident"]["EI_ABIVERSION"] >= 8 else flags) & 0xFF

    def data(self, name: str) -> bytes:
        section = self._by_name.get(name)
        start = section["sh_offset"] if section else 0
        return self._image[start : start + self.size_of(name)]

    def size_of(self, name: str) -> int:
        return int(self._by_name[name]["sh_size"]) if name in self._by_name else 0

    def address_of(self, section: int) -> int:
        return int(self.sections[section]["sh_addr"])

    @cached_property
    @_damage_reported()
    def symbols(self) -> list[Symbol]:
        # pyelftools takes a second over the table of one of PyTorch's larger cubins.
        names = self.data(".strtab")
        return [
            Symbol(
                index,
                names[name : names.index(0, name)].decode(errors="replace"),
                info & 0xF,
                section if section < len(self.sections) else 0,
                value,
                size,
                bool(other & _STO_CUDA_ENTRY),
            )
            for index, (name, info, other, section, value, size) in enumerate(
                _SYMBOL.iter_unpack(self.data(".symtab"))
            )
        ]

    @cached_property
    def functions(self) -> dict[str, Symbol]:
        """Those that own a code section; the others are local to one of these."""
        return {
            s.name: s
            for s in self.symbols
            if s.is_function and self.sections[s.section].name == f".text.{s.name}"
        }

    @_damage_reported()
    def relocations(self, section: str) -> list[Relocation]:
        found = [*struct.iter_unpack("<QIIq", self.data(f".rela{section}"))]
        found += [(*entry, 0) for entry in struct.iter_unpack("<QII", self.data(f".rel{section}"))]
        return [Relocation(offset, self.symbols[symbol], addend) for offset, _, symbol, addend in found]

    def constant_sections(self, kernel: str) -> dict[int, str]:
        """By bank: the module's own, and the kernel's."""
        matches = (re.fullmatch(r"\.nv\.constant(\d+)(?:\.(.*))?", name) for name in self._by_name)
        return {int(m[1]): m[0] for m in matches if m and m[2] in (None, kernel)}

    @_damage_reported()
    def parameters(self, kernel: str) -> tuple[int, tuple[tuple[int, int], ...]]:
        """Where the arguments start in bank 0, and the offset and size of each."""
        base, layout = 0, []
        for attribute, payload in self._attributes(f".nv.info.{kernel}"):
            if attribute == _PARAM_CBANK:
                base = struct.unpack_from("<H", payload, 4)[0]
            elif attribute in (_KPARAM_INFO, _KPARAM_INFO_V2):
                offset, flags = struct.unpack_from("<HI", payload, 6)
                layout.append((offset, flags >> 18 if attribute == _KPARAM_INFO else flags & 0xFFFF))
        return base, tuple(sorted(layout))

    def has_jump_table(self, function: Symbol) -> bool:
        return _INDIRECT_BRANCH_TARGETS in dict(self._attributes(f".nv.info.{function.name}"))

    def frame_size(self, function: Symbol) -> int:
        return self._function_attribute(_FRAME_SIZE, function) or 0

    def register_count(self, function: Symbol) -> int | None:
        return self._function_attribute(_REGCOUNT, function)

    @_damage_reported()
    def unrelocated(self) -> bytes:
        """The image with every code section back at 0; nvdisasm refuses relocations elsewhere."""
        image = bytearray(self._image)
        table = self._by_name[".symtab"]["sh_offset"]
        for symbol in self.symbols:
            if self.address_of(symbol.section):
                position = table + symbol.index * _SYMBOL.size + 8
                struct.pack_into("<Q", image, position, self.offset_in_section(symbol))
        for index in range(len(self.sections)):
            header = self._elf["e_shoff"] + index * self._elf["e_shentsize"]
            struct.pack_into("<Q", image, header + _SECTION_ADDRESS_OFFSET, 0)
        return bytes(image)

    def offset_in_section(self, symbol: Symbol) -> int:
        start = self.address_of(symbol.section)
        return symbol.value - start if symbol.value >= start else symbol.value

    @_damage_reported()
    def _function_attribute(self, wanted: int, function: Symbol) -> int | None:
        values = (
            struct.unpack("<II", p) for attribute, p in self._attributes(".nv.info") if attribute == wanted
        )
        return next((int(value) for index, value in values if index == function.index), None)

    def _attributes(self, section: str) -> Iterator[tuple[int, bytes]]:
        data, position = self.data(section), 0
        while position + 4 <= len(data):
            form, attribute, size = struct.unpack_from("<BBH", data, position)
            position += 4
            if form == _FORMAT_SIZED:
                yield attribute, data[position : position + size]
                position += size
