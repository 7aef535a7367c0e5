"""Lines that ran and bear on an operator's fault, though no way through the source leads to them.

Data may pass through a file, a list of transforms or a container that the source analysis cannot follow.
"""

import re
from itertools import islice

import networkx as nx

from tracer.graph.bad_element import birth_in_python
from tracer.graph.host import HostBuilder
from tracer.graph.line_values import SeenLines
from tracer.graph.model import Provenance
from tracer.session.lines import LineValues
from tracer.session.operators import OperatorFault
from tracer.session.places import Frame, Stack
from tracer.source import Sources
from tracer.source.model import Statement

_MOST_LINES = 8
_RESIZING = re.compile(r"resize_\w*embeddings|reset_classifier")
_SIZES_AND_HEADS = re.compile(
    r"(?!self\.\w+$).+\.(num_(classes|labels|embeddings)|vocab_size|out_features|fc|head|classifier)"
)


def add_stray_lines(
    fault: OperatorFault, sources: Sources, provenance: Provenance, host: HostBuilder
) -> None:
    ran = sorted((seen for seen in fault.lines if seen.order is not None), key=lambda seen: seen.order or 0)
    birth, lines = birth_in_python(fault), SeenLines(fault)

    def resizes(seen: LineValues) -> bool:
        return any(
            is_a_change_of_size(expr.statement) for expr in sources.expressions_at(seen.file, seen.line)[:1]
        )

    if birth and (number := birth.value) is not None and (use := provenance.by_key.get(birth)):
        reached = {lines.at(value.place) for value in (use, *nx.ancestors(provenance.graph, use))}
        holding = (seen for seen in ran if seen not in reached and lines.part_with(number, seen))
        for seen in islice(holding, _MOST_LINES) if _is_rare(number, fault) else ():
            host.whole_line(_stack_of(seen), use, "may have written")
    if fault.table and (table := provenance.by_key.get(fault.table.history)):
        for seen in islice(filter(resizes, ran), _MOST_LINES):
            host.whole_line(_stack_of(seen), table, "size")


def is_a_change_of_size(statement: Statement) -> bool:
    """One that is meant to resize a model after it was built, and often does not."""
    targets = (write.target for write in statement.function.writes if write.statement is statement)
    return any(_SIZES_AND_HEADS.fullmatch(target.text) for target in targets) or any(
        expr.kind == "call" and _RESIZING.fullmatch(expr.name) for expr in statement.expressions
    )


def _is_rare(number: float, fault: OperatorFault) -> bool:
    """Any count passes through the numbers just past a short table."""
    return number < 0 or fault.valid is None or number > max(2 * fault.valid[1], 64)


def _stack_of(seen: LineValues) -> Stack:
    return (Frame(file=seen.file, line=seen.line, language="python"),)
