"""Finds what a rerun saw of a Python line."""

from tracer.session.lines import DataPart, LineValues
from tracer.session.operators import OperatorFault
from tracer.session.places import Place

_MISSING_CODES = (-1, -(1 << 31), -(1 << 63))  # pandas' code for NaN, and what a cast makes of it
_SMALL = 16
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
        fitting = (part for part in seen.made if part.spans(number) and not self._is_chance(number, part))
        return min(fitting, key=lambda part: (part.high or 0) - (part.low or 0), default=None)

    def _is_chance(self, number: float, part: DataPart) -> bool:
        """Some setting equals any small number, and a range far beyond every index is of something else."""
        if number < 0 or self._fault is None:
            return False
        if part.low == part.high:
            return number <= _SMALL or (self._fault.valid is not None and number == self._fault.valid[1])
        furthest = self._fault.furthest
        return furthest is not None and (part.high or 0) > _LOOSEST * max(number, furthest)


def part_with_length(length: float, seen: LineValues) -> DataPart | None:
    return next((p for p in seen.made if length in p.lengths or p.low == p.high == length), None)


def part_missing(number: float, seen: LineValues) -> DataPart | None:
    """One whose gaps may have become this number."""
    stands_for_gap = number != number or number in _MISSING_CODES
    return next((part for part in seen.made if part.has_missing and stands_for_gap), None)
