"""What a rerun saw of the user's Python statements, over all the times that each ran."""

from msgspec import Struct


class DataPart(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A variable, or a field, column or item of one."""

    name: str  # `table['target']`; what is returned or yielded is `(result)`
    low: int | None = None  # of its whole numbers
    high: int | None = None
    has_missing: bool = False  # NaN, or pandas' NA
    is_opaque: bool = False  # it has other data too, such as a tensor's
    lengths: tuple[int, ...] = ()  # of any axis; the longest few

    def spans(self, number: float) -> bool:
        return self.low is not None and self.high is not None and self.low <= number <= self.high


class LineValues(Struct, frozen=True, omit_defaults=True, kw_only=True):
    file: str
    line: int
    end_line: int
    order: int | None = None  # in which the statements first ended; None if it never did
    is_whole: bool = True  # every run was looked at, and all of its data
    made: tuple[DataPart, ...] = ()
    passed: tuple[tuple[int, int], ...] = ()  # the line and value of whole numbers, in its first calls
