"""What a register holds in many threads at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tracer.sass.isa.primitives import Lanes

ENDLESS = 1 << 31


@dataclass(eq=False)
class Probe:
    """One turn of a loop, run to learn how many of the following turns go the same way."""

    turns: Lanes  # for each thread
    is_open: bool = True
    misses_accesses: bool = False  # some address moves unevenly, so the last turn need not reach furthest

    def limit(self, threads: Lanes, turns: Lanes | int) -> None:
        np.minimum(self.turns, turns, out=self.turns, where=threads)


# What a value gains with each turn of the loops that are being probed. None is no even step.
Strides = Mapping[Probe, Lanes | None]


@dataclass(slots=True, eq=False)
class Value:
    """An array of one element stands for every thread."""

    bits: Lanes | None  # None when no thread knows it
    known: Lanes | None = None  # None when every thread does
    # The sum of the tags of the pointers that were added to make it, less those that were subtracted.
    origin: int | Lanes = 0
    strides: Strides = field(default_factory=dict)

    def known_in(self, threads: Lanes) -> Lanes:
        if self.bits is None:
            return np.zeros_like(threads)
        return threads if self.known is None else threads & self.known


UNKNOWN = Value(None)
NEVER_SET = Value(None)  # told apart by identity


def open_probes(*values: Value) -> set[Probe]:
    return {probe for value in values for probe in value.strides if probe.is_open}


def known_to_all(values: list[Value]) -> Lanes | None:
    known = None
    for value in values:
        if value.known is not None:
            known = value.known if known is None else known & value.known
    return known


def merge(condition: Lanes, chosen: Value, otherwise: Value) -> Value:
    if chosen is otherwise:
        return chosen
    origin = chosen.origin
    if not (isinstance(origin, int) and isinstance(otherwise.origin, int) and origin == otherwise.origin):
        origin = np.where(condition, origin, otherwise.origin)
    if chosen.bits is None or otherwise.bits is None:
        kept, threads = (otherwise, ~condition) if chosen.bits is None else (chosen, condition)
        return Value(kept.bits, None if kept.bits is None else kept.known_in(threads), origin, kept.strides)
    known = None
    if chosen.known is not None or otherwise.known is not None:
        known = chosen.known_in(condition) | otherwise.known_in(~condition)
    strides: dict[Probe, Lanes | None] = {}
    for probe in open_probes(chosen, otherwise):
        a, b = (value.strides.get(probe, np.zeros(1, chosen.bits.dtype)) for value in (chosen, otherwise))
        strides[probe] = None if a is None or b is None else np.where(condition, a, b)
    return Value(np.where(condition, chosen.bits, otherwise.bits), known, origin, strides)


def select(condition: Value, chosen: Value, otherwise: Value) -> Value:
    """The value that is not chosen need not be known."""
    if condition.bits is None:
        same = isinstance(chosen.origin, int) and np.array_equal(chosen.origin, otherwise.origin)
        return Value(None, origin=chosen.origin) if same else UNKNOWN
    if len(condition.bits) == 1:
        result = chosen if condition.bits[0] else otherwise
    else:
        result = merge(condition.bits, chosen, otherwise)
    if condition.known is None and not condition.strides:
        return result
    strides = {**result.strides, **dict.fromkeys(open_probes(condition))}
    return Value(result.bits, known_to_all([condition, result]), result.origin, strides)
