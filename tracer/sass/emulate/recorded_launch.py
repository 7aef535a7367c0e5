"""Runs warps of a launch that is known only from its record. There are no registers to compare with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import prod

from tracer.sass.emulate.history import Group
from tracer.sass.emulate.launch_state import LaunchState, rank_of
from tracer.sass.emulate.machine import LaunchCache, Machine
from tracer.sass.emulate.runner import Observer, Runner
from tracer.sass.emulate.storage import Storage
from tracer.sass.isa.control_flow import Program
from tracer.sass.isa.terms import Instruction
from tracer.session.code import Code, Function
from tracer.session.device import WARP_SIZE
from tracer.session.memory import Memory
from tracer.session.places import Dim3

WarpIndex = tuple[Dim3, int]  # a block, and the rank of the warp's first thread


@dataclass
class Callbacks(Observer):
    """Calls back at the watched instructions and at calls into the runtime. True ends the run."""

    watched: frozenset[int] = frozenset()
    on_arrival: Callable[[Group], bool] = field(default=lambda group: False)
    on_call: Callable[[Group, str], bool] = field(default=lambda group, callee: False)
    aims: frozenset[int] = frozenset()  # where lanes head when a branch cannot be recomputed
    insistent: bool = False

    def arrive(self, group: Group) -> int:
        self.deadline = 0 if self.on_arrival(group) else self.deadline
        return group.mask

    def call(self, group: Group, callee: str) -> None:
        self.deadline = 0 if self.on_call(group, callee) else self.deadline

    def goals(self, mask: int) -> list[tuple[int, frozenset[int]]]:
        return [(mask, self.aims)]


class Relaunch:
    def __init__(
        self,
        code: Code,
        memory: Memory,
        kernel: Function,
        grid: Dim3,
        block: Dim3,
        arguments: bytes,
        shared_bytes: int | None,
    ) -> None:
        self.program = Program(code)
        self.launch_state = LaunchState(
            code=code,
            memory=memory,
            kernel=kernel,
            grid=grid,
            block=block,
            block_index=(0, 0, 0),
            first_thread=0,
            arguments=arguments,
            shared_bytes=shared_bytes,
        )
        self._cache = LaunchCache()
        self._last: Storage | None = None
        self._probes: list[Machine] = []

    def locate(self, block_index: Dim3, thread: Dim3) -> tuple[WarpIndex, int]:
        """A thread's warp and lane."""
        rank = rank_of(thread, self.launch_state.block)
        return (block_index, rank - rank % WARP_SIZE), rank % WARP_SIZE

    def warps(self) -> Iterator[WarpIndex]:
        width, height, _ = self.launch_state.grid
        for rank in range(prod(self.launch_state.grid)):
            for first in range(0, prod(self.launch_state.block), WARP_SIZE):
                yield (rank % width, rank // width % height, rank // width // height), first

    def runner(self, warp: WarpIndex, budget: int, *, blind: bool = False) -> Runner:
        """A blind warp reads no global memory, which is enough to learn the shape of its addresses."""
        launch_state = replace(self.launch_state, block_index=warp[0], first_thread=warp[1])
        storage = Storage(launch_state, max_pages=0) if blind else Storage(launch_state, after=self._last)
        self._last = self._last if blind else storage
        machine = Machine(self.program, launch_state, storage, self._cache)
        self._probes += [machine] if blind else []
        return Runner(machine, budget)

    def block_runners(self, block: Dim3, budget: int, max_pages: int) -> list[Runner]:
        """One for each warp of a block. They see each other's stores."""
        runners: list[Runner] = []
        for first in range(0, prod(self.launch_state.block), WARP_SIZE):
            launch_state = replace(self.launch_state, block_index=block, first_thread=first)
            storage = Storage(launch_state, thrifty=True, max_pages=max_pages)
            if runners:
                storage.join_block_of(runners[0].machine.storage)
            runners.append(Runner(Machine(self.program, launch_state, storage, self._cache), budget))
        return runners

    @property
    def work(self) -> int:
        """The instructions that blind warps have run."""
        return sum(machine.time for machine in self._probes)

    def instructions(self, wanted: Callable[[Instruction], bool]) -> frozenset[int]:
        """Those that the kernel may run, in its own code or in what it calls."""
        body = self.program.callee_body(self.launch_state.kernel.address)
        return frozenset(pc for pc, instruction in self.program.instructions(body) if wanted(instruction))
