"""Turning cubins into the session's code: the kernels that matter, and all that they can call."""

import re
import struct
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from tracer.binaries.cubin import Cubin, Symbol
from tracer.binaries.disassembly import disassemble
from tracer.binaries.line_table import inline_chains
from tracer.binaries.symbols import demangle
from tracer.session.code import Code, Function, Variable
from tracer.session.memory import Segment, Space

ADDRESS_BANK = 4
_MAX_CODE_BYTES = 4 << 20
# The device runtime's own code says nothing about the program; re-execution models its calls.
_RUNTIME = re.compile(r"__cudaCDP|cudaLaunchDevice|cudaGetParameterBuffer|__nv_static_|_Z\d+cnprt")
# Addresses that no GPU uses stand in for those that a cubin does not give.
_STAND_IN_CODE = 0xF000_0000_0000
_STAND_IN_EXTERNAL = 0xFF00_0000_0000


class Module:
    """One cubin, and the functions wanted from it. `loaded` says that it carries real addresses."""

    def __init__(self, cubin: Cubin, loaded: bool = True) -> None:
        self.cubin = cubin
        self._loaded = loaded
        self._wanted: dict[Symbol, int] = {}
        self._by_name = {symbol.name: symbol for symbol in cubin.symbols}
        self.externals: dict[int, str] = {}

    def function_at(self, pc: int) -> Symbol | None:
        return next(
            (f for f in self.cubin.functions.values() if f.value and 0 <= pc - f.value < f.size), None
        )

    def want(self, name: str) -> None:
        """Adds a function, and those that it may call directly or through a table."""
        pending = [self.cubin.functions[name]]
        for section in (".nv.constant4", ".nv.global.init"):
            pending += [r.symbol for r in self.cubin.relocations(section) if not r.symbol.is_kernel]
        for symbol in pending:
            known = symbol in self._wanted or symbol.name not in self.cubin.functions
            if known or _RUNTIME.match(symbol.name) or not self.address_of(symbol.name):
                continue
            if sum(s.size for s in self._wanted) > _MAX_CODE_BYTES:
                return
            self._wanted[symbol] = self.address_of(symbol.name)
            pending += [r.symbol for r in self.cubin.relocations(f".text.{symbol.name}")]

    def address_of(self, name: str) -> int:
        symbol = self._by_name.get(name)
        if symbol is None:
            return 0
        address = symbol.value
        if symbol.is_function and not symbol.section:
            address = _STAND_IN_EXTERNAL + 0x100 * symbol.index
        elif not self._loaded and self.cubin.sections[symbol.section].name.startswith(".text."):
            address += _STAND_IN_CODE + (symbol.section << 24)
        if symbol.is_function and (not symbol.section or _RUNTIME.match(name)):
            self.externals[address] = name
        return address

    def fixed_banks(self, kernel: str) -> dict[int, bytes]:
        """The constant banks that no one writes: jump tables, literals and addresses."""
        banks = {}
        for bank, section in self.cubin.constant_sections(kernel).items():
            if bank not in (0, 3):
                data = bytearray(self.cubin.data(section))
                for entry in self.cubin.relocations(section) if bank == ADDRESS_BANK else ():
                    struct.pack_into(
                        "<Q", data, entry.offset, self.address_of(entry.symbol.name) + entry.addend
                    )
                banks[bank] = bytes(data)
        return banks

    def fixed_segments(self, kernel: str) -> list[Segment]:
        return [Segment(Space("constant", bank=n), 0, data) for n, data in self.fixed_banks(kernel).items()]

    def address_table(self) -> dict[int, str]:
        return {entry.offset: entry.symbol.name for entry in self.cubin.relocations(".nv.constant4")}

    def variables(self) -> list[Variable]:
        found = []
        for symbol in (s for s in self.cubin.symbols if s.is_variable and not _RUNTIME.match(s.name)):
            section = self.cubin.sections[symbol.section].name
            if section.startswith(".nv.global") and self._loaded and symbol.value:
                found.append(Variable(symbol.name, "global", symbol.value, symbol.size))
            elif section == ".nv.constant3":
                # The loader gives each of these an address in global memory, and their section none.
                offset = symbol.value - min(
                    s.value for s in self.cubin.symbols if s.is_variable and s.section == symbol.section
                )
                found.append(Variable(symbol.name, "constant", offset, symbol.size, bank=3))
            elif section.removeprefix(".nv.shared.") in (s.name for s in self._wanted):
                found.append(Variable(symbol.name, "shared", symbol.value, symbol.size))
        return found

    def functions(self, *, with_lines: bool = True) -> list[Function]:
        listings = disassemble(self.cubin, self._wanted, self.address_of) if self._wanted else {}
        return [
            self._function(symbol, listings[symbol.name], with_lines)
            for symbol in self._wanted
            if symbol.name in listings
        ]

    def _function(self, symbol: Symbol, instructions: list[str], with_lines: bool) -> Function:
        cubin, address = self.cubin, self._wanted[symbol]
        per_instruction = inline_chains(cubin, symbol) if with_lines else []
        chains = {chain: index for index, chain in enumerate(dict.fromkeys(filter(None, per_instruction)))}
        base, parameters = cubin.parameters(symbol.name)
        return Function(
            symbol=symbol.name,
            name=symbol.name,
            address=address,
            instructions=instructions,
            chains=list(chains),
            chain_of=[chains.get(chain, -1) for chain in per_instruction],
            entries={
                address + cubin.offset_in_section(s): s.name.rpartition("$")[2]
                for s in cubin.symbols
                if s.is_function and s.section == symbol.section and s != symbol
            },
            is_kernel=symbol.is_kernel,
            parameter_base=base,
            parameters=parameters,
            frame_size=cubin.frame_size(symbol),
            static_shared=cubin.size_of(f".nv.shared.{symbol.name}"),
        )


def collect(modules: Sequence[Module]) -> Code:
    """The first module is the faulting kernel's, and only its variables and tables are kept."""
    with ThreadPoolExecutor() as pool:
        batches = list(pool.map(Module.functions, modules))
    for function in (f for batch in batches[1:] for f in batch):
        function.foreign = True
    first = modules[0]
    code = Code(
        architecture=first.cubin.architecture,
        functions=[function for batch in batches for function in batch],
        variables=first.variables(),
        externals={address: name for module in modules for address, name in module.externals.items()},
        address_table=first.address_table(),
    )
    _demangle_names(code)
    return code


def _demangle_names(code: Code) -> None:
    def names(function: Function) -> Iterable[str]:
        frames = (frame.function for chain in function.chains for frame in chain)
        return (function.symbol, *function.entries.values(), *filter(None, frames))

    plain = demangle({name for f in code.functions for name in names(f)} | {v.name for v in code.variables})
    code.variables = [replace(v, name=plain.get(v.name, v.name)) for v in code.variables]
    for function in code.functions:
        function.name = plain.get(function.symbol, function.symbol)
        function.entries = {address: plain.get(name, name) for address, name in function.entries.items()}
        function.chains = [
            tuple(replace(frame, function=plain.get(frame.function or "", frame.function)) for frame in chain)
            for chain in function.chains
        ]
