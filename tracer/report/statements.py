"""Operations grouped by the source line that they belong to, so that the graph opens at source level."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from tracer.graph.terms import split
from tracer.sass.expression import Constant, Expression, Load, Operation, Sum

_TURNS_KEPT = 2


@dataclass
class Statement:
    """`parts` are the operations folded into it, nearest first. Each input has its role."""

    parts: list[Expression] = field(default_factory=list)
    inputs: dict[Expression, str] = field(default_factory=dict)
    repeats: int = 0  # inputs left out, as earlier turns of a loop that another input stands for


def statement_of(
    root: Expression,
    *,
    is_address: bool,
    stands_alone: Callable[[Expression], bool],
    site: Callable[[Expression], Hashable],
) -> Statement:
    """Inputs with one `site` are the same step in several turns of a loop."""
    statement, sites = Statement(), Counter[Hashable]()
    pending = _operands(root, "address" if is_address else "operand")
    seen = {root}
    for node, role in pending:
        if node in seen or (isinstance(node, Constant) and role != "base"):
            continue
        seen.add(node)
        if isinstance(node, Sum | Operation) and node.operands and not stands_alone(node):
            statement.parts.append(node)
            pending += _operands(node, role)
        elif sites[site(node)] >= _TURNS_KEPT:
            statement.repeats += 1
        else:
            sites[site(node)] += 1
            statement.inputs[node] = role
    return statement


def _operands(node: Expression, role: str) -> list[tuple[Expression, str]]:
    if isinstance(node, Load):
        return [(node.address, "address" if isinstance(node.address, Sum) else "base")]
    if isinstance(node, Operation) and node.operator == "select":
        return [*((chosen, role) for chosen in node.inputs[1:]), (node.inputs[0], "condition")]
    if role not in ("address", "base") or not isinstance(node, Sum):
        return [(operand, role if role in ("index", "condition") else "operand") for operand in node.operands]
    base = split(node).base
    return [
        (operand, "base" if operand is base or (base and split(operand).base is base) else "index")
        for operand in node.operands
    ]
