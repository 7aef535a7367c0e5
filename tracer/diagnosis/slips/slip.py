"""One departure from how such code is usually written."""

from dataclasses import dataclass
from typing import Literal

SlipKind = Literal[
    "crossed names",  # two arguments, each named like the other's parameter
    "unusual order",  # two operands that the rest of the program gives the other way round
    "mixed order",  # the same in calls of one function, where neither way is the commoner
    "fixed first",  # what is fixed minus, or divided by, what varies
    "backward difference",  # a start minus an end
    "own extent",  # an index scaled by the length of its own axis
    "offset past the stride",
    "odd thread number",
    "odd rounding",
    "plus one",
    "mere copy",  # of one local number into another
    "uneven axes",  # one of x, y and z is not reduced or compared as the others are
    "inclusive test",
    "half a clamp",
    "clamp to the length",
    "foreign sizeof",  # of a type that nothing nearby holds
    "narrow sizeof",  # the same, and narrower than the elements of the faulting access
    "bytes without sizeof",
    "sizeof alone",
    "unused input",
]


@dataclass(frozen=True)
class Slip:
    kind: SlipKind
    texts: tuple[str, ...]  # from the program
