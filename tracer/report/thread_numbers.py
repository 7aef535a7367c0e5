"""A thread's number in its grid, under the name that the source gives it."""

import re
from collections.abc import Sequence
from itertools import permutations

from tracer.graph.places import Places
from tracer.graph.terms import linear_terms, walk
from tracer.sass.expression import Builtin, Constant, Expression, Operation, Sum, Turn

_BUILTIN = re.compile(r"(?:thread|block|grid)(?:Idx|Dim)\.[xyz]")
ASSIGNMENT = re.compile(r"(\w+)\s*=([^=,;]+)")
_NUMBA_GRID = re.compile(r"([\w, ]+)=\s*cuda\.grid\(")


class ThreadNumbers:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._sums: dict[tuple[Expression, Expression], Sum] = {}
        self._loop_counters: dict[Expression, str] = {}

    def name(self, node: Expression) -> str | None:
        """The variable on a line that spells the same built-ins; else `globalIdx.x` for the usual form."""
        if not isinstance(node, Sum) or node.constant or node in self._loop_counters:
            return self._loop_counters.get(node)
        if not all(isinstance(part, Builtin | Sum | Operation | Constant) for part in walk(node)):
            return None
        terms = linear_terms(node)
        threads = [(c, term.name) for c, term in terms if isinstance(term, Builtin) and "thread" in term.name]
        if len(threads) != 1 or threads[0][0] != 1:
            return None
        used, axis = {part.name for part in walk(node) if isinstance(part, Builtin)}, threads[0][1][-1]
        is_usual = used == {f"{name}.{axis}" for name in ("blockIdx", "blockDim", "threadIdx")}
        is_usual &= [coefficient for coefficient, _ in terms] == [1, 1]
        for line in (self._places.line_text(self._places.device(pc)) for pc in node.pcs):
            for name, value in ASSIGNMENT.findall(line):
                if set(_BUILTIN.findall(value)) == used and value.count("+") == 1 and "-" not in value:
                    return str(name)
            if is_usual and (names := _NUMBA_GRID.search(line)):
                return next((name.strip() for name in names[1].split(",")["xyz".index(axis) :]), None)
        return f"globalIdx.{axis}" if is_usual else None

    def regrouped(self, terms: Sequence[tuple[int, Expression]]) -> list[tuple[int, Expression]]:
        """Puts a block's offset and a thread's index back together, where their sum has a name."""
        for scale, thread in terms:
            if not isinstance(thread, Builtin) or not thread.name.startswith("threadIdx"):
                continue
            for coefficient, block in terms:
                if block is thread or coefficient % scale or block.value is None or thread.value is None:
                    continue
                number = Sum(
                    terms=((coefficient // scale, block), (1, thread)),
                    value=coefficient // scale * block.value + thread.value,
                    bits=32,
                    certainty=block.certainty,
                    pcs=block.pcs,
                )
                if self.name(number):
                    number = self._sums.setdefault((block, thread), number)
                    return self.regrouped(
                        [(scale, number) if t is block else (c, t) for c, t in terms if t is not thread]
                    )
        return self._with_turns(list(terms))

    def _with_turns(self, terms: list[tuple[int, Expression]]) -> list[tuple[int, Expression]]:
        """In a grid-stride loop the variable is the thread's number plus the strides so far."""
        for (scale, start), (coefficient, strides) in permutations(terms, 2):
            name = self.name(start) if scale == coefficient and _is_grid_stride(strides) else None
            if not name or start.value is None or strides.value is None:
                continue
            lines = (self._places.line_text(self._places.device(pc)) for pc in start.pcs)
            if any(re.search(rf"\bfor\s*\([^;]*\b{re.escape(name)}\s*=", line) for line in lines):
                parts, value = ((1, start), (1, strides)), start.value + strides.value
                counter = self._sums.setdefault(
                    (start, strides),
                    Sum(terms=parts, value=value, bits=32, certainty=strides.certainty, pcs=start.pcs),
                )
                self._loop_counters[counter] = name
                return [(scale, counter) if t is start else (c, t) for c, t in terms if t is not strides]
        return terms


def _is_grid_stride(term: Expression) -> bool:
    leaves = [node for node in walk(term) if not node.operands]
    is_product = isinstance(term, Operation) and term.operator == "*"
    steps = [node.name[:-2] for node in leaves if isinstance(node, Builtin)]
    turns = [node for node in leaves if isinstance(node, Turn)]
    return is_product and sorted(steps) == ["blockDim", "gridDim"] and len(turns) == 1 and len(leaves) == 3
