"""Running a program with the recorder in it, up to its first GPU fault or its end.

A clean run must cost next to nothing, so what only a fault needs is imported when one comes.
"""

import ctypes
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from tracer import processes, recorder, scratch, toolchain
from tracer.capture import sanitizer
from tracer.capture.autostep import Autostep
from tracer.capture.options import Capture, InstructionWindow, RunOptions
from tracer.capture.program import NativeProgram, locate, users_environment
from tracer.capture.signals import Signals
from tracer.capture.sources import add_sources
from tracer.capture.watch import Ending, Watch
from tracer.debugger import targets
from tracer.debugger.channel import patience
from tracer.debugger.gpu import Gpu
from tracer.errors import LedgerError, TracerError, describe
from tracer.session.evidence import Evidence, Method, Outcome, Process, printable
from tracer.session.ledger import Ledger
from tracer.session.memory import Memory

_WAIT_VARIABLE = "CUDA_DEVICE_WAITS_ON_EXCEPTION"
_OUTCOMES: dict[str, Outcome] = {"exit": "no-fault-seen", "interrupted": "interrupted", "timeout": "timeout"}


@contextmanager
def run(options: RunOptions, on_fault: Callable[[], object] = lambda: None) -> Iterator[Capture]:
    """The faulting process stays stopped inside the block. After it, none of the program is left."""
    locate(options.command[0])
    with ExitStack() as cleanup:
        signals = cleanup.enter_context(closing(Signals()))
        method = _method(options)
        folder = cleanup.enter_context(scratch.private_folder())
        listener = cleanup.enter_context(recorder.Listener(folder))
        watch = cleanup.enter_context(closing(Watch(signals, listener, options.timeout)))
        environment = _environment(options, method, folder)
        processes.adopt_orphans()
        after_ending = cleanup.enter_context(ExitStack())
        ending_all = cleanup.enter_context(ExitStack())
        family = processes.Family()
        ending_all.callback(family.end)

        started = time.time()
        debugged = autostep = None
        if method == "launch":
            debugged = targets.DebuggedProgram(options.command, environment, options.stdin)
            cleanup.callback(debugged.gpu.channel.close)
            targets.wait_until_open(debugged.gpu)
            autostep = Autostep(debugged, options.autostep)
            debugged.start()
            ending = watch.debugged(debugged, autostep.claims)
        else:
            checked = method == "sanitizer"
            command = sanitizer.command_for(options.command, folder) if checked else options.command
            program = NativeProgram(command, environment, options.stdin, signals.restore)
            scratch.remove_stale_folders()
            ending = watch.native(program, folder if checked else None)

        evidence = _blank_evidence(options, method, ending, started)
        if ending.kind == "exit":
            ending_all.pop_all()  # what a program leaves running on purpose is its own business
        pid = ending.pid if ending.status is None else _summarise(evidence, folder)
        if pid is None:
            yield Capture(evidence, Memory(evidence.memory))
            return

        gpu = None
        hung = _hung_process(folder) if ending.kind == "timeout" else None
        pid = hung or pid
        after_ending.callback(targets.remove_leftovers, targets.scratch_of(pid), pid, started)
        if debugged and ending.kind == "exception":
            gpu = debugged.gpu
        elif debugged and hung == debugged.pid and not options.autostep:
            gpu = _interrupt(evidence, debugged)
        elif method == "attach" and (hung or ending.kind in ("exception", "fatal")):
            gpu = _attach(evidence, pid, family, cleanup)
        try:
            with signals.first_interrupt_calls(gpu.channel.give_up if gpu else lambda: None):
                on_fault()

                from tracer.capture.gathering import gather

                capture = gather(evidence, pid, folder, gpu, cleanup)
            if autostep and capture.gpu:
                autostep.observe(evidence)
        except (Exception, KeyboardInterrupt) as error:  # the fault may never come again
            evidence.gaps.append(f"the rest of the evidence: {describe(error)}")
            add_sources(evidence)
            capture = Capture(evidence, Memory(evidence.memory))
        yield capture


def _method(options: RunOptions) -> Method:
    if options.record_only:
        return "record-only"
    if options.memcheck == "sanitizer":
        return "sanitizer"
    if not toolchain.find("cuda-gdb"):
        raise TracerError(
            "cuda-gdb was not found on PATH or under CUDA_HOME",
            f"{toolchain.REMEDIES['cuda-gdb']}; --record-only works without it",
        )
    patience()  # a bad setting is refused now, and not at the fault
    if not (options.under_debugger or options.autostep) and processes.may_attach():
        return "attach"
    if not processes.may_trace_children():
        raise TracerError(
            "this machine forbids ptrace, so cuda-gdb can neither attach to a program nor start one",
            "in a container, add --cap-add=SYS_PTRACE; --record-only works without it",
        )
    return "launch"


def _attach(evidence: Evidence, pid: int, family: processes.Family, cleanup: ExitStack) -> Gpu | None:
    try:
        gpu = targets.start_attaching(pid)
    except TracerError as error:
        evidence.gaps.append(f"the GPU's state: {error.problem}")
        return None
    cleanup.callback(gpu.channel.close)
    # Killed while it is still attached, the process cannot run on and print errors of its own.
    cleanup.callback(family.kill, sparing=gpu.channel.pid)
    return gpu


def _interrupt(evidence: Evidence, program: targets.DebuggedProgram) -> Gpu | None:
    try:
        program.interrupt()
    except TracerError as error:
        evidence.gaps.append(f"the GPU's state: {error.problem}")
        return None
    return program.gpu


def _environment(options: RunOptions, method: Method, folder: Path) -> dict[str, str]:
    window = options.autostep
    memcheck = "guard" if options.memcheck == "tensors" else options.memcheck
    settings = recorder.Settings(
        memcheck="off" if memcheck == "sanitizer" else memcheck,
        pools_off=options.memcheck == "tensors",
        align=options.align,
        exit_barriers=method in ("attach", "launch") and options.exit_barriers,
        trap_at_launch=window.launch if isinstance(window, InstructionWindow) else None,
    )
    environment = recorder.environment(folder, settings, users_environment())
    environment.pop(_WAIT_VARIABLE, None)
    return {**environment, _WAIT_VARIABLE: "1"} if method == "attach" else environment


def _blank_evidence(options: RunOptions, method: Method, ending: Ending, started: float) -> Evidence:
    return Evidence(
        outcome=_OUTCOMES.get(ending.kind, "gpu-fault"),
        method=method,
        memcheck=options.memcheck,
        align=options.align,
        time=time.time(),
        run_seconds=time.time() - started,
        process=Process(
            os.uname().nodename, ending.pid, None, list(map(printable, options.command)), ending.status
        ),
    )


def _summarise(evidence: Evidence, folder: Path) -> int | None:
    """Totals the ledgers of a program that has ended. Returns a process that still needs explaining."""
    try:
        summaries = {pid: recorder.summarise(path) for pid, path in recorder.ledgers(folder).items()}
    except LedgerError as error:  # the program's own status must still come through
        evidence.used_gpu = False
        evidence.gaps.append(error.problem)
        return None
    for pid, summary in summaries.items():
        if summary.fatal_result or summary.slack_writes:
            evidence.outcome = "gpu-fault"
            return pid
    crashed = next((pid for pid, summary in summaries.items() if summary.crashed), None)
    if crashed and evidence.process.status and evidence.outcome == "no-fault-seen":
        evidence.outcome = "host-crash"
        return crashed
    evidence.ledger = Ledger(
        launches=sum(summary.launches for summary in summaries.values()),
        guarded=sum(summary.guarded for summary in summaries.values()),
        unquarantined=sum(summary.unquarantined for summary in summaries.values()),
        unguarded=dict(sum((Counter(summary.unguarded) for summary in summaries.values()), Counter())),
    )
    evidence.uses_pool = any(summary.uses_pool for summary in summaries.values())
    evidence.may_hide_last_store = any(
        s.kernels_unpatched or (s.launches and not s.kernels_patched) for s in summaries.values()
    )
    results = [summary.init_result for summary in summaries.values() if summary.initialised]
    evidence.used_gpu = 0 in results
    if not evidence.used_gpu:
        evidence.gaps.append(_why_no_gpu(results))
    return None


def _why_no_gpu(init_results: list[int | None]) -> str:
    if init_results:
        return f"CUDA found no usable GPU (cuInit gave error {init_results[0]}); run `tracer doctor`"
    if reason := scratch.lack_of_room():
        return reason
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "this machine has no GPU: the NVIDIA driver (libcuda.so.1) is missing; run `tracer doctor`"
    return "the program never started CUDA, or it is static or setuid and so ignores LD_PRELOAD"


def _hung_process(folder: Path) -> int | None:
    """Of the running processes that use the GPU, the first that waits in a driver call, or else the first."""
    with suppress(LedgerError):
        ledgers = recorder.ledgers(folder)
        users = [pid for pid in processes.descendants(os.getpid()) if pid in ledgers]
        for pid in users if len(users) > 1 else ():
            if any(event.result is None for event in recorder.read_ledger(ledgers[pid]).ledger.events):
                return pid
        return next(iter(users), None)
    return None
