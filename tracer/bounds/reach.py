"""How far each instruction of a launch reaches through each pointer."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tracer.bounds.batch import Batch
from tracer.sass.isa.primitives import Lanes

SHARED = -1  # in place of a pointer's tag


class Site(NamedTuple):
    pc: int
    tag: int
    size: int
    is_read: bool


class Touch(NamedTuple):
    address: int  # in shared memory, an offset that may be negative
    block: int  # these two are ranks
    thread: int


@dataclass
class Span:
    lowest: Touch
    highest: Touch


@dataclass
class Reach:
    spans: dict[Site, Span] = field(default_factory=dict)  # in the order in which they first ran
    depends_on_data: bool = False  # the address of some access, or whether it is made
    is_cut_short: bool = False  # some turns of a loop were neither run nor shown to lie between others

    def add(self, site: Site, addresses: Lanes, threads: Lanes, batch: Batch) -> None:
        lanes = np.flatnonzero(threads)
        if not len(lanes):
            return
        made = addresses if len(addresses) == 1 else addresses[lanes]

        def touch(index: np.intp) -> Touch:
            block, thread = divmod(int(lanes[index]), batch.subject.block_lanes)
            return Touch(int(made[index]), batch.blocks[block], thread)

        lowest, highest = touch(made.argmin()), touch(made.argmax())
        span = self.spans.setdefault(site, Span(lowest, highest))
        if lowest.address < span.lowest.address:
            span.lowest = lowest
        if highest.address > span.highest.address:
            span.highest = highest
