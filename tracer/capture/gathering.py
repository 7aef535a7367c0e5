"""Collecting the evidence of a process that has faulted, crashed or run out of time."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from tracer import recorder
from tracer.capture.gpu import core, launched_code, sanitizer
from tracer.capture.gpu.device_facts import DeviceQuery
from tracer.capture.gpu.snapshot import keep_small_buffers, page_reader, take_snapshot
from tracer.capture.host import calls
from tracer.capture.host.compiled.lines import add_compiled_calls
from tracer.capture.host.library_lines import add_library_lines
from tracer.capture.host.notebooks import add_cells
from tracer.capture.host.recording import add_recording
from tracer.capture.host.sources import add_sources
from tracer.capture.host.tensors import add_census
from tracer.capture.host.variables import FramesAtFault
from tracer.capture.options import Capture
from tracer.debugger import targets
from tracer.debugger.gpu import Gpu
from tracer.errors import DebuggerError, TracerError
from tracer.recorder.running_tests import running_tests
from tracer.recorder.sources import LiveSources, read_live_sources
from tracer.session.code import Code
from tracer.session.device import Stop
from tracer.session.evidence import Evidence
from tracer.session.history import suspect_launches
from tracer.session.ledger import FATAL_ERRORS
from tracer.session.memory import Memory, Snapshot

_DEVICE_FACTS_SECONDS = 2.0
_NO_WARP = "cuda-gdb found no faulting warp"


def gather(
    evidence: Evidence,
    pid: int,
    folder: Path | None,
    open_gpu: Callable[[], Gpu | None],
    keep: Callable[[Evidence], object] = lambda _: None,
    on_failure: Callable[[], object] = lambda: None,
) -> Capture:
    """A failed step skips no other.

    The GPU may still be opening when `open_gpu` returns it: the host's evidence is completed meanwhile,
    and given to `keep`. `on_failure` is called as soon as the debugger is of no more use.
    """

    def name_and_keep() -> None:
        calls.add_names(evidence)
        try:
            add_compiled_calls(evidence, live)
        except Exception as problem:  # Inductor's files have no fixed format
            evidence.gaps.append(f"the lines inside compiled functions: {problem!r}")
        if folder:
            add_census(evidence, folder, pid)
        keep(evidence)

    evidence.process.pid = pid
    evidence.host_map = calls.read_host_map(pid)
    devices = DeviceQuery() if evidence.outcome != "host-crash" else None
    error = sanitizer.first_error(folder) if folder else None
    frames = FramesAtFault(folder, pid) if folder and evidence.outcome == "gpu-fault" else None
    live = read_live_sources(folder, pid) if folder else LiveSources()
    if folder:
        add_recording(evidence, recorder.ledgers(folder).get(pid))
        evidence.tests = running_tests(folder, pid, evidence.ledger) if evidence.ledger else []
    with ThreadPoolExecutor(1) as pool:
        naming = pool.submit(name_and_keep)
        gpu = open_gpu()
        if gpu and not _snapshot(gpu, evidence, of_own_program=folder is not None):
            gpu = None
            on_failure()
        naming.result()
    if devices:
        add_device_facts(evidence, devices)
    if error:
        evidence.stop = evidence.stop or Stop(error.headline)
        evidence.stop.exception = error.headline
        evidence.stop.observations.append(error.observation)
    suspects = suspect_launches(evidence) if evidence.outcome == "gpu-fault" else []
    if suspects and not evidence.code.functions:
        kernels = [launch.kernel for launch, _ in reversed(suspects)]
        named = (
            error.observation.kernel if error else evidence.assertion.function if evidence.assertion else ""
        )
        name = re.split(r"[(<]", named)[0].rpartition("::")[2].rpartition(" ")[2]
        launched_code.add_code(evidence, next((kernel for kernel in kernels if name in kernel), kernels[0]))
    add_sources(evidence)
    add_library_lines(evidence)
    memory = Memory(
        evidence.memory, page_reader(gpu, live=evidence.method in ("attach", "launch")) if gpu else None
    )
    keep_small_buffers(evidence, memory)
    if frames:
        frames.add_to(evidence)
    add_cells(evidence, live.cells, _working_folder(pid))
    return Capture(evidence, memory, gpu, folder / f"{pid}.report" if folder and live.cells else None)


def _working_folder(pid: int) -> str:
    """That of a process which has ended cannot be read, and nothing is then found in it."""
    link = f"/proc/{pid}/cwd"
    try:
        return os.readlink(link)
    except OSError:
        return link


def _snapshot(gpu: Gpu, evidence: Evidence, *, of_own_program: bool) -> bool:
    has_faulted = of_own_program and evidence.outcome == "gpu-fault" and evidence.method != "sanitizer"
    try:
        targets.wait_until_open(gpu)
        if has_faulted and gpu.focus() is None:  # whichever kernel is running is not the one that faulted
            evidence.is_latched = (
                gpu.channel.usable and not targets.complaint(gpu) and not _has_error(evidence)
            )
            raise DebuggerError(_NO_WARP)
        take_snapshot(gpu, evidence)
        if evidence.method == "driver-core":
            core.add_arguments(gpu, evidence)
        if has_faulted:
            _check_whose_warp(gpu, evidence)
    except Exception as error:  # odd output from cuda-gdb must not cost the evidence already read
        problem = error.problem if isinstance(error, TracerError) else repr(error)
        if has_faulted and evidence.stop is None and targets.missed_the_warp(gpu):
            evidence.is_latched, problem = True, _NO_WARP
        evidence.gaps.append(f"the GPU's state: {targets.complaint(gpu) or problem}")
    return evidence.stop is not None and gpu.channel.usable


def _has_error(evidence: Evidence) -> bool:
    """A latched fault stops the process before any call can fail."""
    return evidence.ledger is not None and any(
        event.result in FATAL_ERRORS for event in evidence.ledger.events
    )


def _check_whose_warp(gpu: Gpu, evidence: Evidence) -> None:
    """When the faulting warp has exited, the focus goes to any other, which may be a later kernel's."""
    stop, announced = evidence.stop, targets.announced_exception(gpu)
    if stop is None or announced is None or stop.warps[0].exception:
        return
    if evidence.code.function_at(announced[1]) is evidence.code.function_at(stop.warps[0].lanes[0].pc):
        core.add_exception_of_exited_warp(gpu, evidence)
    else:
        evidence.stop, evidence.code, evidence.memory, evidence.is_latched = None, Code(), Snapshot(), True
        raise DebuggerError(_NO_WARP)


def add_device_facts(evidence: Evidence, devices: DeviceQuery) -> None:
    """The program may number its GPUs otherwise than tracer does, so the debugger's name decides."""
    known = evidence.device
    candidates = [d for d in devices.result(_DEVICE_FACTS_SECONDS) if known.name in (None, d.name)]
    facts = next((d for d in candidates if d.index == known.index), next(iter(candidates), None))
    if facts:
        evidence.device = replace(facts, index=known.index)
