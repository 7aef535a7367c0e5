"""A line's arithmetic with the values of its operands, such as `32,900 * 32,900 * 4`."""

from tracer.source.quantities import Quantity, Solution

# Weakest first.
_PRECEDENCE = ("?", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / // % mod", "**")
_RANKS = {name: rank for rank, names in enumerate(_PRECEDENCE) for name in names.split()}
_ATOM = len(_PRECEDENCE)
_MAX_CHARACTERS = 80


class _Unknown(Exception):
    pass


def with_values(line: Quantity, solution: Solution, is_narrowed: bool) -> str:
    """Empty for a line that only hands a value on, unless it narrows it: then that of the line before."""
    computed = line.inputs[0]
    while computed.operator == "=" and (not computed.step or is_narrowed):
        computed = computed.inputs[0]
    if computed.operator in ("=", "?") or not computed.inputs or computed in solution.doubted:
        return ""
    try:
        text = _spelled(computed, solution)[0]
    except _Unknown:
        return ""
    return text if len(text) <= _MAX_CHARACTERS else ""


def _spelled(quantity: Quantity, solution: Solution) -> tuple[str, int]:
    name = quantity.operator
    if quantity.step or not quantity.inputs or name == "?":
        if (value := solution.values.get(quantity)) is None:
            raise _Unknown
        return f"{value:,}", _ATOM
    if name == "=":
        return _spelled(quantity.inputs[0], solution)
    (left, left_rank), (right, right_rank) = (_spelled(each, solution) for each in quantity.inputs)
    if name not in _RANKS:
        return f"{name}({left}, {right})", _ATOM
    left = f"({left})" if left_rank < _RANKS[name] else left
    right = f"({right})" if right_rank <= _RANKS[name] else right
    return f"{left} {'%' if name == 'mod' else name} {right}", _RANKS[name]
