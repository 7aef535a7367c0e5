"""Static dataflow over a kernel: which instructions may store through a given pointer."""

import enum
from dataclasses import dataclass

from tracer.sass.emulate.launch_state import layout_of
from tracer.sass.expression import SpaceName
from tracer.sass.isa import terms
from tracer.sass.isa.control_flow import Program
from tracer.sass.isa.semantics import lift
from tracer.sass.isa.terms import Cell, Instruction, Term, Transfer
from tracer.sass.results import AccessKind, StoreSite
from tracer.session.code import INSTRUCTION_SIZE, Code, Function

_MAX_STEPS = 150_000
_MAX_CALL_DEPTH = 8
_ADDRESS_BANK = 4
_KEEP_POINTER = ("add", "and", "or", "select", "min", "max", "shuffle")
_KEEP_LOW_WORD = ("low", "pair", "zext", "sext")


class _Mark(enum.Enum):
    POINTER = "derived from the pointer"
    DATA = "derived from a load"


@dataclass(frozen=True)
class _OnStack:
    offset: int


# What is known of a low word. Literals and stack addresses let arguments be followed in -G builds.
_Fact = _Mark | _OnStack | int | None
_State = dict[int | _OnStack, _Fact]  # by register or stack word
_Place = tuple[int, ...]  # a PC, then the open calls


def describe_instruction(text: str) -> tuple[AccessKind, SpaceName, int] | None:
    """The kind, space and size of a memory instruction's access. A generic address counts as global."""
    transfer = next(iter(lift(text).transfers), None)
    if transfer is None:
        return None
    return transfer.kind, "global" if transfer.space == "generic" else transfer.space, transfer.size


def store_sites(
    code: Code, kernel: Function, argument_offset: int | None = None, *, variable: int | None = None
) -> list[StoreSite]:
    """The stores and atomics through the pointer argument at an offset, or into the __device__ variable
    that starts at the address `variable`."""
    offsets = [] if argument_offset is None else [argument_offset]
    return _Dataflow(code, kernel, offsets, variable).sites()


def stores_only_through(code: Code, kernel: Function, allowed: list[int], spared: list[int]) -> bool:
    """Whether each global store derives from a pointer argument at one of the `allowed` offsets, and none
    from one of the `spared`."""
    dataflow = _Dataflow(code, kernel, allowed, None)
    dataflow.run()
    return not dataflow.stores_elsewhere and not _Dataflow(code, kernel, spared, None).run()


class _Dataflow:
    def __init__(
        self, code: Code, kernel: Function, argument_offsets: list[int], variable: int | None
    ) -> None:
        self._program = Program(code)
        self._kernel = kernel
        self._literal = None if variable is None else variable & 0xFFFFFFFF
        layout = layout_of(code.architecture)
        self._banks: dict[tuple[int, int], _Fact] = {(0, layout.stack): _OnStack(0), (0, layout.local): 0}
        self._banks |= {(0, kernel.parameter_base + offset): _Mark.POINTER for offset in argument_offsets}
        for name in (
            v.name.rpartition("::")[2] for v in code.variables if v.address == variable and not kernel.foreign
        ):
            for offset, symbol in code.address_table.items():
                if symbol == name or f"{len(name)}{name}" in symbol:
                    self._banks[_ADDRESS_BANK, offset] = _Mark.POINTER
        self._states: dict[_Place, _State] = {}
        self._found: dict[_Place, AccessKind] = {}
        self.stores_elsewhere = False  # or may, for all that was seen
        self._on_data: set[int] = set()  # instructions whose guard depends on loaded data

    def run(self) -> dict[_Place, AccessKind]:
        self._states[(self._kernel.address,)] = {}
        pending: dict[_Place, None] = {(self._kernel.address,): None}
        steps = 0
        while pending and steps < _MAX_STEPS:
            place = min(pending, key=lambda at: at[::-1])
            del pending[place]
            state = dict(self._states[place])
            while (instruction := self._program.instruction(place[0])) is not None:
                steps += 1
                self._apply(instruction, place, state)
                if instruction.control:
                    pending |= {to: None for to in self._following(place, state) if self._merge(to, state)}
                    break
                place = (place[0] + INSTRUCTION_SIZE, *place[1:])
        self.stores_elsewhere |= bool(pending)
        return self._found

    def sites(self) -> list[StoreSite]:
        sites: dict[int, StoreSite] = {}
        for place, kind in sorted(self.run().items()):
            if place[0] not in sites or sites[place[0]].conditional:
                sites[place[0]] = StoreSite(
                    pc=place[0], kind=kind, conditional=any(map(self._can_be_skipped, place))
                )
        return list(sites.values())

    def _following(self, place: _Place, state: _State) -> list[_Place]:
        pc, calls = place[0], place[1:]
        flow = self._program.flow(pc)
        assert flow is not None
        onward = [(to, *calls) for to in flow.successors[pc]]
        if pc in flow.returns and calls:
            return [*onward, (calls[0] + INSTRUCTION_SIZE, *calls[1:])]
        callee = flow.calls.get(pc)
        if callee and self._program.flow(callee) and pc not in calls and len(calls) < _MAX_CALL_DEPTH:
            instruction = self._program.instruction(pc)
            return [(callee, *place), *(onward if instruction and instruction.guard else ())]
        if pc in flow.calls:
            state[4] = state[5] = _Mark.DATA
        return onward

    def _merge(self, place: _Place, state: _State) -> bool:
        """Whether `state` tells the place something new."""
        old = self._states.get(place)
        new = dict(state) if old is None else {k: _either(old.get(k), state.get(k)) for k in old | state}
        self._states[place] = {key: fact for key, fact in new.items() if fact is not None}
        return self._states[place] != old

    def _apply(self, instruction: Instruction, place: _Place, state: _State) -> None:
        on_data = instruction.guard is not None and self._fact(instruction.guard, state) is _Mark.DATA
        if on_data:
            self._on_data.add(place[0])
        results = [(slot, self._fact(term, state)) for slot, term in instruction.results]
        for transfer in instruction.transfers:
            if transfer.kind != "read":
                self._store(transfer, place, state)
        for slot, fact in results:
            fact = _either(fact, state.get(slot)) if instruction.guard else fact
            state[slot] = _either(fact, _Mark.DATA) if on_data else fact

    def _store(self, transfer: Transfer, place: _Place, state: _State) -> None:
        address = self._fact(transfer.address, state)
        if address is _Mark.POINTER and transfer.space in ("global", "generic"):
            self._found[place] = transfer.kind
        elif isinstance(address, _OnStack):
            for index, word in enumerate(transfer.stored):
                state[_OnStack(address.offset + 4 * index)] = self._fact(word, state)
        else:
            self.stores_elsewhere |= transfer.space in ("global", "generic")

    def _fact(self, term: Term, state: _State) -> _Fact:
        if term.op == "register":
            return state.get(term.detail)
        if term.op == "constant":
            return (
                _Mark.POINTER
                if term.detail & 0xFFFFFFFF == self._literal
                else terms.to_signed(term.detail, 32)
            )
        if term.op == "bank":
            return self._banks.get((term.detail.bank, term.detail.offset))
        facts = [self._fact(arg, state) for arg in term.args]
        if term.op in _KEEP_LOW_WORD:
            return facts[0]
        if term.op in ("load", "atomic"):
            return self._loaded(term.detail, facts[0], state)
        if term.op in _KEEP_POINTER and _Mark.POINTER in facts:
            subtracted = any(
                a.op == "neg" and self._fact(a.args[0], state) is _Mark.POINTER for a in term.args
            )
            return None if subtracted else _Mark.POINTER
        literals = [fact for fact in facts if isinstance(fact, int)]
        bases = [fact for fact in facts if isinstance(fact, _OnStack)]
        if term.op == "add" and len(literals) + len(bases[:1]) == len(facts):
            return _OnStack(bases[0].offset + sum(literals)) if bases else sum(literals)
        return _Mark.DATA if _Mark.DATA in facts else None

    def _loaded(self, cell: Cell, address: _Fact, state: _State) -> _Fact:
        if isinstance(address, _OnStack):
            return state.get(_OnStack(address.offset + cell.offset))
        return self._banks.get((cell.bank, address + cell.offset)) if isinstance(address, int) else _Mark.DATA

    def _can_be_skipped(self, pc: int) -> bool:
        """Leaving on a test of indices and arguments alone is an early exit, which does not count."""
        flow, instruction = self._program.flow(pc), self._program.instruction(pc)
        assert flow is not None and instruction is not None
        if instruction.guard is not None:
            return True
        reaching = flow.distances(frozenset([pc]))
        for branch in (at for at in reaching if at < pc):
            away = [to for to in flow.successors[branch] if to not in reaching]
            ends = branch in flow.exits or branch in flow.returns
            if (away or ends) and branch in self._on_data:
                return True
            rest = self._program.instructions(at for to in away for at in flow.reachable_from(to))
            if any(t.kind != "read" and t.space != "local" for _, lifted in rest for t in lifted.transfers):
                return True
        return False


def _either(a: _Fact, b: _Fact) -> _Fact:
    return a if a == b else next((mark for mark in _Mark if mark in (a, b)), None)
