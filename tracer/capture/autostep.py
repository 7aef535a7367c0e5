"""Setting an autostep window, so that a fault stops the GPU at the very instruction and lane."""

from tracer.capture.options import InstructionWindow, LineWindow
from tracer.debugger.targets import DebuggedProgram
from tracer.session.device import Observation
from tracer.session.evidence import Evidence


class Autostep:
    """An instruction window needs the kernel's address, which is known only once it is running.

    So the recorder traps just before the suspect launch, a breakpoint stops its first warp, and the
    window is set then. Earlier launches of the same kernel run at full speed.
    """

    def __init__(self, program: DebuggedProgram, window: LineWindow | InstructionWindow | None) -> None:
        self._program = program
        self._window = window
        self._awaiting_kernel = False
        if isinstance(window, LineWindow):
            program.autostep_line(window.file, window.line)

    def claims(self, stop: str) -> bool:
        window = self._window
        if not isinstance(window, InstructionWindow):
            return False
        if stop == "trap":
            self._program.break_once_in(window.kernel)
            self._awaiting_kernel = True
            return True
        if not self._awaiting_kernel or self._program.gpu.lanes()[1]:
            return False
        self._awaiting_kernel = False
        if start := self._program.function_start():
            self._program.autostep_instructions(start + window.offset, window.instructions, window.block)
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
