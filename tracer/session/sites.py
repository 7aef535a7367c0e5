"""Finds an event of one run in another, by its call stack and its ordinal there."""

from collections import Counter
from functools import cache

from tracer.session.ledger import (
    Allocation,
    AnyEvent,
    Call,
    Copy,
    Free,
    GraphEdges,
    GraphLaunch,
    Launch,
    Ledger,
    Limit,
    Memset,
    SlackWrite,
    TensorMap,
)
from tracer.session.places import Stack

# As native/watches/plan.c hashes a site, with the types in the order of native/ledger/layout.h.
_MULTIPLIER = 0x100000001B3
_TYPES = (Allocation, Free, Copy, Memset, Limit, Launch, GraphLaunch, Call, SlackWrite, TensorMap, GraphEdges)


class Sites:
    """Where a ledger has dropped events, an ordinal is only a lower bound, and the number must serve."""

    def __init__(self, ledger: Ledger) -> None:
        hash_of = cache(lambda key: _hash(ledger.stacks.get(key, ())))
        counts: Counter[int] = Counter()
        self.is_whole = not ledger.dropped
        self.events = {event.number: event for event in ledger.events}
        self.names: dict[int, tuple[int, int]] = {}  # the site and the ordinal, by number
        for event in ledger.events:
            site = _with(hash_of(event.stack), _TYPES.index(type(event)) + 1)
            self.names[event.number] = site, counts[site]
            counts[site] += 1

    def counterparts(self, other: "Sites") -> dict[int, AnyEvent]:
        """The events of this run, by their numbers in the other."""
        if self.is_whole and other.is_whole:
            named = {name: self.events[number] for number, name in self.names.items()}
            return {number: named[name] for number, name in other.names.items() if name in named}
        shared = self.names.keys() & other.names.keys()
        return {n: self.events[n] for n in shared if self.names[n][0] == other.names[n][0]}


def _hash(stack: Stack) -> int:
    hashed = 1
    for frame in stack:
        if frame.language == "python":
            hashed = _with(hashed, frame.line or 0)
        elif frame.module and not frame.inlined:
            hashed = _with(hashed, frame.offset or 0)
    return hashed


def _with(hashed: int, word: int) -> int:
    return (hashed * _MULTIPLIER + word) % (1 << 64)
