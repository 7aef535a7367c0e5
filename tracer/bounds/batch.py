"""Evaluates terms for all the threads of some blocks at once."""

from math import prod

import numpy as np

from tracer.bounds.launch import Subject
from tracer.bounds.needs import CLUSTER_RANK
from tracer.bounds.strides import strides_of
from tracer.bounds.values import NEVER_SET, UNKNOWN, Value, known_to_all, open_probes, select
from tracer.sass.isa.primitives import UNSIGNED, Lanes, primitive
from tracer.sass.isa.terms import Term
from tracer.session.device import WARP_SIZE

Registers = dict[int, Value]

_NEED_EQUAL_LENGTHS = ("pair", "permute", "extreme_quotient")
_KEEP_ORIGIN = ("add", "and", "or", "zext", "sext", "low")
# How far the hardware's approximations may lie from the rounded result, in units of the last place.
_ERRORS = {"rcp": 1, "sqrt": 1, "rsqrt": 2, "exp2": 2, "log2": 8, "sin": 8, "cos": 8, "tanh": 1 << 13}
_LAST_IN_CLUSTER = 15
_LANE_BITS = np.uint32(1) << np.arange(WARP_SIZE, dtype=np.uint32)


class Batch:
    """The last bits of some functions, and a block's rank in its cluster, are assumed.

    With `lean` at -1 or 1 they are assumed otherwise: at one end of the error, and a rank that is not 0.
    """

    def __init__(self, subject: Subject, blocks: list[int], lean: int = 0) -> None:
        self.subject = subject
        self.blocks = blocks
        self.ranks = np.tile(np.arange(subject.block_lanes, dtype=np.uint32), len(blocks))
        self.running = self.ranks < prod(
            subject.launch_state.block
        )  # the threads whose registers are in hand
        self.exited = ~self.running
        self.crossed_lanes = False
        self.has_assumed = False
        self.cluster_rank = {0: 0, 1: 1, -1: _LAST_IN_CLUSTER}[lean]
        self._lean = lean
        self._leaves: dict[Term, Value] = {}

    def evaluate(self, term: Term, registers: Registers, threads: Lanes, pc: int) -> Value:
        op = term.op
        if op == "register":
            return registers.get(term.detail, UNKNOWN)
        if not term.args:
            if term not in self._leaves:
                self._leaves[term] = self._leaf(term, pc)
            return self._leaves[term]
        args = [self.evaluate(arg, registers, threads, pc) for arg in term.args]
        if op == "select":
            return select(*args)
        if op == "permute":  # a short is kept in a register whose other half may never be set
            args = [Value(np.zeros(1, np.uint32)) if arg is NEVER_SET else arg for arg in args]
        if op == "ballot":
            return self._ballot(args[0], threads)
        if op == "shuffle":
            return self._shuffle(args[0], args[1], threads)
        if op in ("and", "or") and any(arg.bits is None or arg.known is not None for arg in args):
            return self._half_known(term, args, threads)
        return self._compute(term, args, threads)

    def _compute(self, term: Term, args: list[Value], threads: Lanes) -> Value:
        op, function = term.op, primitive(term)
        origin: int | Lanes = 0
        if op in _KEEP_ORIGIN:
            for arg in args:
                origin = origin + arg.origin
        elif op in ("pair", "neg", "not"):
            origin = args[0].origin if op == "pair" else -args[0].origin
        arrays = [arg.bits for arg in args if arg.bits is not None]
        if function is None or len(arrays) < len(args):
            return Value(None, origin=origin)
        bits = function(*(np.broadcast_arrays(*arrays) if op in _NEED_EQUAL_LENGTHS else arrays))
        if op == "float" and term.detail[0] in _ERRORS and term.bits == 32:
            self.has_assumed = True
            bits = bits + np.uint32(self._lean * _ERRORS[term.detail[0]] & 0xFFFFFFFF)
        result = Value(bits, known_to_all(args), origin)
        if any(arg.strides for arg in args):
            result.strides = strides_of(term, args, bits, result.known_in(threads))
        return result

    def _half_known(self, term: Term, args: list[Value], threads: Lanes) -> Value:
        """One operand can decide, as in `false && unknown`."""
        result = self._compute(term, args, threads)
        deciding = Value(np.array([0 if term.op == "and" else (1 << term.bits) - 1], UNSIGNED[term.bits]))
        for arg in args:
            if arg.bits is not None and (term.bits == 1 or not open_probes(arg)):
                decides = arg.known_in(arg.bits == deciding.bits)
                result = select(Value(decides, strides=arg.strides), deciding, result)
        return result

    def _leaf(self, term: Term, pc: int) -> Value:
        if term.op == "bank":
            return self.subject.constant(term.detail, 0, pc)
        if term.op == "special":
            return Value(self._special(term.detail))
        # Both ways from a test for divergence do the same, so no lane is said to be missing.
        number = {"constant": term.detail, "live": 0}.get(term.op)
        return UNKNOWN if number is None else Value(np.array([number], UNSIGNED[term.bits]))

    def _special(self, name: str) -> Lanes | None:
        launch_state = self.subject.launch_state
        if name == CLUSTER_RANK:
            self.has_assumed = True
            return np.array([self.cluster_rank], np.uint32)
        kind, _, axis = name.partition(".")
        if kind in ("threadIdx", "blockIdx"):
            extent, at = launch_state.block if kind == "threadIdx" else launch_state.grid, "xyz".index(axis)
            if extent[at] == 1:
                return np.zeros(1, np.uint32)
            if kind == "threadIdx":
                return self.ranks // np.uint32(prod(extent[:at])) % np.uint32(extent[at])
            indices = np.array([block // prod(extent[:at]) % extent[at] for block in self.blocks], np.uint32)
            return indices if len(indices) == 1 else np.repeat(indices, self.subject.block_lanes)
        of_warp = launch_state.special(name)
        if of_warp is None or not name.startswith("lane"):
            return None if of_warp is None else of_warp[:1]
        return np.tile(of_warp, len(self.ranks) // WARP_SIZE)

    def _ballot(self, flags: Value, threads: Lanes) -> Value:
        """Which lanes vote is certain only where all that have not exited are here."""
        if flags.bits is None:
            return UNKNOWN
        self.crossed_lanes = True
        whole = (flags.known_in(threads) | self.exited).reshape(-1, WARP_SIZE).all(axis=1)
        votes = ((flags.bits & threads).reshape(-1, WARP_SIZE) * _LANE_BITS).sum(axis=1, dtype=np.uint32)
        uneven = dict.fromkeys(open_probes(flags))
        return Value(np.repeat(votes, WARP_SIZE), np.repeat(whole, WARP_SIZE), strides=uneven)

    def _shuffle(self, offered: Value, lane: Value, threads: Lanes) -> Value:
        if offered.bits is None or lane.bits is None:
            return UNKNOWN
        self.crossed_lanes = True
        source = np.arange(len(threads)) & -WARP_SIZE | lane.bits & WARP_SIZE - 1
        origin = offered.origin
        return Value(
            np.broadcast_to(offered.bits, threads.shape)[source],
            lane.known_in(offered.known_in(threads)[source]),
            origin if isinstance(origin, int) else np.broadcast_to(origin, threads.shape)[source],
            dict.fromkeys(open_probes(offered, lane)),
        )
