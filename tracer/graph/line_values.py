"""Finds what a rerun saw of a Python line."""

from tracer.session.lines import DataPart, LineValues
from tracer.session.operators import OperatorFault
from tracer.session.places import Place

_MISSING_CODES = (-1, -(1 << 31), -(1 << 63))  # pandas' code for NaN, and what a cast makes of it
_LOOSEST = 2  # times the furthest index


class SeenLines:
    def __init__(self, fault: OperatorFault | None) -> None:
        self._fault = fault
        self._by_line = {
            (seen.file, line): seen
            for seen in (fault.lines if fault else ())
            for line in range(seen.line, seen.end_line + 1)
        }

    def at(self, place: Place | None) -> LineValues | None:
        return self._by_line.get((place.file or "", place.line or 0)) if place else None

    def passed_at(self, place: Place | None) -> set[int]:
        seen = self.at(place)
        return {number for line, number in seen.passed if place and line == place.line} if seen else set()

    def part_with(self, number: float, seen: LineValues) -> DataPart | None:
        """A range that goes far beyond every index is of something else, though it spans this one."""
        furthest = max(number, (self._fault and self._fault.furthest) or 0)
        fitting = (
            p for p in seen.made if p.spans(number) and (number < 0 or (p.high or 0) <= _LOOSEST * furthest)
        )
        return min(fitting, key=lambda part: (part.high or 0) - (part.low or 0), default=None)


def part_with_length(length: float, seen: LineValues) -> DataPart | None:
    return next((p for p in seen.made if length in p.lengths or p.low == p.high == length), None)


def part_missing(number: float, seen: LineValues) -> DataPart | None:
    """One whose gaps may have become this number."""
    stands_for_gap = number != number or number in _MISSING_CODES
    return next((part for part in seen.made if part.has_missing and stands_for_gap), None)
