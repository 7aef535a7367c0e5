"""Runs the warps of a block from barrier to barrier, and finds words that one writes as another reads."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from math import prod
from typing import NamedTuple

from tracer.sass.emulate.history import Group
from tracer.sass.emulate.machine import Machine
from tracer.sass.emulate.recorded_launch import Relaunch
from tracer.sass.emulate.runner import Observer, Runner
from tracer.sass.expression import SpaceName
from tracer.sass.isa import terms
from tracer.sass.isa.lanes import lanes_of
from tracer.sass.isa.terms import Instruction
from tracer.sass.recover.visits import Visit, visit_access
from tracer.sass.results import AccessKind, Conflict, Touch
from tracer.session.code import INSTRUCTION_SIZE
from tracer.session.device import WARP_SIZE
from tracer.session.places import Dim3

_WARP_BUDGET, _BLOCK_BUDGET = 2_000, 24_000  # instructions
_MAX_PAGES = 16  # for each warp
_WORD = 4
_BEFORE_A_SWAP = 12  # instructions; an atomic that the hardware lacks is a plain load and a loop that swaps
# Fences, barriers in shared memory, barriers of a cluster, and those for a part of the block.
# A debug build has MEMBAR.SC.VC before each exit, where the source has no fence.
_OTHER_ORDER = re.compile(r"\b(MEMBAR(?!\.SC\.VC)|SYNCS|UCGABAR_\w+|BAR\.ARV)\b|\bBAR\.SYNC\S* (?!0x0$)")

_Word = tuple[SpaceName, int]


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
    runners = launch.block_runners(block, _WARP_BUDGET, _MAX_PAGES)
    warps = [_Warp(runner, barriers, barriers | accesses) for runner in runners]
    seen: set[tuple[int, int]] = set()
    # Warps at different barriers were led astray by a branch that had to be guessed.
    while warps and len({warp.barrier for warp in warps}) == 1:
        phase: list[_Access] = []
        for warp in warps:
            phase += warp.run_past_a_barrier(_BLOCK_BUDGET - sum(runner.machine.time for runner in runners))
        for (space, address), read, write in _conflicts(phase, buffers, seen):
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


class _Access(NamedTuple):
    """One warp's visit to a memory instruction."""

    machine: Machine
    visit: Visit

    @property
    def kind(self) -> AccessKind:
        assert self.visit.transfer is not None
        return self.visit.transfer.kind

    def words(self, buffers: Collection[range]) -> dict[_Word, int]:
        """Each with a lane. Other bytes of a word are no race, so a narrow access goes by its own address."""
        visit, found = self.visit, dict[_Word, int]()
        assert visit.transfer is not None and visit.address is not None
        known = visit.lanes & ~visit.address.unknown
        for test in visit.enabling:
            known &= ~test.unknown
        parts = (
            self.machine.storage.resolve(visit.transfer.space, visit.address.value, known) if known else []
        )
        for space, at, mask in parts:
            addresses, offsets = at.tolist(), range(0, visit.transfer.size, _WORD)
            lanes = {addresses[lane]: lane for lane in reversed(lanes_of(mask))}
            if space != "shared":
                lanes = {
                    a: lane for a, lane in lanes.items() if space == "global" and any(a in b for b in buffers)
                }
            found |= {
                (space, address + offset): lane for address, lane in lanes.items() for offset in offsets
            }
        return found

    def stored(self, lane: int) -> int | None:
        word = next(iter(self.visit.stored), None)
        return int(word.value[lane]) if word and not word.unknown >> lane & 1 else None

    def touch(self, lane: int) -> Touch:
        state = self.machine.launch_state
        return Touch(self.visit.pc, self.visit.frame.calls, self.kind, state.block_index, state.thread(lane))


def _conflicts(
    phase: list[_Access], buffers: Collection[range], seen: set[tuple[int, int]]
) -> Iterator[tuple[_Word, Touch, Touch]]:
    """Among the accesses between two barriers, leaving out the pairs of instructions that were `seen`."""
    writes: dict[_Word, dict[tuple[Machine, int], tuple[_Access, int]]] = defaultdict(dict)
    for write in (access for access in phase if access.kind != "read"):
        for word, lane in write.words(buffers).items():
            writes[word][write.machine, write.visit.pc] = write, lane
    for read in (access for access in phase if writes and access.kind != "write"):
        for word, reading_lane in read.words(buffers).items():
            for (machine, pc), (write, lane) in writes.get(word, {}).items():
                if (
                    machine is read.machine
                    or (read.visit.pc, pc) in seen
                    or read.kind == write.kind == "atomic"
                ):
                    continue
                # Every warp may set a word to the same value, and then read it.
                own = writes[word].get((read.machine, pc))
                if not (own and write.kind == "write" and own[0].stored(own[1]) == write.stored(lane)):
                    seen.add((read.visit.pc, pc))
                    yield word, read.touch(reading_lane), write.touch(lane)


class _Warp(Observer):
    def __init__(self, runner: Runner, barriers: frozenset[int], watched: frozenset[int]) -> None:
        self._runner, self._barriers = runner, barriers
        self.watched = watched
        self.barrier: int | None = None  # the last that it came to
        self.is_paused = False
        self._beyond = 0  # the lanes that have come to it
        self._accesses: list[_Access] = []

    def run_past_a_barrier(self, instructions: int) -> list[_Access]:
        """Up to the first access or barrier behind it. Returns the accesses on the way."""
        self._beyond, self.is_paused, self._accesses = 0, False, []
        self.deadline = self._runner.machine.time + instructions
        self._runner.run(self)
        return self._accesses

    def goals(self, mask: int) -> list[tuple[int, frozenset[int]]]:
        return [(mask, self._barriers)]

    def arrive(self, group: Group) -> int:
        machine = self._runner.machine
        if group.mask & self._beyond:
            self.deadline, self.is_paused = 0, True
        elif group.pc in self._barriers:
            self._beyond, self.barrier = self._beyond | group.mask, group.pc
        else:
            self._accesses += [_Access(machine, visit) for visit in visit_access(machine, group, None)]
        return group.mask
