"""Which further run of the program would bring an answer closer, and why."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tracer.capture.options import InstructionWindow, RunOptions
from tracer.investigation.watching import Watching, purpose_of
from tracer.report.finding import Finding
from tracer.session.bounds import ComputedFault
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.evidence import Evidence, Memcheck
from tracer.session.history import suspect_launches
from tracer.session.ledger import Launch, SlackWrite
from tracer.session.questions import DoThreadsRace, Question, WasItAVictim, WhatVariables, WouldItFault
from tracer.system import toolchain

AUTOSTEP_SECONDS = 25.0
VICTIM_PASS = "earlier overruns"
_CLOSEST_ALIGNMENT = 16
_INSTRUCTIONS_BEFORE = 2
_INSTRUCTIONS_WITH_NO_ERROR_PC = 32


@dataclass(frozen=True)
class Pass:
    name: str
    purpose: str
    options: RunOptions
    questions: tuple[Question, ...] = ()  # of a watched rerun

    @property
    def is_worth_offering(self) -> bool:
        """Nearly every fault has host variables to ask for, and they alone seldom change the answer."""
        return not self.questions or not all(isinstance(q, WhatVariables) for q in self.questions)


def next_pass(first: RunOptions, evidence: Evidence, finding: Finding, tried: set[str]) -> Pass | None:
    """`evidence` and `finding` are the best so far, and `tried` names the passes already made."""

    def checking(memcheck: Memcheck, purpose: str) -> Pass:
        options = replace(first, memcheck=memcheck, pools_off=pools_off, autostep=None, record_only=False)
        return Pass(memcheck, purpose, options)

    wanted: list[Pass] = []
    pools_off = evidence.pools_off or (evidence.uses_pool and evidence.outcome == "no-fault-seen")
    again = replace(first, memcheck=evidence.memcheck, align=evidence.align, pools_off=evidence.pools_off)
    if fault := evidence.computed_fault:
        pools_off = evidence.uses_pool
        purpose, guard = "to observe this access on the GPU", _guard_for(fault, evidence)
        if guard:
            close = checking(guard, purpose)
            wanted.append(replace(close, options=replace(close.options, align=_CLOSEST_ALIGNMENT)))
        wanted.append(checking("sanitizer", purpose))
    elif evidence.outcome == "no-fault-seen" and evidence.used_gpu:
        if evidence.uses_pool:
            wanted.append(checking("tensors", "to give each array in the framework's pool its own guard"))
        elif first.memcheck != "tensors":
            wanted.append(checking("guard", "to catch overruns and use after free"))
        wanted.append(checking("guard-before", "to catch accesses before the start of a buffer"))
        wanted.append(checking("sanitizer", "to check every access, which finds what guards miss"))
    # A race would not survive the stepping or the sanitizer.
    elif finding.verdict and finding.verdict.cause not in ("device-assert", "stream-race", "thread-race"):
        unconfirmed = finding.address_certainty not in ("confirmed", "observed")
        if _wrote_past_an_end(evidence) and evidence.align != _CLOSEST_ALIGNMENT:
            closer = replace(again, memcheck="guard", align=_CLOSEST_ALIGNMENT)
            wanted.append(Pass("close guard", "to stop at the store that went past the buffer's end", closer))
        # A tensor copy has no size, and no register that holds its address.
        if unconfirmed and finding.fault and finding.fault.size and (window := _window(evidence, finding)):
            options = replace(again, autostep=window, timeout=first.timeout or _limit(evidence))
            wanted.append(
                Pass("autostep", "to step the suspect instructions and confirm the address", options)
            )
        if unconfirmed:
            wanted.append(checking("sanitizer", "to see the faulting access itself"))
    usable = (p for p in wanted if p.name != "sanitizer" or toolchain.find("compute-sanitizer"))
    return next((p for p in usable if p.name not in {*tried, first.memcheck}), None)


def _guard_for(fault: ComputedFault, evidence: Evidence) -> Memcheck | None:
    if fault.breach == "shared":
        return None
    return "guard-before" if fault.breach == "underrun" else "tensors" if evidence.uses_pool else "guard"


def watched_pass(first: RunOptions, evidence: Evidence, questions: Sequence[Question], count: int) -> Pass:
    """It has the memory of the run that raised the questions, and so should take the same path."""
    options = replace(
        first,
        memcheck="off" if evidence.memcheck == "sanitizer" else evidence.memcheck,
        align=evidence.align,
        pools_off=evidence.pools_off,
        autostep=None,
        under_debugger=False,
        timeout=first.timeout or Watching.seconds_allowed(evidence, questions),
    )
    question, name = questions[0], "experiment" if isinstance(questions[0], WouldItFault) else "watch"
    if isinstance(question, DoThreadsRace):
        name, options = "racecheck", replace(options, racecheck=question.kernel)
    return Pass(f"{name} {count + 1}" if count else name, purpose_of(questions), options, tuple(questions))


def victim_pass(first: RunOptions, evidence: Evidence, finding: Finding) -> Pass | None:
    if not any(isinstance(question, WasItAVictim) for question in finding.questions):
        return None
    memcheck: Memcheck = "tensors" if evidence.uses_pool else "guard"
    options = replace(first, memcheck=memcheck, align=_CLOSEST_ALIGNMENT, autostep=None, record_only=False)
    return Pass(VICTIM_PASS, "to see whether an earlier overrun caused this fault", options)


def shortfall(earlier: Evidence, further: Evidence) -> str | None:
    """Why a further pass that met no fault does not show that there is none."""
    status, usual = (
        further.process.status,
        earlier.process.status if earlier.outcome == "no-fault-seen" else 0,
    )
    if further.outcome != "no-fault-seen":
        how = {"timeout": "ran out of time", "interrupted": "was interrupted"}
        return f"{how.get(further.outcome, 'crashed on the host')}, and so shows nothing"
    if status and 128 < status <= 128 + signal.SIGRTMAX and status != usual:
        return f"was killed by signal {status - 128}, and so shows nothing"
    if not further.used_gpu:
        return f"checked nothing: {'; '.join(further.gaps)}"
    if earlier.ledger and earlier.ledger.launches and not (further.ledger and further.ledger.launches):
        return "launched no kernel, and so shows nothing"
    if status and status != usual:
        return f"failed with status {status}, so it may have stopped short of a fault"
    return None


def _wrote_past_an_end(evidence: Evidence) -> bool:
    events = evidence.ledger.events if evidence.ledger and not evidence.stop else []
    return any(isinstance(event, SlackWrite) and event.offset > 0 for event in events)


def standing(finding: Finding) -> tuple[bool, bool, bool]:
    """Orders findings by how much they answer."""
    return (
        finding.verdict is not None,
        finding.verdict is not None and finding.verdict.cause != "unknown",
        finding.address_certainty in ("confirmed", "observed"),
    )


def _limit(evidence: Evidence) -> float:
    """cuda-gdb slows launches about twenty times on the way to the window."""
    return AUTOSTEP_SECONDS + 20 * (evidence.run_seconds or 0)


def _window(evidence: Evidence, finding: Finding) -> InstructionWindow | None:
    stop, ledger = evidence.stop, evidence.ledger
    if (
        not stop
        or not stop.warps
        or not ledger
        or len(stop.grids) != 1
        or evidence.method not in ("attach", "launch")
    ):
        return None
    warp, grid = stop.warps[0], stop.grids[0]
    pc = warp.error_pc or warp.lanes[0].pc
    suspect = next(
        (launch for launch, replay in suspect_launches(evidence) if launch.kernel == grid.name), None
    )
    if (
        grid.entry is None
        or suspect is None
        or evidence.code.function_at(pc) is not evidence.code.function_at(grid.entry)
    ):
        return None
    later = sum(isinstance(event, Launch) and event.number >= suspect.number for event in ledger.events)
    before = _INSTRUCTIONS_BEFORE if warp.error_pc else _INSTRUCTIONS_WITH_NO_ERROR_PC
    offset = max(pc - grid.entry - before * INSTRUCTION_SIZE, 0)
    count = (pc - grid.entry - offset) // INSTRUCTION_SIZE + 2
    # Stepping one block is quicker, but any other that is left to run free may fault first.
    repeats = finding.address_certainty != "unknown" and all(w.block == warp.block for w in stop.warps)
    return InstructionWindow(
        grid.name, ledger.launches - later, offset, count, warp.block if repeats else None
    )
