"""A warp's registers, and the instructions that change them. Each is compiled to a closure once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from tracer.sass.emulate.history import Definition, undefined
from tracer.sass.emulate.launch_state import LaunchState
from tracer.sass.emulate.storage import Storage
from tracer.sass.isa import terms
from tracer.sass.isa.control_flow import Program
from tracer.sass.isa.lanes import EVERY_LANE, broadcast, flags_of, mask_of
from tracer.sass.isa.primitives import Lanes, primitive
from tracer.sass.isa.terms import Instruction, Term, Transfer
from tracer.session.code import INSTRUCTION_SIZE

Step = Callable[[int], None]  # runs an instruction in the lanes of a mask
Evaluator = Callable[[int], Definition]
_Compiled = Callable[[list[Lanes]], Lanes]

_ACROSS_LANES = ("ballot", "match", "reduce")
_OF_ONE_WARP = ("special", "live", *_ACROSS_LANES)
_FLOAT_OPS = ("float", "fcompare", "extreme_quotient", "unknown")
_LOOKAHEAD = 96
_REDUCTIONS: dict[str, np.ufunc] = {
    "sum": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_OVERWRITTEN = terms.unknown("memory that an atomic operation or an asynchronous copy changed")
_PERHAPS_STORED = terms.unknown("memory that was stored to under a condition that is not known")


@dataclass
class LaunchCache:
    """What is compiled alike for every warp of one launch."""

    terms: dict[tuple[Term, int], _Compiled | None] = field(default_factory=dict)
    bulk_loads: dict[int, bool] = field(default_factory=dict)


class Machine:
    def __init__(
        self, program: Program, launch_state: LaunchState, storage: Storage, cache: LaunchCache | None = None
    ) -> None:
        self.program = program
        self.launch_state = launch_state
        self.storage = storage
        self.registers = [undefined(32)] * terms.PREDICATE + [undefined(1)] * (terms.SLOTS - terms.PREDICATE)
        self.time = 0
        self.live = launch_state.lanes
        self._active = 0  # for operations across lanes
        self._evaluators: dict[tuple[Term, int], Evaluator] = {}
        self._cache = cache or LaunchCache()

    def evaluate(self, term: Term, pc: int, mask: int) -> Definition:
        if (term, pc) not in self._evaluators:
            self._evaluators[term, pc] = self.evaluator(term, pc)
        return self._evaluators[term, pc](mask)

    def write(self, slot: int, definition: Definition, mask: int) -> None:
        if self.live & ~mask:
            old = definition.previous = self.registers[slot]
            definition.mask = mask
            definition.value = np.where(flags_of(mask), definition.value, old.value)
            definition.unknown = definition.unknown & mask | old.unknown & ~mask
        self.registers[slot] = definition

    def invent(self, term: Term, pc: int, value: Lanes | None = None) -> Definition:
        """A value that does not come from computing its term."""
        inputs = [self.registers[slot] for slot in term.slots]
        if value is None:
            return Definition(term, pc, self.time, inputs, broadcast(0, term.bits), EVERY_LANE)
        return Definition(term, pc, self.time, inputs, value, 0)

    def lose(self, slots: Iterable[int], reason: str, pc: int, mask: int) -> None:
        """For registers that code which is not run might have changed."""
        for slot in slots:
            before = terms.register(slot)
            self.write(slot, self.invent(Term("lost", before.bits, (before,), reason), pc), mask)

    def step(self, instruction: Instruction, pc: int) -> Step:
        actions = [self._transfer(transfer, pc) for transfer in instruction.transfers]
        if instruction.assignments or not actions:
            actions.append(self._assign(instruction.assignments, pc))

        def in_turn(mask: int) -> None:
            for action in actions:
                action(mask)

        body = actions[0] if len(actions) == 1 else in_turn
        if instruction.guard is None:
            return body
        guard = self.evaluator(instruction.guard, pc)

        def guarded(mask: int) -> None:
            condition = guard(mask)
            if unsure := condition.unknown & mask:
                self._perhaps(instruction, pc, unsure)
            if sure := mask_of(condition.value) & mask & ~unsure:
                body(sure)

        return guarded

    def spoil(self, store: Transfer, pc: int, mask: int) -> None:
        """For a store that may or may not have been made."""
        self._transfer(store, pc, certain=False)(mask)

    def carry(self, load: Transfer, pc: int, mask: int) -> None:
        """Runs the first half of a copy between spaces early, to see what its second half will store."""
        self._transfer(load, pc)(mask)

    def _perhaps(self, instruction: Instruction, pc: int, mask: int) -> None:
        """Runs an instruction whose guard is not known: each result is the new value or the old one."""
        assert instruction.guard is not None
        for transfer in instruction.transfers:
            self._transfer(transfer, pc, certain=False)(mask)
        either = [
            (s, terms.select(instruction.guard, t, terms.register(s))) for s, t in instruction.assignments
        ]
        for slot, definition in [(slot, self.invent(term, pc)) for slot, term in either]:
            self.write(slot, definition, mask)

    def _assign(self, assignments: tuple[tuple[int, Term], ...], pc: int) -> Step:
        write = self.write
        evaluators = [(slot, self.evaluator(term, pc)) for slot, term in assignments]
        if len(evaluators) == 1:
            [(only, evaluate)] = evaluators
            return lambda mask: write(only, evaluate(mask), mask)

        def assign(mask: int) -> None:
            for slot, definition in [(slot, evaluate(mask)) for slot, evaluate in evaluators]:
                write(slot, definition, mask)

        return assign

    def _transfer(self, transfer: Transfer, pc: int, certain: bool = True) -> Step:
        locate = self.evaluator(transfer.address, pc)
        words = [self.evaluator(word, pc) for word in transfer.stored]
        cells = [term.detail for _, term in transfer.loaded]
        bulk = certain and transfer.space == "global" and bool(cells) and self._is_bulk(transfer, pc)
        storage = self.storage

        def read(mask: int) -> None:
            address = locate(mask)
            lost = address.unknown & mask
            readings = storage.load(transfer.space, address.value, mask & ~lost, cells, pc, bulk)
            lost |= 0 if certain else mask
            loaded = None
            for (slot, term), reading in zip(transfer.loaded, readings, strict=True):
                unknown, reading.word_before = reading.unknown | lost, loaded
                loaded = Definition(
                    term, pc, self.time, address.inputs, reading.value, unknown, reading=reading
                )
                self.write(slot, loaded, mask)

        def write(mask: int) -> None:
            address = locate(mask)
            if transfer.kind == "write" and words and certain:
                values = [word(mask) for word in words]
            else:
                values = [self.invent(_OVERWRITTEN if certain else _PERHAPS_STORED, pc)] * (
                    transfer.size + 3 >> 2
                )
            if located := mask & ~address.unknown:
                storage.store(transfer.space, address.value, located, transfer.size, values)
            for slot, definition in [(slot, self.invent(term, pc)) for slot, term in transfer.loaded]:
                self.write(slot, definition, mask)

        return read if transfer.kind == "read" else write

    def _is_bulk(self, load: Transfer, pc: int) -> bool:
        if pc not in self._cache.bulk_loads:
            self._cache.bulk_loads[pc] = self._only_feeds_floats(load, pc)
        return self._cache.bulk_loads[pc]

    def _only_feeds_floats(self, transfer: Transfer, pc: int) -> bool:
        """A guess from the next instructions. When it is wrong, the warp is run again without thrift."""
        pending = {slot for slot, _ in transfer.loaded}
        ahead = range(pc + INSTRUCTION_SIZE, pc + _LOOKAHEAD * INSTRUCTION_SIZE, INSTRUCTION_SIZE)
        for _, instruction in self.program.instructions(ahead):
            used = [term for _, term in instruction.assignments] + [t.address for t in instruction.transfers]
            for term in used:
                if not pending.isdisjoint(term.slots) and term.ops.isdisjoint(_FLOAT_OPS):
                    return False
            pending -= {slot for slot, _ in instruction.results}
            if not pending:
                break
        return True

    def evaluator(self, term: Term, pc: int) -> Evaluator:
        registers, slots = self.registers, term.slots
        compiled = self._cache.terms if term.ops.isdisjoint(_OF_ONE_WARP) else {}
        if (term, pc) not in compiled:
            compiled[term, pc] = self._compile(term, slots, pc)
        compute, blank = compiled[term, pc], broadcast(0, term.bits)
        if compute is None:
            return lambda mask: self.invent(term, pc)
        if term.op == "shuffle":
            return self._shuffler(term, pc)
        across = not term.ops.isdisjoint(_ACROSS_LANES)

        fills_half = term.op == "permute"  # -G code keeps a short in a register whose other half is never set

        def evaluate(mask: int) -> Definition:
            inputs, values, unknown = [], [], 0
            for slot in slots:
                source = registers[slot]
                inputs.append(source)
                values.append(source.value)
                unknown |= source.unknown if source.time or not fills_half else 0
            if across:
                self._active = mask
                unknown = EVERY_LANE if unknown & mask else 0
            if unknown and term.bits == 1:
                unknown &= ~self._decided(term, inputs, compute)
            value = compute(values) if mask & ~unknown else blank
            return Definition(term, pc, self.time, inputs, value, unknown)

        return self._selector(term, pc, evaluate) if term.op == "select" else evaluate

    @staticmethod
    def _decided(term: Term, inputs: list[Definition], compute: _Compiled) -> int:
        """Lanes in which one unknown predicate makes no difference, as in `false && unknown`."""
        open_inputs = [source for source in inputs if source.unknown]
        if len(open_inputs) != 1 or open_inputs[0].term.bits != 1 or term.op not in ("and", "or"):
            return 0
        if_clear, if_set = (
            compute([broadcast(guess, 1) if source.unknown else source.value for source in inputs])
            for guess in (0, 1)
        )
        return mask_of(if_clear == if_set)

    def _selector(self, term: Term, pc: int, evaluate: Evaluator) -> Evaluator:
        """The value that was not chosen need not be known."""
        parts = [self.evaluator(arg, pc) for arg in term.args]

        def select(mask: int) -> Definition:
            result = evaluate(mask)
            if result.unknown & mask:
                condition, chosen, otherwise = (part(mask) for part in parts)
                holds = mask_of(condition.value)
                result.unknown = condition.unknown | holds & chosen.unknown | ~holds & otherwise.unknown
                result.value = np.where(condition.value, chosen.value, otherwise.value)
            return result

        return select

    def _shuffler(self, term: Term, pc: int) -> Evaluator:
        offered, wanted = (self.evaluator(arg, pc) for arg in term.args)

        def shuffle(mask: int) -> Definition:
            value, source = offered(EVERY_LANE), wanted(mask)
            lanes = source.value & 31
            result = self.invent(term, pc, value.value[lanes])
            result.unknown = source.unknown | mask_of(
                flags_of(value.unknown | EVERY_LANE & ~self.live)[lanes]
            )
            return result

        return shuffle

    def _compile(self, term: Term, slots: tuple[int, ...], pc: int) -> _Compiled | None:
        """None when the term can never be known."""
        if term.op == "register":
            return itemgetter(slots.index(term.detail))
        if term.op == "live":
            return lambda _: broadcast(self.live)
        if not term.args:
            fixed = self.leaf(term, pc)
            return None if fixed is None else lambda _: fixed
        compiled = [self._compile(arg, slots, pc) for arg in term.args]
        args = [arg for arg in compiled if arg is not None]
        if len(args) < len(compiled):
            return None
        function = primitive(term) or self._across_lanes(term)
        if len(args) == 1:
            [a] = args
            return lambda values: function(a(values))
        if len(args) == 2:
            a, b = args
            function = np.add if term.op == "add" else function
            return lambda values: function(a(values), b(values))
        return lambda values: function(*[arg(values) for arg in args])

    def leaf(self, term: Term, pc: int) -> Lanes | None:
        if term.op == "special":
            return self.launch_state.special(term.detail)
        value = self.launch_state.constant(term.detail, 0, pc) if term.op == "bank" else term.detail
        return None if value is None or term.op == "unknown" else broadcast(value, term.bits)

    def _across_lanes(self, term: Term) -> Callable[..., Lanes]:
        def ballot(flags: Lanes) -> Lanes:
            return broadcast(mask_of(flags) & self._active)

        def match(values: Lanes) -> Lanes:
            return np.array([mask_of(values == value) & self._active for value in values], np.uint32)

        def combine(values: Lanes) -> Lanes:
            operation, signed = term.detail
            taking_part = (values.view(np.int32) if signed else values)[flags_of(self._active)]
            return broadcast(int(_REDUCTIONS[operation].reduce(taking_part)) & 0xFFFFFFFF)

        return {"ballot": ballot, "match": match}.get(term.op, combine)
