"""The GPU code involved in a fault, disassembled and relocated."""

from typing import Literal

from msgspec import Struct, field

from tracer.session.places import Stack

INSTRUCTION_SIZE = 16
RESERVED_SHARED_BYTES = 1024  # from sm_80; before the block's own from sm_90


class Variable(Struct, frozen=True):
    """A __device__, __constant__ or __shared__ variable."""

    name: str
    space: Literal["global", "constant", "shared"]
    address: int  # for constant and shared variables, the offset in the bank or the block's memory
    size: int
    bank: int | None = None


class Function(Struct, omit_defaults=True, kw_only=True):
    """One code section: a kernel or a device function, with the local functions that follow it."""

    symbol: str
    name: str  # demangled, with its parameter list
    address: int
    # nvdisasm's text with no semicolon, and with each label replaced by its absolute address:
    # "@!P0 BRA 0x7f0000000120". A jump table's targets follow as (*"BRANCH_TARGETS 0x..,0x.."*).
    instructions: list[str]
    chains: list[Stack] = field(default_factory=list)  # the distinct inline chains
    chain_of: list[int] = field(default_factory=list)  # index into chains for each instruction, or -1
    entries: dict[int, str] = field(default_factory=dict)  # local functions, by absolute address
    is_kernel: bool = False
    foreign: bool = False  # from another module than the fault: the captured banks are not its own
    parameter_base: int = 0  # where the arguments start in constant bank 0
    parameters: tuple[tuple[int, int], ...] = ()  # offset and size of each argument
    frame_size: int = 0  # bytes of local memory that the function's own frame takes
    static_shared: int = 0  # bytes, with those that the architecture reserves

    @property
    def end(self) -> int:
        return self.address + INSTRUCTION_SIZE * len(self.instructions)

    def index_of(self, pc: int) -> int:
        return (pc - self.address) // INSTRUCTION_SIZE


class Code(Struct, omit_defaults=True):
    architecture: int = 0  # 90 for sm_90
    functions: list[Function] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    # Call targets whose code is not kept (malloc, vprintf, __assertfail, ...), by address.
    externals: dict[int, str] = field(default_factory=dict)
    # The symbol that each address in constant bank 4 refers to, by offset in the bank.
    address_table: dict[int, str] = field(default_factory=dict)

    def function_at(self, pc: int) -> Function | None:
        return next((f for f in self.functions if f.address <= pc < f.end), None)

    def global_at(self, address: int) -> Variable | None:
        inside = (v for v in self.variables if v.space == "global" and 0 <= address - v.address < v.size)
        return next(inside, None)

    def text_at(self, pc: int) -> str | None:
        function = self.function_at(pc)
        return function.instructions[function.index_of(pc)] if function else None

    def chain_at(self, pc: int) -> Stack:
        """The inline chain of an instruction, innermost first; empty with no line information."""
        function = self.function_at(pc)
        if function is None or not function.chain_of:
            return ()
        chain = function.chain_of[function.index_of(pc)]
        return function.chains[chain] if chain >= 0 else ()
