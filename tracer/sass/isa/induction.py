"""Finds, from the code alone, the additions by which a loop steps a variable from one turn to the next."""

from tracer.sass.isa import terms
from tracer.sass.isa.control_flow import Loop, Program
from tracer.sass.isa.terms import Site, Term

_Variable = int | tuple[str, int]  # a register's slot, or a word on the stack
# For each variable whose value at the loop's head is an addend: the additions since, and its place in each.
_Paths = dict[_Variable, dict[Site, int]]


def steps_of(program: Program, loop: Loop) -> dict[Site, int]:
    """Each such addition, with the index of the operand that brings the running value."""
    state: dict[_Variable, _Paths] = {}
    skipped_until = loop.head
    for pc, instruction in program.instructions(loop.body):
        results: list[tuple[_Variable, _Paths]] = [(s, _paths(t, pc, state)) for s, t in instruction.results]
        for transfer in instruction.transfers:
            if (offset := _stack_offset(transfer.address)) is not None:
                results += [
                    (("stack", offset + 4 * n), _paths(word, pc, state))
                    for n, word in enumerate(transfer.stored)
                ]
        may_be_skipped = instruction.guard is not None or pc < skipped_until
        for variable, paths in results:
            state[variable] = _merged(_held(variable, state), paths) if may_be_skipped else paths
        if instruction.control and instruction.control.kind in ("jump", "table"):
            skipped_until = max([skipped_until, *(to for to in instruction.control.targets if to in loop)])
    return {
        site: index for variable, paths in state.items() for site, index in paths.get(variable, {}).items()
    }


def _held(variable: _Variable, state: dict[_Variable, _Paths]) -> _Paths:
    return state.get(variable, {variable: {}})


def _paths(term: Term, pc: int, state: dict[_Variable, _Paths]) -> _Paths:
    if term.op == "register":
        return _held(term.detail, state)
    if term.op in ("low", "pair"):
        return _paths(term.args[0], pc, state)
    if term.op == "load" and (offset := _stack_offset(term.args[0])) is not None:
        return _held(("stack", offset + term.detail.offset), state)
    found: _Paths = {}
    for index, arg in enumerate(term.args if term.op == "add" else ()):
        found |= {start: path | {(pc, term): index} for start, path in _paths(arg, pc, state).items()}
    return found


def _merged(a: _Paths, b: _Paths) -> _Paths:
    return {start: a.get(start, {}) | b.get(start, {}) for start in a | b}


def _stack_offset(address: Term) -> int | None:
    if address.slots != (terms.STACK_POINTER,):
        return None
    return sum(arg.detail for arg in address.args if arg.op == "constant")
