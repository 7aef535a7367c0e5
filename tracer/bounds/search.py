"""Chooses the blocks to run: all of a small launch, and those of a large one that reach furthest."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product
from math import prod

from tracer.bounds.batch import Batch
from tracer.bounds.launch import Subject, coordinates
from tracer.bounds.needs import Needs
from tracer.bounds.reach import Reach
from tracer.bounds.regions import Regions
from tracer.bounds.walk import Walk
from tracer.sass.isa.control_flow import Program
from tracer.session.code import Code, Function
from tracer.session.places import Dim3

# Work is counted in steps, and not timed, so that a launch always gets the same answer.
_LANES_PER_STEP = 3000  # that cost as much again as running an instruction at all
_STEPS_OF_A_WALK = 16_000
_STEPS_OF_A_LAUNCH = 30_000
_STEPS_FOR_ALL_BLOCKS = 6_000
_BATCH_LANES = 1 << 15
_SAMPLES_A_SIDE = 8


class Kernel:
    """What is worked out once for all the launches of a kernel."""

    def __init__(self, code: Code, function: Function) -> None:
        self.code, self.function = code, function
        self._program = Program(code)
        self._regions = Regions(self._program)

    @cached_property
    def needs(self) -> Needs:
        return Needs(self._program, self.function)

    def walk(self, batch: Batch, reach: Reach) -> int:
        walk = Walk(self.needs, self._regions, batch, reach, _STEPS_OF_A_WALK)
        walk.run()
        return walk.steps


class Search:
    def __init__(self, kernel: Kernel, subject: Subject) -> None:
        self.reach = Reach()
        self._kernel = kernel
        self._subject = subject
        self._grid = subject.launch_state.grid
        self._done: set[int] = set()
        self._work = 0.0
        self._longest = 1

    def rounds(self) -> Iterator[bool]:
        """Whether each was the last. The first is cheap, and finds most faults."""
        self._run(
            _rank(corner, self._grid) for corner in product(*({0, extent - 1} for extent in self._grid))
        )
        yield len(self._done) == prod(self._grid)
        if self._cost(prod(self._grid)) <= _STEPS_FOR_ALL_BLOCKS:
            self._run(range(prod(self._grid)))
            yield True
            return
        spacing = self._grid
        while max(spacing) > 1:
            x, y, z = (-(-gap // _SAMPLES_A_SIDE) for gap in spacing)
            spacing = x, y, z
            for axis in range(3):
                self._run(self._around_extremes(axis, spacing[axis]))
            yield max(spacing) == 1

    def _around_extremes(self, axis: int, gap: int) -> Iterator[int]:
        touches = (touch for span in self.reach.spans.values() for touch in (span.highest, span.lowest))
        for block in dict.fromkeys([*(touch.block for touch in touches), 0]):
            centre = list(coordinates(block, self._grid))
            start = centre[axis]
            for centre[axis] in range(start - gap * _SAMPLES_A_SIDE, start + gap * _SAMPLES_A_SIDE + 1, gap):
                if 0 <= centre[axis] < self._grid[axis]:
                    yield _rank(centre, self._grid)

    def _cost(self, blocks: int) -> float:
        lanes = blocks * self._subject.block_lanes
        return self._longest * (-(-lanes // _BATCH_LANES) + lanes / _LANES_PER_STEP)

    def _run(self, wanted: Iterable[int]) -> None:
        blocks = sorted(set(wanted) - self._done)
        size = max(_BATCH_LANES // self._subject.block_lanes, 1)
        for start in range(0, len(blocks), size):
            part = blocks[start : start + size]
            if self._work + self._cost(len(part)) > _STEPS_OF_A_LAUNCH:
                self.reach.is_cut_short = True
                return
            self._longest = max(self._longest, self._kernel.walk(Batch(self._subject, part), self.reach))
            self._work += self._cost(len(part))
            self._done.update(part)


def _rank(block: Iterable[int], grid: Dim3) -> int:
    x, y, z = block
    return x + grid[0] * (y + grid[1] * z)
