"""When a line ran: whether two stops of the host saw the same run of it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tracer.session.places import Stack
from tracer.source.activations import Activation
from tracer.source.model import Block, Expr, Statement


class Enclosure(NamedTuple):
    """A block, in the run of its function that these calls lead to."""

    block: Block
    calls: tuple[Expr | None, ...]
    is_opaque: bool = False  # something that the source does not show may run it many times

    @property
    def repeats(self) -> bool:
        return self.block.is_loop or self.is_opaque


def enclosures(statement: Statement, activation: Activation) -> list[Enclosure]:
    """Innermost first, through the callers."""
    found, calls = [], activation.calls_outwards
    for depth, level in enumerate(activation.outwards()):
        found += [Enclosure(block, calls[depth:]) for block in statement.block.outwards()]
        function = level.function
        is_entry = function.parent is None or (function.name == "main" and function.unit.language == "cpp")
        if any(expr.kind == "comprehension" for expr in statement.expressions):
            found.append(Enclosure(statement.block, calls[depth:], True))
        if level.call is None:
            return found if is_entry else [*found, Enclosure(function.body, calls[depth:], True)]
        statement = level.call.statement
    return found


def may_leave_before(expr: Expr, block: Block) -> bool:
    """Whether a return, a break or a continue in `block` may skip the expression."""
    exits = (b for b in expr.function.blocks if b.leaves_by and b.end < expr.order)
    return any(block in b.outwards() for b in exits)


@dataclass(eq=False)
class Moment:
    """A stop of the host: inside a recorded call, at a store, or at the fault."""

    stack: Stack = ()
    activation: Activation | None = None
    is_repeated: bool = False  # other calls have the same stack
    later: list[Moment] = field(default_factory=list)  # of its thread, before its stack came again; in order

    @cached_property
    def sites(self) -> list[tuple[Expr, Activation]]:
        """Where each frame stands, innermost first."""
        found, call = [], None
        for level in self.activation.outwards() if self.activation else []:
            candidates = level.calls() or [e for s in level.statements() for e in s.expressions]
            if site := call or max(candidates, key=lambda expr: expr.order, default=None):
                found.append((site, level))
            call = level.call
        return found

    @cached_property
    def around(self) -> list[Enclosure]:
        return enclosures(self.sites[0][0].statement, self.sites[0][1]) if self.sites else []

    def turn(self, loop: Enclosure | None) -> Hashable:
        """Equal for two moments only if they saw the same turn of the loop; None for what runs once."""
        if self.is_repeated and not any(each.repeats for each in self.around):
            return self  # there is a loop that the source does not show
        if loop is None:
            return None
        if loop not in self.around:
            return self, loop
        following = (other for other in self.later if self._always_precedes(other, loop))
        last = None if loop.is_opaque else next(following, None)
        return last.turn(loop) if last else (self, loop)

    def _always_precedes(self, other: Moment, loop: Enclosure) -> bool:
        """Whether a turn that gets to the other stop must have made this one."""
        if loop not in other.around:
            return False
        if any(each.block.parent or each.is_opaque for each in self.around if each not in other.around):
            return False
        theirs = {level.calls_outwards: site for site, level in other.sites}
        for site, level in self.sites:
            if any(expr.kind == "choice" or expr.name in ("&&", "||") for expr in site.statement.expressions):
                return False
            if rival := theirs.get(level.calls_outwards):
                return site.order < rival.order
            if may_leave_before(site, level.function.body):
                return False
        return False
