"""Lines that ran and bear on an operator's fault, though no way through the source leads to them.

Data may pass through a file, a list of transforms or a container that the source analysis cannot follow.
"""

import re
from itertools import islice

import networkx as nx

from tracer.graph.bad_element import birth_in_python
from tracer.graph.host import HostBuilder
from tracer.graph.model import Provenance, Value
from tracer.graph.records import Records
from tracer.session.lines import LineValues
from tracer.session.operators import OperatorFault
from tracer.session.places import Frame, Stack
from tracer.source.model import Expr, Statement
from tracer.source.notebooks import is_cell
from tracer.source.program import Program

_MOST_LINES = 8
_RESIZING = re.compile(r"resize_\w*embeddings|reset_classifier")
_SIZES_AND_HEADS = re.compile(
    r"(?!self\.\w+$).+\.(num_(classes|labels|embeddings)|vocab_size|out_features|fc|head|classifier)"
)
# Of PyTorch, NumPy and pandas. They leave their operand as it was.
_COPYING = re.compile(
    r"clamp(_m(in|ax))?|clip|(masked|index)_fill|scatter(_add)?|nan_to_num|remainder|fmod|where|sub|abs|long|"
    r"astype|dropna|fillna|drop(_duplicates)?|reset_index|sort_values|replace|map"
)
_LIBRARIES = ("torch", "np", "numpy")


def add_stray_lines(
    fault: OperatorFault, records: Records, provenance: Provenance, host: HostBuilder
) -> None:
    sources = records.sources
    ran = sorted((seen for seen in fault.lines if seen.order is not None), key=lambda seen: seen.order or 0)
    birth, lines = birth_in_python(fault), records.seen_lines
    statements = {
        seen: expr.statement for seen in ran for expr in sources.expressions_at(seen.file, seen.line)[:1]
    }
    if birth and (number := birth.value) is not None and (use := provenance.by_key.get(birth)):
        reached = {lines.at(value.place) for value in (use, *nx.ancestors(provenance.graph, use))}
        holding = (seen for seen in ran if seen not in reached and lines.part_with(number, seen))
        for seen in islice(holding, _MOST_LINES) if _is_rare(number, fault) else ():
            host.whole_line(_stack_of(seen), use, "may have written")
    if fault.table and (table := provenance.by_key.get(fault.table.history)):
        resizing = (seen for seen, statement in statements.items() if is_a_change_of_size(statement))
        for seen in islice(resizing, _MOST_LINES):
            host.whole_line(_stack_of(seen), table, "size")
    for seen, statement in statements.items():
        if (call := discarded_copy(sources.program, statement)) and (use := _next_use(call, provenance)):
            host.whole_line(_stack_of(seen), use, "feeds")


def discarded_copy(program: Program, statement: Statement) -> Expr | None:
    """A library's call that was meant to change its operand, and only returns a changed copy."""
    call, function = statement.discarded, statement.function
    if call is None or call.kind != "call" or not call.receiver or function.unit.language != "python":
        return None
    is_displayed = is_cell(function) and statement is function.statements[-1]
    if is_displayed or program.callees(call):
        return None
    return call if _COPYING.fullmatch(call.name) and {"inplace", "out"}.isdisjoint(call.labels) else None


def _next_use(call: Expr, provenance: Provenance) -> Value | None:
    """The first later line of the graph that reads the call's operand."""
    operand = call.argument(0) if call.receiver and call.receiver.text in _LIBRARIES else call.receiver
    function = call.function
    by_line = {v.place.line: v for v in provenance.graph if v.place and v.place.file == function.unit.file}
    later = (
        expr for statement in function.statements for expr in statement.expressions if expr.order > call.order
    )
    reads = (expr for expr in later if operand and expr.text == operand.text)
    return next((by_line[expr.line] for expr in reads if expr.line in by_line), None)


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
