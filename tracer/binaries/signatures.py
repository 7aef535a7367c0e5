"""Reads the names and types of kernels' arguments from the host's DWARF.

nvcc gives each kernel a host stub with the kernel's own linker name and parameters, and arguments have one
layout on host and device. Walking all of a program's DWARF in Python would take minutes, so only the
outermost entries of the stub's own compilation unit are decoded.
"""

import mmap
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct import ConstructError
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DWARFInfo
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

from tracer.binaries.dwarf_types import describe_parameter, referent
from tracer.binaries.symbols import FunctionTable
from tracer.session.places import Stack
from tracer.session.signatures import Signature

MAX_DWARF_BYTES = 1 << 30
MAX_NAMESPACES = 6
TIME_LIMIT_S = 3.0

DAMAGED_DWARF = (
    OSError,
    ValueError,
    LookupError,
    AssertionError,
    RecursionError,
    ELFError,
    DWARFError,
    ConstructError,
)
_STATIC_PREFIX = re.compile(r"^__nv_static_\d+_.*?_(?=_Z)")


def read_signatures(module: Path, kernels: Mapping[str, Stack]) -> dict[str, Signature]:
    """Those that the module's DWARF describes. `kernels` has a launch's stack for each linker name."""
    deadline = time.monotonic() + TIME_LIMIT_S
    signatures: dict[str, Signature] = {}
    if not module.is_file():
        return signatures
    try:
        with module.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
            elf = ELFFile(file)
            dwarf = readable_dwarf(elf)
            if dwarf is None:
                return signatures
            functions = FunctionTable(elf, image)
            stubs = {address: kernel for kernel in kernels if (address := _stub_address(functions, kernel))}
            for address, stub in _functions_at(dwarf, set(stubs), deadline):
                signatures[stubs[address]] = tuple(map(describe_parameter, _parameters(stub)))
            for kernel, stack in kernels.items():
                if kernel not in signatures and (launcher := _launcher(dwarf, stack, deadline)):
                    signatures[kernel] = tuple(
                        describe_parameter(each, by_reference=True) for each in _parameters(launcher)
                    )
    except DAMAGED_DWARF:
        pass  # names are a nicety: keep those read so far
    return signatures


def readable_dwarf(elf: ELFFile) -> DWARFInfo | None:
    sizes = {s.name: s.data_size for s in elf.iter_sections() if s.name.startswith(".debug_")}
    if ".debug_info" not in sizes or sum(sizes.values()) > MAX_DWARF_BYTES:
        return None
    return elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)


def _stub_address(functions: FunctionTable, kernel: str) -> int | None:
    """The host marks a static kernel's name with an L; the device gives it a prefix under -rdc."""
    name = _STATIC_PREFIX.sub("", kernel)
    marked = [
        f"{name[: length.start()]}L{name[length.start() :]}" for length in re.finditer(r"[1-9]\d*", name)
    ]
    return next(filter(None, map(functions.address_of, [name, *marked[:MAX_NAMESPACES]])), None)


def _functions_at(dwarf: DWARFInfo, addresses: set[int], deadline: float) -> Iterator[tuple[int, DIE]]:
    index = dwarf.get_aranges()
    offsets = {index.cu_offset_at_addr(address) for address in addresses} if index else set()
    for unit in map(dwarf.get_CU_at, sorted(offset for offset in offsets if offset is not None)):
        for entry in _outer_entries(unit.get_top_DIE()):
            if not addresses or time.monotonic() > deadline:
                return
            if entry.tag == "DW_TAG_subprogram" and (address := _start(unit, entry)) in addresses:
                addresses = addresses - {address}
                yield address, entry


def _launcher(dwarf: DWARFInfo, stack: Stack, deadline: float) -> DIE | None:
    """A lambda's type has another name on the host, so only the stack tells which stub is its kernel's."""
    frame = next((f for f in stack if (f.function or "").startswith("__device_stub__")), None)
    index = dwarf.get_aranges()
    offset = index.cu_offset_at_addr(frame.offset) if index and frame and frame.offset else None
    if frame is None or offset is None:
        return None
    wanted = (frame.function or "").partition("(")[0].encode()
    for entry in _outer_entries(dwarf.get_CU_at(offset).get_top_DIE()):
        if time.monotonic() > deadline:
            break
        if (name := entry.attributes.get("DW_AT_name")) and name.value == wanted:
            return entry
    return None


def _outer_entries(scope: DIE) -> Iterator[DIE]:
    """gcc describes code at the top of a unit, or in an anonymous namespace."""
    for entry in scope.iter_children():
        yield entry
        if entry.tag == "DW_TAG_namespace" and "DW_AT_name" not in entry.attributes:
            yield from _outer_entries(entry)


def _start(unit: CompileUnit, function: DIE) -> int:
    """Zero for a declaration. A function with a cold part has a list of ranges, its entry first."""
    if start := function.attributes.get("DW_AT_low_pc"):
        return int(start.value)
    if (ranges := function.attributes.get("DW_AT_ranges")) and (lists := unit.dwarfinfo.range_lists()):
        first = lists.get_range_list_at_offset(ranges.value, cu=unit)[0]
        return first.base_address if isinstance(first, BaseAddressEntry) else first.begin_offset
    return 0


def _parameters(function: DIE) -> Iterator[DIE]:
    """A function that was also inlined somewhere keeps the whole list in its abstract entry."""
    for child in (referent(function, "DW_AT_abstract_origin") or function).iter_children():
        if child.tag == "DW_TAG_formal_parameter":
            yield child
        elif child.tag == "DW_TAG_GNU_formal_parameter_pack":
            yield from child.iter_children()
