"""Lines whose text departs from how such code is usually written. The graph decides which lines are read."""

from tracer.diagnosis.slips import bounds, indices, sizes
from tracer.diagnosis.slips.orders import Orders
from tracer.diagnosis.slips.slip import Slip, SlipKind
from tracer.diagnosis.slips.unused import Unused
from tracer.source import Sources

__all__ = ["Slip", "SlipKind", "Slips"]


class Slips:
    def __init__(self, sources: Sources, element: int) -> None:
        """`element` is the width of what the faulting access reads or writes."""
        self._sources, self._element = sources, element
        self._orders, self._unused = Orders(sources.program), Unused(sources.program)

    def at(self, file: str, line: int) -> list[Slip]:
        expressions, program = self._sources.expressions_at(file, line), self._sources.program
        if not expressions:
            return []
        found = [
            *(slip for expr in expressions for slip in self._orders.slips(expr)),
            *indices.slips(program, expressions),
            *bounds.slips(expressions),
            *sizes.slips(program, expressions, self._element),
            *self._unused.slips(expressions[0].function),
        ]
        return list({slip.kind: slip for slip in found}.values())
