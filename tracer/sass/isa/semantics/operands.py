"""An instruction's operands and modifiers, as each opcode family reads them."""

import math
import re
import struct
from collections.abc import Callable, Iterable
from typing import TypeVar

from tracer.sass.isa import terms
from tracer.sass.isa.decode import Decoded, Operand, parse_operand
from tracer.sass.isa.terms import Cell, Instruction, Term

_T = TypeVar("_T")
_FILES = {
    "R": (0, 255),
    "UR": (terms.UNIFORM, terms.IN_FLIGHT - terms.UNIFORM),
    "P": (terms.PREDICATE, 7),
    "UP": (terms.UNIFORM_PREDICATE, 7),
}
_NAME = re.compile(r"(U?[RP])(\d+|Z|T)")
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


class UnmodelledError(Exception):
    """An operand or modifier has no model, so the instruction's results are unknown."""


class Reader:
    """Hands out operands in order, and notes which modifiers the family has understood."""

    def __init__(self, decoded: Decoded) -> None:
        self.decoded = decoded
        self.operands = list(decoded.operands)
        self.unread = list(decoded.modifiers)

    def has(self, *modifiers: str) -> bool:
        found = [modifier for modifier in self.unread if modifier in modifiers]
        self.unread = [modifier for modifier in self.unread if modifier not in found]
        return bool(found)

    def choice(self, options: dict[str, _T], default: _T | None = None) -> _T:
        """What the first modifier that is among `options` stands for."""
        for modifier in self.unread:
            if modifier in options:
                self.unread.remove(modifier)
                return options[modifier]
        if default is None:
            raise UnmodelledError
        return default

    def next(self) -> Operand:
        if not self.operands:
            raise UnmodelledError
        return self.operands.pop(0)

    def predicates(self) -> list[Operand]:
        """The predicates that come next, if any do."""
        found = []
        while self.operands and self.operands[0].is_predicate:
            found.append(self.next())
        return found

    def integer(self, bits: int = 32) -> Term:
        return integer(self.next(), bits)

    def real(self, bits: int = 32) -> Term:
        return real(self.next(), bits)

    def predicate(self) -> Term:
        return predicate(self.next())

    def number(self) -> int:
        operand = self.next()
        return int(operand.name, 0) * (-1 if operand.negated else 1)

    def skip_rest(self) -> None:
        self.operands.clear()


Family = Callable[[Reader], Instruction]


def slot_of(operand: Operand, word: int = 0) -> int | None:
    """None for the zero registers and the true predicates."""
    match = _NAME.fullmatch(operand.name)
    if match is None:
        raise UnmodelledError
    first, count = _FILES[match[1]]
    return None if match[2] in "ZT" or int(match[2]) + word >= count else first + int(match[2]) + word


def word(operand: Operand, index: int = 0) -> Term:
    """One word of a register or a constant, with no modifier applied."""
    if operand.is_register:
        slot = slot_of(operand, index)
        return terms.ZERO if slot is None else terms.register(slot)
    if operand.name.startswith("c["):
        bank, offset = operand.brackets
        return Term("bank", 32, detail=Cell(int(offset, 0) + 4 * index, bank=int(bank, 0)))
    if "@" in operand.name or "`" in operand.name:
        return terms.unknown("an address that the loader fills in")
    raise UnmodelledError


def plain(operand: Operand, bits: int = 32) -> Term:
    if operand.name[:1].isdigit() and "@" not in operand.name:
        return terms.constant(int(operand.name, 0), bits)
    return terms.pair(word(operand), word(operand, 1)) if bits == 64 else word(operand)


def integer(operand: Operand, bits: int = 32) -> Term:
    if operand.absolute or set(operand.suffixes) - {"64"}:
        raise UnmodelledError
    term = plain(operand, bits)
    return terms.negate(term) if operand.negated else terms.invert(term) if operand.inverted else term


def real(operand: Operand, bits: int = 32) -> Term:
    if operand.is_register or operand.name.startswith(("c[", "0x")):
        term = plain(operand, bits)
    else:
        term = terms.constant(float_bits(operand.name, bits), bits)
    if term.op == "constant":
        return terms.constant(term.detail ^ operand.negated << bits - 1, bits)
    term = terms.apply("fabs", term) if operand.absolute else term
    return terms.apply("fneg", term) if operand.negated else term


def half(operand: Operand, index: int = 0) -> Term:
    """The float of 16 bits that an operand gives to the low (0) or the high (1) half of an operation."""
    choices = operand.suffixes[0].split("_")[::-1] if operand.suffixes else ["H0", "H1"]
    if not set(choices) <= {"H0", "H1"}:
        raise UnmodelledError
    term = terms.extract(plain(operand), 16 * int(choices[index % len(choices)][1]), 16)
    term = terms.logic("and", term, terms.constant(0x7FFF)) if operand.absolute else term
    return terms.logic("xor", term, terms.constant(0x8000)) if operand.negated else term


def float_bits(literal: str, bits: int) -> int:
    value = math.nan if "NAN" in literal else float(literal)
    return int.from_bytes(struct.pack(_FLOAT_FORMATS[bits], value), "little")


def predicate(operand: Operand) -> Term:
    if operand.suffixes == ("SIGN",):
        term = terms.compare("<", word(operand), terms.ZERO, signed=True)
    elif operand.is_predicate:
        slot = slot_of(operand)
        term = terms.TRUE if slot is None else terms.register(slot)
    else:
        raise UnmodelledError
    return terms.invert(term) if operand.inverted else term


def address(operand: Operand, bits: int) -> Term:
    """The sum in the last brackets. A register is as wide as the address, unless it says otherwise."""
    parts = []
    for part in map(parse_operand, operand.brackets[-1].split("+")):
        if not part.is_register:
            parts.append(integer(part, bits))
            continue
        scale = next((int(suffix[1:]) for suffix in part.suffixes if suffix.startswith("X")), 1)
        term = terms.extend(word(part)) if bits == 64 and "U32" in part.suffixes else plain(part, bits)
        parts.append(terms.multiply(term, terms.constant(scale, bits)))
    return terms.add(*parts)


def assign(*results: tuple[Operand, Term]) -> Instruction:
    return Instruction(assignments=tuple(pair for result in results for pair in _spread(*result)))


def _spread(target: Operand, value: Term) -> Iterable[tuple[int, Term]]:
    if target.is_predicate != (value.bits == 1):
        raise UnmodelledError
    words = (terms.low(value), terms.high(value)) if value.bits == 64 else (value,)
    for index, term in enumerate(words):
        slot = slot_of(target, index)
        if slot is not None:
            yield slot, term
