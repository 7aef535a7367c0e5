"""Runs the warps of a block from barrier to barrier, and finds words that one writes as another reads."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from math import prod

from tracer.sass.emulate.history import Group
from tracer.sass.emulate.recorded_launch import Relaunch
from tracer.sass.emulate.runner import Observer, Runner
from tracer.sass.expression import SpaceName
from tracer.sass.isa import terms
from tracer.sass.isa.lanes import lanes_of
from tracer.sass.isa.terms import Instruction
from tracer.sass.recover.visits import Visit, visit_access
from tracer.sass.results import Conflict, Touch
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import WARP_SIZE
from tracer.session.places import Dim3

_WARP_BUDGET, _BLOCK_BUDGET = 3_000, 30_000  # instructions
_MAX_PAGES = 16  # for each warp
_WORD = 4
_BEFORE_A_SWAP = 12  # instructions; an atomic that the hardware lacks is a plain load and a loop that swaps
# Fences, barriers in shared memory, barriers of a cluster, and those for a part of the block.
_OTHER_ORDER = re.compile(r"\b(MEMBAR|SYNCS|UCGABAR_\w+|BAR\.ARV)\b|\bBAR\.SYNC\S* (?!0x0$)")

_Word = tuple[SpaceName, int]
_Touches = dict[
    _Word, dict[tuple[int, int], tuple[Touch, int | None]]
]  # by warp and PC, with what was stored


def has_only_block_barriers(launch: Relaunch) -> bool:
    """Whether nothing but `__syncthreads` can order the kernel's threads."""
    texts = map(launch.program.code.text_at, launch.instructions(lambda _: True))
    return not any(_OTHER_ORDER.search(text or "") for text in texts)


def conflicts_in_block(launch: Relaunch, block: Dim3, buffers: Collection[range] = ()) -> Iterator[Conflict]:
    """Those in shared memory and in the global `buffers`, earliest first, once for each two instructions."""
    barriers = launch.instructions(_is_barrier)
    spaces = ("shared", "generic", *["global"] * bool(buffers))
    accesses = launch.instructions(lambda instruction: any(t.space in spaces for t in instruction.transfers))
    accesses -= {pc for pc in accesses if _starts_a_swap(launch, pc)}
    firsts = range(0, prod(launch.launch_state.block), WARP_SIZE)
    if len(firsts) < 2 or not accesses or not has_only_block_barriers(launch):
        return
    phase = _Phase(buffers)
    runners = launch.block_runners(block, _WARP_BUDGET, _MAX_PAGES)
    warps = [
        _Warp(runner, index, phase, barriers, barriers | accesses) for index, runner in enumerate(runners)
    ]
    seen: set[tuple[int, int]] = set()
    # Warps at different barriers were led astray by a branch that had to be guessed.
    while warps and len({warp.barrier for warp in warps}) == 1:
        for warp in warps:
            if sum(runner.machine.time for runner in runners) < _BLOCK_BUDGET:
                warp.run_past_a_barrier()
            else:
                warp.is_paused = False
        for (space, address), read, write in phase.end():
            if (read.pc, write.pc) not in seen:
                seen.add((read.pc, write.pc))
                is_first = _comes_first(launch, write, read, barriers)
                yield Conflict(space=space, address=address, read=read, write=write, is_write_first=is_first)
        warps = [warp for warp in warps if warp.is_paused]


def _is_barrier(instruction: Instruction) -> bool:
    return instruction.control is not None and instruction.control.barrier == terms.BLOCK_BARRIER


def _starts_a_swap(launch: Relaunch, pc: int) -> bool:
    instruction = launch.program.instruction(pc)
    ahead = (launch.program.code.text_at(pc + INSTRUCTION_SIZE * n) for n in range(1, _BEFORE_A_SWAP))
    return bool(instruction and instruction.transfers[0].kind == "read") and any(
        ".CAS" in (t or "") for t in ahead
    )


def _comes_first(launch: Relaunch, write: Touch, read: Touch, barriers: frozenset[int]) -> bool:
    """In a loop, the later instruction of one turn can come before the earlier one of the next."""
    pairs = zip((*write.callers[::-1], write.pc), (*read.callers[::-1], read.pc), strict=False)
    writing, reading = next(((a, b) for a, b in pairs if a != b), (write.pc, read.pc))
    flow = launch.program.flow(writing)
    if flow is None:
        return True
    leads_on = writing in flow.distances(frozenset([reading]), avoiding=barriers)
    leads_back = reading in flow.distances(frozenset([writing]), avoiding=barriers)
    return writing < reading if leads_on == leads_back else leads_on


@dataclass
class _Phase:
    """What the warps have touched since the last barrier."""

    buffers: Collection[range]
    reads: _Touches = field(default_factory=dict)
    writes: _Touches = field(default_factory=dict)

    def add(self, runner: Runner, warp: int, visit: Visit) -> None:
        transfer, machine = visit.transfer, runner.machine
        assert transfer is not None and visit.address is not None
        known = visit.lanes & ~visit.address.unknown
        for test in visit.enabling:
            known &= ~test.unknown
        # Other bytes of a word are no race, so a narrow access is known by its own address.
        offsets = range(0, transfer.size, _WORD)
        sides = [self.reads] * (transfer.kind != "write") + [self.writes] * (transfer.kind != "read")
        for space, at, mask in (
            machine.storage.resolve(transfer.space, visit.address.value, known) if known else ()
        ):
            addresses = at.tolist()
            for address, lane in {addresses[lane]: lane for lane in reversed(lanes_of(mask))}.items():
                if space != "shared" and not (space == "global" and any(address in b for b in self.buffers)):
                    continue
                state = machine.launch_state
                touch = Touch(
                    visit.pc, visit.frame.calls, transfer.kind, state.block_index, state.thread(lane)
                )
                first = visit.stored[0] if visit.stored else None
                value = int(first.value[lane]) if first and not first.unknown >> lane & 1 else None
                for side in sides:
                    for offset in offsets:
                        side.setdefault((space, address + offset), {})[warp, visit.pc] = touch, value

    def end(self) -> Iterator[tuple[_Word, Touch, Touch]]:
        reads, writes, self.reads, self.writes = self.reads, self.writes, {}, {}
        for word in (word for word in writes if word in reads):
            for (reader, _), (read, _) in reads[word].items():
                for (writer, pc), (write, value) in writes[word].items():
                    own = writes[word].get((reader, pc))
                    # Every warp may set a word to the same value, and then read it.
                    is_redundant = own is not None and write.kind == "write" and own[1] == value
                    if writer != reader and not is_redundant and not read.kind == write.kind == "atomic":
                        yield word, read, write


class _Warp(Observer):
    def __init__(
        self, runner: Runner, index: int, phase: _Phase, barriers: frozenset[int], watched: frozenset[int]
    ) -> None:
        self._runner, self._index, self._phase, self._barriers = runner, index, phase, barriers
        self.watched = watched
        self.barrier: int | None = None  # the last that it came to
        self.is_paused = False
        self._beyond = 0  # the lanes that have come to it

    def run_past_a_barrier(self) -> None:
        """Up to the first access or barrier behind it."""
        self._beyond, self.deadline, self.is_paused = 0, None, False
        self._runner.run(self)

    def goals(self, mask: int) -> list[tuple[int, frozenset[int]]]:
        return [(mask, self._barriers)]

    def arrive(self, group: Group) -> int:
        if group.mask & self._beyond:
            self.deadline, self.is_paused = 0, True
        elif group.pc in self._barriers:
            self._beyond, self.barrier = self._beyond | group.mask, group.pc
        else:
            for visit in visit_access(self._runner.machine, group, None):
                self._phase.add(self._runner, self._index, visit)
        return group.mask
