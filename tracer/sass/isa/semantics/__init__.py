"""What each instruction does: a table with one small function for each family of opcodes."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from tracer.sass.isa import terms
from tracer.sass.isa.decode import Decoded, decode
from tracer.sass.isa.semantics import bitwise, control, floats, halves, integer, memory, warp
from tracer.sass.isa.semantics.operands import Family, Reader, UnmodelledError, predicate, slot_of
from tracer.sass.isa.terms import Instruction

_FAMILIES: dict[str, Family] = {
    opcode: family
    for module in (integer, bitwise, floats, halves, memory, warp, control)
    for opcode, family in module.FAMILIES.items()
}
_BRANCHING = re.compile(rf"\b(?:{'|'.join(control.BRANCHING)})\b")
_MALFORMED = (UnmodelledError, ValueError, IndexError, OverflowError)


@lru_cache(maxsize=1 << 16)
def lift(text: str) -> Instruction:
    """Never fails: an instruction with no model makes its results unknown."""
    decoded = decode(text)
    try:
        instruction = _lift_modelled(decoded)
    except _MALFORMED:
        instruction = _lift_unmodelled(decoded)
    guard = instruction.guard or terms.TRUE
    if decoded.guard is not None and decoded.guard.is_predicate:
        guard = terms.logic("and", predicate(decoded.guard), guard)
    return replace(instruction, guard=None if guard.equals(1) else guard)


def may_branch(text: str) -> bool:
    """Much cheaper than lifting, for passes over a whole function."""
    return _BRANCHING.search(text) is not None


def _lift_modelled(decoded: Decoded) -> Instruction:
    # The uniform datapath's opcodes are the ordinary ones after a U.
    family = _FAMILIES.get(decoded.opcode) or _FAMILIES.get(decoded.opcode.removeprefix("U"))
    if family is None:
        raise UnmodelledError
    reader = Reader(decoded)
    instruction = family(reader)
    if reader.unread or reader.operands:
        raise UnmodelledError
    return instruction


def _lift_unmodelled(decoded: Decoded) -> Instruction:
    """Results come first: predicates, a register (two for a texture), and perhaps more predicates."""
    reason = f"{'.'.join((decoded.opcode, *decoded.modifiers))} is not modelled"
    registers_left = 2 if decoded.opcode.startswith(("TEX", "TLD", "TXD")) else 1
    slots: list[int | None] = []
    with suppress(*_MALFORMED):
        for operand in decoded.operands:
            if operand.is_predicate:
                slots.append(slot_of(operand))
            elif operand.is_register and registers_left:
                registers_left -= 1
                slots += [slot_of(operand, word) for word in range(_result_words(decoded))]
            else:
                break
    results = tuple((s, terms.unknown(reason, terms.register(s).bits)) for s in slots if s is not None)
    return Instruction(assignments=results, modelled=False)


def _result_words(decoded: Decoded) -> int:
    modifiers = set(decoded.modifiers)
    if decoded.opcode.endswith("GMMA"):
        return int(decoded.modifiers[0].split("x")[1]) // 2
    if decoded.opcode.endswith("MMA"):
        return 2 if "F16" in modifiers else 4
    if decoded.opcode.startswith(("TEX", "TLD", "TXD")):
        return 2 if decoded.operands[0].name != "RZ" else 1
    if "128" in modifiers:
        return 4
    return 2 if decoded.opcode.startswith("D") or modifiers & {"64", "S64", "U64", "F64", "WIDE"} else 1
