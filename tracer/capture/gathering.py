"""Collecting the evidence of a process that has faulted, crashed or run out of time."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from tracer import processes, recorder, toolchain
from tracer.capture import binaries, host, sanitizer
from tracer.capture.device_facts import DeviceQuery
from tracer.capture.options import Capture
from tracer.capture.snapshot import keep_small_buffers, page_reader, take_snapshot
from tracer.capture.sources import add_sources
from tracer.debugger import targets
from tracer.debugger.gpu import Gpu
from tracer.errors import TracerError
from tracer.session.device import Stop
from tracer.session.evidence import Evidence
from tracer.session.history import suspect_launches
from tracer.session.memory import Memory

_DEVICE_FACTS_SECONDS = 2.0
_CORE_SECONDS = 20.0


def gather(evidence: Evidence, pid: int, folder: Path | None, gpu: Gpu | None, cleanup: ExitStack) -> Capture:
    """`gpu` may still be attaching: the host's evidence is read meanwhile. A failed step skips no other."""
    evidence.process.pid = pid
    evidence.host_map = host.read_host_map(pid)
    devices = DeviceQuery() if evidence.outcome != "host-crash" else None
    error = sanitizer.first_error(folder) if folder else None
    if folder:
        host.add_recording(evidence, recorder.ledgers(folder).get(pid))
    if folder and error:
        gpu = _open_sanitizer_core(folder, pid, cleanup)
    with ThreadPoolExecutor(1) as pool:
        naming = pool.submit(host.add_names, evidence)
        if gpu and not _snapshot(gpu, evidence):
            gpu = None
        naming.result()
    if devices:
        _add_device_facts(evidence, devices)
    if error:
        evidence.stop = evidence.stop or Stop(error.headline)
        evidence.stop.exception = error.headline
        evidence.stop.observations.append(error.observation)
    suspects = suspect_launches(evidence) if evidence.outcome == "gpu-fault" else []
    if suspects and not evidence.code.functions:
        kernels = [launch.kernel for launch, _ in reversed(suspects)]
        named = error.observation.kernel if error else ""
        name = re.split(r"[(<]", named)[0].rpartition("::")[2].rpartition(" ")[2]
        binaries.add_code(evidence, next((kernel for kernel in kernels if name in kernel), kernels[0]))
    add_sources(evidence)
    memory = Memory(evidence.memory, page_reader(gpu, live=error is None) if gpu else None)
    keep_small_buffers(evidence, memory)
    return Capture(evidence, memory, gpu)


def _snapshot(gpu: Gpu, evidence: Evidence) -> bool:
    try:
        targets.wait_until_open(gpu)
        take_snapshot(gpu, evidence)
    except Exception as error:  # odd output from cuda-gdb must not cost the evidence already read
        problem = error.problem if isinstance(error, TracerError) else repr(error)
        evidence.gaps.append(f"the GPU's state: {targets.complaint(gpu) or problem}")
    return evidence.stop is not None and gpu.channel.usable


def _add_device_facts(evidence: Evidence, devices: DeviceQuery) -> None:
    """The program may number its GPUs otherwise than tracer does, so the debugger's name decides."""
    known = evidence.device
    candidates = [d for d in devices.result(_DEVICE_FACTS_SECONDS) if known.name in (None, d.name)]
    facts = next((d for d in candidates if d.index == known.index), next(iter(candidates), None))
    if facts:
        evidence.device = replace(facts, index=known.index)


def _open_sanitizer_core(folder: Path, pid: int, cleanup: ExitStack) -> Gpu | None:
    """The process ends once its core is whole."""
    deadline = time.monotonic() + _CORE_SECONDS
    while processes.is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.02)
    core = next(folder.glob("core.*"), None)
    if core is None or processes.is_running(pid) or not toolchain.find("cuda-gdb"):
        return None
    gpu = targets.start_opening_core(core)
    cleanup.callback(gpu.channel.close)
    return gpu
