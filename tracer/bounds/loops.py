"""Skips the turns of a loop that provably go the same way, and lands on the last of them.

One turn gives each register's step. The next is a probe: it is run with those steps as strides, which shows
whether they repeat, and how many turns pass before any comparison changes. An address that moves evenly
reaches furthest in the probe or in the last turn, and both are run.
"""

from dataclasses import dataclass, field

import numpy as np

from tracer.bounds.batch import Batch, Registers
from tracer.bounds.reach import Reach
from tracer.bounds.values import ENDLESS, UNKNOWN, Probe, Value, merge, open_probes
from tracer.sass.isa.control_flow import Loop
from tracer.sass.isa.primitives import Lanes
from tracer.session.device import WARP_SIZE

_WORTH_A_GAP = 3000  # steps that a skip must save, when it loses a register or passes over an access


@dataclass
class Turns:
    """One stay in a loop."""

    loop: Loop
    calls: tuple[int, ...]
    _count: int = 0
    _next_probe: int = 2
    _pause: int = 1
    _before: Registers = field(default_factory=dict)
    _uneven: set[int] = field(default_factory=set)
    _probe: Probe | None = None
    _probed_at: int = 0

    def close(self) -> None:
        if self._probe:
            self._probe.is_open = False
        self._probe = None

    def come_round(
        self, registers: Registers, threads: Lanes, batch: Batch, reach: Reach, steps: int
    ) -> None:
        """At the loop's head, with only the registers that are needed there."""
        self._count += 1
        if self._probe:
            probe = self._probe
            self.close()
            self._skip(probe, registers, threads, batch, reach, steps - self._probed_at)
        elif self._count >= self._next_probe:
            self._begin_probe(registers, threads)
            self._probed_at = steps
        self._before = dict(registers)

    def _begin_probe(self, registers: Registers, threads: Lanes) -> None:
        probe = self._probe = Probe(np.where(threads, ENDLESS, 0))
        for slot, now in registers.items():
            before = self._before.get(slot, UNKNOWN)
            if now.bits is None or (now is before and slot not in self._uneven):
                continue
            stride = None
            if before.bits is not None and slot not in self._uneven:
                if not (now.known_in(threads) & (now.bits != before.bits)).any():
                    continue
                stride = None if now.bits.dtype == np.bool_ else _compact(now.bits - before.bits, threads)
            registers[slot] = Value(now.bits, now.known, now.origin, {**now.strides, probe: stride})

    def _skip(
        self, probe: Probe, registers: Registers, threads: Lanes, batch: Batch, reach: Reach, steps: int
    ) -> None:
        before = self._before
        present = {slot for slot, value in (before | registers).items() if value.bits is not None}
        present |= {slot for slot, value in before.items() if value.bits is not None}
        lost = {slot for slot in present if before.get(slot, UNKNOWN).strides.get(probe, 0) is None}
        surprises = {
            slot
            for slot in present - lost
            if not _repeats(probe, before.get(slot, UNKNOWN), registers.get(slot, UNKNOWN), threads)
        }
        if not surprises <= self._uneven:
            self._uneven |= surprises
            return
        skipped = np.where(threads, np.maximum(probe.turns - 1, 0), 0)
        if batch.crossed_lanes:  # the lanes of a warp stay in the same turn
            least = np.where(threads, skipped, ENDLESS).reshape(-1, WARP_SIZE).min(axis=1)
            skipped = np.where(threads, np.repeat(least, WARP_SIZE), 0)
        lost |= surprises
        has_gap = probe.misses_accesses or bool(lost)
        if int(skipped.max()) * (steps if has_gap else _WORTH_A_GAP) < _WORTH_A_GAP:
            self._pause *= 2
            self._next_probe = self._count + self._pause
            return
        reach.is_cut_short |= has_gap
        self._pause, self._next_probe = 1, self._count + 2
        skipped = _compact(skipped, threads)
        for slot, now in registers.items():
            if slot in lost:
                registers[slot] = merge(skipped > 0, UNKNOWN, now)
            elif now.bits is not None and now is not before.get(slot):
                registers[slot] = _advanced(probe, before.get(slot, UNKNOWN), now, skipped, threads)


def _compact(array: Lanes, threads: Lanes) -> Lanes:
    """One element, if the threads agree."""
    own = array if len(array) == 1 else array[threads]
    return own[:1] if (own == own[0]).all() else array


def _same_stride(probe: Probe, before: Value, now: Value, threads: Lanes) -> bool:
    old, new = before.strides.get(probe, 0), now.strides.get(probe, 0)
    return old is not None and new is not None and not (threads & (old != new)).any()


def _repeats(probe: Probe, before: Value, now: Value, threads: Lanes) -> bool:
    """Whether the probe moved a register by its stride, and leaves it with the same one."""
    if now is before:
        return probe not in now.strides
    known = now.known_in(threads)
    if not np.array_equal(known, before.known_in(threads)):
        return False
    if before.bits is None or now.bits is None:
        return True
    expected = before.bits + before.strides[probe] if probe in before.strides else before.bits
    same_origin = not (known & (before.origin != now.origin)).any()
    return (
        same_origin and _same_stride(probe, before, now, known) and not (known & (expected != now.bits)).any()
    )


def _advanced(probe: Probe, before: Value, now: Value, turns: Lanes, threads: Lanes) -> Value:
    """An outer loop's stride survives if the inner turn left it alone."""
    assert now.bits is not None
    stride, known = now.strides.get(probe), now.known_in(threads)
    strides = {
        outer: now.strides.get(outer, before.strides.get(outer))
        if _same_stride(outer, before, now, known)
        else None
        for outer in open_probes(before, now)
    }
    bits = now.bits if stride is None else now.bits + stride * turns.astype(stride.dtype)
    return Value(bits, now.known, now.origin, strides)
