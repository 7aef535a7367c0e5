"""The open ends of a graph, which a further run can answer. Numbers are those of the session's events."""

from dataclasses import dataclass, field
from typing import Literal

from tracer.session.places import Stack


@dataclass(frozen=True)
class WhoWrote:
    """Which call last changed these GPU bytes before the launch `until`? With none, every call that did."""

    buffer: int
    address: int
    size: int
    until: int | None
    value: int | None = field(default=None, compare=False)  # what that launch read


@dataclass(frozen=True)
class WhatInputs:
    """What did the GPU's memory hold just before this launch?"""

    launch: int


@dataclass(frozen=True)
class WhoFilled:
    """Which host line put `value` into the source of this copy?"""

    copy: int
    offset: int
    size: int
    value: int


@dataclass(frozen=True)
class WhatVariables:
    """What did the user's frames hold at this call?"""

    event: int


@dataclass(frozen=True)
class WasItAVictim:
    """Did one of these launches, which fed the fault, overrun a buffer before it?"""

    launches: frozenset[int]
    is_pooled: bool = False  # its buffer is a pool's block, so the array's own bounds are unknown too


@dataclass(frozen=True)
class WhichOperators:
    """Which of PyTorch's operators made the tensors of the launch from one of these stacks?"""

    stacks: tuple[Stack, ...] = field(compare=False)
    loads: tuple[tuple[int, int], ...] = field(compare=False)  # a byte of a tensor, and the number read there


@dataclass(frozen=True)
class WouldItFault:
    """Does the fault stay if the host waits after this call's place, after none, or after every call?"""

    kind: Literal["wait", "control", "serial"]
    event: int


@dataclass(frozen=True)
class DoThreadsRace:
    """Does racecheck see hazards in this kernel?"""

    kernel: str


Question = (
    WhoWrote
    | WhatInputs
    | WhoFilled
    | WhatVariables
    | WasItAVictim
    | WhichOperators
    | WouldItFault
    | DoThreadsRace
)
