"""Which warps to keep from a stopped GPU, and their registers and private memory."""

import time
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from tracer.debugger.channel import RefusedError
from tracer.debugger.gpu import Gpu, WarpRow
from tracer.session.device import Warp
from tracer.session.memory import Segment, Space

_SURVEY_SECONDS = 0.15
_WARPS_ELSEWHERE = 3
_MAX_SHARED_BYTES = 256 << 10
_MAX_STACK_BYTES = 16 << 10
_STACK_TOP = 1 << 24


def describe_warp(gpu: Gpu, row: WarpRow, grid: int) -> Warp:
    """The warp in focus, without its registers."""
    lanes, exception = gpu.lanes()
    return Warp(
        grid=grid,
        block=row.block,
        sm=row.sm,
        slot=row.slot,
        lanes=lanes,
        exception=exception,
        error_pc=gpu.error_pc() if exception else None,
    )


def other_faulting_warps(gpu: Gpu, focus: WarpRow, grid: int) -> list[Warp]:
    """The lowest and the highest that a short survey finds; a full GPU has thousands of warps."""
    deadline = time.monotonic() + _SURVEY_SECONDS
    rows: list[WarpRow] = []
    for sm in gpu.busy_sms():
        rows += [row for row in gpu.warps(sm) if row.kernel == focus.kernel and row != focus]
        if time.monotonic() > deadline:
            break
    rows.sort(key=lambda row: (row.block[::-1], row.first_thread[::-1]))
    found = []
    for end in (0, -1):
        deadline = time.monotonic() + _SURVEY_SECONDS / 2
        while rows and time.monotonic() < deadline:
            row = rows.pop(end)
            try:
                gpu.switch(row.sm, row.slot)
            except RefusedError:
                continue
            if (warp := describe_warp(gpu, row, grid)).exception:
                found.append(warp)
                break
    return found


def warps_elsewhere(gpu: Gpu, focus: WarpRow, first: Warp) -> list[Warp]:
    """Others of its block, at other instructions. In a hang, most warps only wait for one that spins."""
    seen, found = {lane.pc for lane in first.lanes}, list[Warp]()
    for row in gpu.warps(focus.sm):
        if (
            (row.kernel, row.block) != (focus.kernel, focus.block)
            or row == focus
            or len(found) == _WARPS_ELSEWHERE
        ):
            continue
        with suppress(RefusedError):
            gpu.switch(row.sm, row.slot)
            warp = describe_warp(gpu, row, first.grid)
            found += [warp] if {lane.pc for lane in warp.lanes} - seen else []
            seen.update(lane.pc for lane in warp.lanes)
    return found


def read_state(gpu: Gpu, warp: Warp, index: int, register_count: int, uses_stack: bool) -> list[Segment]:
    """Fills in the warp's registers and callers, and returns its shared and local memory."""
    segments = []
    leader = next((lane for lane in warp.lanes if lane.active), warp.lanes[0])
    for lane in warp.lanes:
        gpu.switch(warp.sm, warp.slot, lane.index)
        registers = gpu.registers(register_count, with_uniform=lane is leader)
        lane.registers, lane.predicates = registers.general, registers.predicates
        if lane is leader:
            warp.uniform_registers, warp.uniform_predicates = registers.uniform, registers.uniform_predicates
            warp.callers, warp.call_depth = gpu.callers()
            segments += _shared_memory(gpu, Space("shared", warp=index))
        if uses_stack:
            stack_pointer = int.from_bytes(lane.registers[4:8], "little")
            segments += _local_memory(gpu, Space("local", warp=index, lane=lane.index), stack_pointer)
    return segments


def _shared_memory(gpu: Gpu, space: Space) -> list[Segment]:
    size = _first_word(lambda address: not _readable(gpu, "shared", address), 0, _MAX_SHARED_BYTES)
    data = gpu.read("shared", 0, size) if size else None
    return [Segment(space, 0, data)] if data else []


def _local_memory(gpu: Gpu, space: Space, start: int) -> list[Segment]:
    if not 0 < start < _STACK_TOP:
        return []
    if not _readable(gpu, "local", start):  # the stack has overflowed
        start = _first_word(lambda address: _readable(gpu, "local", address), start, _STACK_TOP)
    size = min(_STACK_TOP - start, _MAX_STACK_BYTES)
    data = gpu.read("local", start, size) if size else None
    return [Segment(space, start, data)] if data else []


def _readable(gpu: Gpu, space: Literal["shared", "local"], address: int) -> bool:
    return gpu.read(space, address, 4) is not None


def _first_word(holds: Callable[[int], bool], start: int, end: int) -> int:
    """The first word of the range for which `holds` is true, if it is for all later ones too."""
    if holds(start):
        return start
    return start + 4 * bisect_left(range(start, end, 4), True, key=holds)
