"""The bounded snapshot of a stopped GPU. It does not depend on the analysis, so a better one can use it."""

import itertools
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tracer.binaries.cubin import Cubin, Symbol
from tracer.binaries.modules import ADDRESS_BANK, Module, collect
from tracer.binaries.symbols import demangle
from tracer.capture.gpu import warps
from tracer.debugger.channel import RefusedError
from tracer.debugger.gpu import Gpu, KernelRow
from tracer.errors import DebuggerError, TracerError
from tracer.session.addresses import AddressMap
from tracer.session.device import Grid, Stop, Warp
from tracer.session.evidence import Evidence
from tracer.session.history import aligned_words
from tracer.session.ledger import Launch
from tracer.session.memory import PAGE_SIZE, Absent, Memory, PageReader, Segment, Space

_MAX_REGISTERS = 255
_SMALL_BUFFER_BYTES = 64 << 10
_SNAPSHOT_BUFFER_BYTES = 256 << 10
_MAX_PAGES = 4096
_EARLIER_KERNELS = 12
_USER_BANK = 3


def page_reader(gpu: Gpu, live: bool) -> PageReader:
    """A core leaves out whole kinds of memory, so only a live GPU can say that a page is unmapped."""
    remaining = _MAX_PAGES

    def read(address: int) -> bytes | Absent:
        nonlocal remaining
        remaining -= 1
        if remaining < 0 or not 0 <= address < 1 << 64:
            return Absent.NOT_CAPTURED
        try:
            return gpu.read("global", address, PAGE_SIZE) or (
                Absent.UNMAPPED if live else Absent.NOT_CAPTURED
            )
        except DebuggerError:
            return Absent.NOT_CAPTURED

    return read


def take_snapshot(gpu: Gpu, evidence: Evidence) -> None:
    """Fills `evidence` step by step, so that what was read stays if cuda-gdb fails on the way."""
    focus = gpu.focus() or _any_running_warp(gpu)
    if focus is None:
        raise DebuggerError("cuda-gdb found no warp stopped on the GPU")
    device = gpu.device()
    evidence.device.index, evidence.device.name = device.index, device.name
    evidence.device.multiprocessors = device.multiprocessors
    evidence.code.architecture = evidence.device.architecture = device.architecture

    kernels = _lineage(gpu.kernels())
    row = next(iter(gpu.warps(*focus[:2])))
    warp = warps.describe_warp(gpu, row, kernels[0].grid_id)
    grids = [Grid(k.grid_id, k.name.partition("(")[0], None, k.grid, k.block) for k in kernels]
    for child, parent in itertools.pairwise(grids):
        child.parent = parent.id
    stop = evidence.stop = Stop(warp.exception or "none", grids, [warp])
    warp.callers, warp.call_depth = gpu.callers()

    module, kernel = _faulting_module(gpu, warp, grids)
    with ThreadPoolExecutor(1) as pool:
        # nvdisasm takes half a second to start, which reading the registers hides.
        code = pool.submit(
            lambda images: collect(with_earlier_kernels(module, images, evidence)), gpu.images()
        )
        try:
            _read_constants(gpu, evidence, module, kernel, grids[0].id)
            grids[0].resident_blocks = gpu.resident_blocks()
            count = module.cubin.register_count(kernel) or _MAX_REGISTERS
            uses_stack = bool(warp.callers or module.cubin.frame_size(kernel))
            evidence.memory.segments += warps.read_state(gpu, warp, 0, count, uses_stack)
            others = warps.other_faulting_warps(gpu, row, grids[0].id) if warp.error_pc else []
            for other in warps.warps_elsewhere(gpu, row, warp) if evidence.outcome == "timeout" else others:
                evidence.memory.segments += warps.read_state(gpu, other, len(stop.warps), count, uses_stack)
                stop.warps.append(other)
            gpu.switch(*focus)
        finally:
            try:
                evidence.code = code.result()
            except TracerError as error:
                evidence.gaps.append(f"the kernel's code: {error.problem}; {error.remedy}")


def keep_small_buffers(evidence: Evidence, memory: Memory) -> None:
    """Reads the small buffers that the faulting kernel was given, which puts them in the session."""
    addresses = AddressMap(evidence)
    banks = (s.data for s in evidence.memory.segments if s.space.kind == "constant" and s.space.bank == 0)
    buffers = {
        b.start: b.size for bank in list(banks) for p in aligned_words(bank) if (b := addresses.live_at(p))
    }
    allowance = _SNAPSHOT_BUFFER_BYTES
    for start, size in sorted(buffers.items(), key=lambda buffer: buffer[1]):
        allowance -= size
        if size > _SMALL_BUFFER_BYTES or allowance < 0:
            return
        memory.read(Space("global"), start, size)


def with_earlier_kernels(first: Module, images: Sequence[Path], evidence: Evidence) -> list[Module]:
    """Adds the kernels launched last, which may have written what the faulting one read."""
    events = evidence.ledger.events if evidence.ledger else []
    recent = list(dict.fromkeys(e.kernel for e in reversed(events) if isinstance(e, Launch)))[
        :_EARLIER_KERNELS
    ]
    modules, elsewhere = [first], []
    for name in recent:
        if name in first.cubin.functions:
            first.want(name)
        else:
            elsewhere.append(name)
    for path in images if elsewhere else ():
        image = path.read_bytes()
        # With no lines, another module's code adds nothing to the line that launched it.
        if b".debug_line\0" in image and any(name.encode() + b"\0" in image for name in elsewhere):
            module = Module(Cubin(image))
            for name in [name for name in elsewhere if name in module.cubin.functions]:
                module.want(name)
                elsewhere.remove(name)
            modules.append(module)
    return modules


def _any_running_warp(gpu: Gpu) -> tuple[int, int, int] | None:
    """With no exception to point at, cuda-gdb leaves the focus on the host."""
    try:
        running = gpu.kernels()
        if running:
            gpu.switch_to_kernel(running[0].number)
    except RefusedError:
        return None
    return gpu.focus()


def _lineage(kernels: list[KernelRow]) -> list[KernelRow]:
    by_number = {kernel.number: kernel for kernel in kernels}
    lineage = [next(kernel for kernel in kernels if kernel.current)]
    while (parent := lineage[-1].parent) in by_number:
        lineage.append(by_number.pop(parent))
    return lineage


def _faulting_module(gpu: Gpu, warp: Warp, grids: list[Grid]) -> tuple[Module, Symbol]:
    """Outermost frame first: the innermost may be in the driver's own code, as malloc is."""
    pcs = [*reversed(warp.callers), *filter(None, [warp.error_pc]), *(lane.pc for lane in warp.lanes)]
    image = next(filter(None, map(gpu.image_at, pcs)), None)
    if image is None:
        raise DebuggerError("cuda-gdb has no code for the faulting instruction")
    module = Module(Cubin(image.read_bytes()))
    running = list(dict.fromkeys(filter(None, map(module.function_at, pcs))))
    kernels = [next((f for f in running if f.is_kernel), None), *(None for _ in grids[1:])]
    for grid, found in zip(grids, kernels, strict=True):
        if kernel := found or _kernel_named(module, grid.name):
            grid.entry, grid.name = kernel.value, kernel.name
            running.append(kernel)
    if not running:
        raise DebuggerError("the faulting instruction lies in no function that cuda-gdb knows")
    for function in running:
        module.want(function.name)
    return module, module.cubin.functions.get(grids[0].name, running[0])


def _kernel_named(module: Module, name: str) -> Symbol | None:
    """cuda-gdb gives a kernel that has no warp in focus by its bare name."""
    kernels = [f for f in module.cubin.functions.values() if f.is_kernel and f.value]
    plain = demangle(f.name for f in kernels)
    matches = [f for f in kernels if plain.get(f.name, f.name).partition("(")[0].endswith(name)]
    return min(matches, key=lambda f: len(f.name), default=None)


def _read_constants(gpu: Gpu, evidence: Evidence, module: Module, kernel: Symbol, grid: int) -> None:
    banks = module.fixed_banks(kernel.name)
    for bank, section in module.cubin.constant_sections(kernel.name).items():
        if bank not in (0, _USER_BANK, ADDRESS_BANK):
            continue
        data = gpu.read_constants(bank, module.cubin.size_of(section))
        if data:
            banks[bank] = data
        elif bank != ADDRESS_BANK:
            evidence.gaps.append(f"constant bank {bank}: cuda-gdb could not read it")
    for entry in module.cubin.relocations(".nv.constant4"):
        if entry.symbol.is_function and not entry.symbol.section:
            module.externals[struct.unpack_from("<Q", banks[ADDRESS_BANK], entry.offset)[0]] = (
                entry.symbol.name
            )
    evidence.memory.segments += [
        Segment(Space("constant", bank=bank, grid=0 if bank else grid), 0, data)
        for bank, data in banks.items()
    ]
