"""Evidence from a GPU core dump. It has no ledger, and memory that it lacks may well have been mapped."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tracer.capture.gpu.core_file import RUN_INSTEAD, whole_core
from tracer.capture.gpu.snapshot import page_reader, take_snapshot
from tracer.capture.host.sources import add_sources, check_folders
from tracer.capture.options import Capture
from tracer.debugger import targets
from tracer.debugger.gpu import Gpu
from tracer.errors import DebuggerError, describe
from tracer.session.evidence import Evidence
from tracer.session.memory import Memory, Segment, Space
from tracer.system.scratch import private_folder


@contextmanager
def open_core(path: Path, source_folders: Sequence[Path] = ()) -> Iterator[Capture]:
    check_folders(source_folders)
    with ExitStack() as cleanup:
        core = whole_core(path, cleanup.enter_context(private_folder()))
        gpu = targets.start_opening_core(core)
        cleanup.callback(gpu.channel.close)
        evidence = Evidence(outcome="gpu-fault", method="core", time=path.stat().st_mtime)
        try:
            targets.wait_until_open(gpu)
            take_snapshot(gpu, evidence)
            add_arguments(gpu, evidence)
            add_exception_of_exited_warp(gpu, evidence)
        except Exception as error:  # a damaged core gives odd answers, which must not cost the earlier ones
            problem = targets.complaint(gpu) or describe(error)
            if evidence.stop is None:
                remedy = f"try another cuda-gdb, as 12.9 opens some cores that 13.2 aborts on; {RUN_INSTEAD}"
                raise DebuggerError(f"{path} could not be read: {problem}", remedy) from error
            evidence.gaps.append(f"the rest of the core: {problem}")
        add_sources(evidence, source_folders)
        yield Capture(evidence, Memory(evidence.memory, page_reader(gpu, live=False)), gpu)


def add_arguments(gpu: Gpu, evidence: Evidence) -> None:
    """A core written without global memory lacks the constant banks too, but has the arguments apart."""
    grid = next(iter(evidence.stop.grids), None) if evidence.stop else None
    kernel = evidence.code.function_at(grid.entry) if grid and grid.entry else None
    if grid is None or kernel is None or not kernel.parameters:
        return
    bank = Space("constant", bank=0, grid=grid.id)
    if all(segment.space != bank for segment in evidence.memory.segments):
        size = max(offset + size for offset, size in kernel.parameters)
        if arguments := gpu.read("parameter", kernel.parameter_base, size):
            evidence.memory.segments.append(Segment(bank, kernel.parameter_base, arguments))


def add_exception_of_exited_warp(gpu: Gpu, evidence: Evidence) -> None:
    """A warp can exit before its last store faults. cuda-gdb then puts the focus on one that is left."""
    stop, announced = evidence.stop, targets.announced_exception(gpu)
    if stop and announced and stop.warps[0].exception is None:
        stop.exception, stop.warps[0].error_pc = announced
        evidence.gaps.append("the warp that faulted, which had exited; the thread shown is from another one")
