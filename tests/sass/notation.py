"""Expressions as one line of text, and their value worked out from their leaves alone."""

import re

from tracer.sass import expression as ex


def spelled(node, arguments):
    """With the arguments' names, which are given by offset."""
    return re.sub(r"arg(\d+)", lambda found: arguments[int(found[1])], show(node))


def show(node, top=True):
    if isinstance(node, ex.Sum):
        parts = [
            (c, show(term, False) if abs(c) == 1 else f"{abs(c)}*{show(term, False)}")
            for c, term in node.terms
        ]
        parts += [(node.constant, str(abs(node.constant)))] if node.constant else []
        text = (
            "".join(f" {'-' if sign < 0 else '+'} {part}" for sign, part in parts).removeprefix(" + ").strip()
        )
        if node.exact != node.value:
            return f"wrapped({text})"
        return text if top else f"({text})"
    if isinstance(node, ex.Operation):
        if node.operator[0].isalpha() or len(node.inputs) != 2:
            return f"{node.operator}({', '.join(map(show, node.inputs))})"
        a, b = (show(operand, False) for operand in node.inputs)
        if node.operator == "*":
            return f"{a}*{b}"
        return f"{a} {node.operator} {b}" if top else f"({a} {node.operator} {b})"
    if isinstance(node, ex.Load):
        return f"{node.space}{node.bank or ''}[{show(node.address)}]"
    if isinstance(node, ex.CallResult):
        return f"{node.function}({', '.join(map(show, node.inputs))})"
    if isinstance(node, ex.Argument):
        return f"arg{node.offset}"
    if isinstance(node, ex.Builtin):
        return node.name
    return {ex.Turn: "turn", ex.Opaque: "?"}.get(type(node)) or str(node.value)


def nodes_of(root):
    found = {root: None}
    pending = [root]
    while pending:
        fresh = [operand for operand in pending.pop().operands if operand not in found]
        found.update(dict.fromkeys(fresh))
        pending += fresh
    return list(found)


def _truncating(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_OPERATORS = {
    "*": lambda a, b: a * b,
    "/": _truncating,
    "%": lambda a, b: a - _truncating(a, b) * b,
    "&": lambda a, b: a & b,
    "|": lambda a, b: a | b,
    "^": lambda a, b: a ^ b,
    "<<": lambda a, b: a << min(b, 64),
    ">>": lambda a, b: a >> b,
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
    ">": lambda a, b: a > b,
    ">=": lambda a, b: a >= b,
    "==": lambda a, b: a == b,
    "!=": lambda a, b: a != b,
    "&&": lambda a, b: a and b,
    "||": lambda a, b: a or b,
    "min": min,
    "max": max,
    "abs": abs,
    "select": lambda condition, chosen, otherwise=None: chosen if condition else otherwise,
}


def inconsistencies(root):
    """The nodes whose value is not what a reader would work out from the values of their operands."""
    wrong = []
    for node in nodes_of(root):
        values = [operand.value for operand in node.operands]
        if node.value is None or None in values:
            continue
        if isinstance(node, ex.Sum):
            result = node.constant + sum(c * term.value for c, term in node.terms)
        elif isinstance(node, ex.Operation) and node.operator in _OPERATORS and not node.float_inputs:
            result = _OPERATORS[node.operator](*values)
        else:
            continue
        if result is None or (result - node.value) % (1 << node.bits):
            wrong.append(f"{show(node)} is {node.value}, not {result}")
    return wrong
