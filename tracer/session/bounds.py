"""What came of the bounds check, which recomputes launches on the CPU."""

from typing import Literal

from msgspec import Struct, field

from tracer.session.places import Stack

Coverage = Literal[
    "whole",
    "data",  # checked, apart from accesses whose address or buffer is not known, as they depend on data
    "too-long",  # checked, apart from some blocks or turns
    "library",
    "no-code",
    "changed-graph",
    "no-time",
]
Breach = Literal["overrun", "underrun", "freed", "shared"]
CHECKER = "tracer's bounds check"


class ComputedFault(Struct):
    """An access that one thread must make. The GPU raised no error for it."""

    breach: Breach
    launch: int  # event numbers
    replay: int | None = None


class EarlierFault(Struct):
    """One that was computed in a run that went on to a real fault."""

    breach: Breach
    is_read: bool
    kernel: str  # the linker's name
    launch: int  # the event number of the launch, or of its replay
    frames: Stack


class BoundsCheck(Struct, omit_defaults=True):
    launches: dict[Coverage, int] = field(default_factory=dict)  # each kernel of a replay counts
    missing_tool: str | None = None  # without which some code could not be read
    fault: ComputedFault | None = None
    earlier: EarlierFault | None = None
