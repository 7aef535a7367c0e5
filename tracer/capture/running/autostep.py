"""Setting an autostep window, so that a fault stops the GPU at the very instruction and lane."""

import re

from tracer.capture.options import InstructionWindow, Line
from tracer.debugger.gpu import Gpu
from tracer.debugger.targets import DebuggedProgram
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import Observation
from tracer.session.evidence import Evidence

_ACCESS = re.compile(r"\b((LD|ST|ATOM|RED)[GSL]?|LDGSTS)\b")


class Autostep:
    """A window is set by address, which is known only once the kernel is running.

    cuda-gdb's own `autostep FILE:LINE` is too slow, or gives up, in optimised code. So a breakpoint
    stops the first warp, at the line or at the start of the suspect launch, and the window is set then. The
    recorder traps just before that launch, so earlier ones of the same kernel run at full speed.
    """

    def __init__(self, program: DebuggedProgram, window: Line | InstructionWindow | None) -> None:
        self._program = program
        self._window = window
        self._awaiting_breakpoint = isinstance(window, Line)
        if isinstance(window, Line):
            program.break_at_line(window.file, window.line)

    def claims(self, stop: str) -> bool:
        window, program = self._window, self._program
        if stop == "trap" and isinstance(window, InstructionWindow):
            program.break_once_in(window.kernel)
            self._awaiting_breakpoint = True
            return True
        if stop != "gpu" or not self._awaiting_breakpoint or program.gpu.lanes()[1]:
            return False
        self._awaiting_breakpoint = False
        program.remove_breakpoints()
        if isinstance(window, InstructionWindow) and (start := program.function_start()):
            program.autostep_instructions(start + window.offset, window.instructions, window.block)
        elif isinstance(window, Line) and (pc := program.gpu.integer("$pc")):
            for addresses in windows_of_line(program.gpu, pc, window.line):
                program.autostep_instructions(addresses.start, len(addresses), None)
        return True

    def observe(self, evidence: Evidence) -> None:
        """Adds what the window saw, if the fault fell inside it."""
        pc = self._program.autostep_exception_pc() if self._window else None
        function = evidence.code.function_at(pc) if pc else None
        if pc and function and evidence.stop:
            warp = evidence.stop.warps[0]
            warp.error_pc = warp.error_pc or pc
            lane = next(lane for lane in warp.lanes if lane.active)
            text = "stepped onto the faulting instruction, and read the registers right after it"
            evidence.stop.observations.append(
                Observation(
                    "autostep", function.symbol, pc - function.address, warp.block, lane.thread, text=text
                )
            )
        elif self._window:
            evidence.gaps.append("autostep: the fault did not happen inside the window")


def windows_of_line(gpu: Gpu, pc: int, line: int) -> list[range]:
    """The addresses around each of the line's accesses. The optimiser scatters a line over its function."""
    from tracer.binaries.cubin import Cubin
    from tracer.binaries.modules import Module, collect

    image = gpu.image_at(pc)
    module = Module(Cubin(image.read_bytes())) if image else None
    symbol = module.function_at(pc) if module else None
    if module is None or symbol is None:
        return []
    module.want(symbol.name)
    code = collect([module])
    function = code.function_at(pc)
    windows: list[range] = []
    for address in range(function.address, function.end, INSTRUCTION_SIZE) if function else ():
        if _ACCESS.search(code.text_at(address) or "") and any(
            f.line == line for f in code.chain_at(address)
        ):
            # Warps that wait at `pc` would pass a window that starts there.
            start = address if address - INSTRUCTION_SIZE == pc else address - INSTRUCTION_SIZE
            if windows and start < windows[-1].stop:
                start = windows.pop().start
            windows.append(range(start, address + 2 * INSTRUCTION_SIZE, INSTRUCTION_SIZE))
    return windows
