"""The syntax of one line of disassembly. Nothing here knows what an opcode means."""

import re
from dataclasses import dataclass

_TOKEN = re.compile(r"(?:\[[^\]]*\]|\(.*\)|[^\s,\[(])+")
_ANNOTATION = re.compile(r"\(\*.*?\*\)|\s[&?]\w\S*")
_TARGETS = re.compile(r'BRANCH_TARGETS ([^"]*)')
_HEX = re.compile(r"0x[0-9a-f]+")
_DROPPED_COMMA = re.compile(r"\b(U?R(?:\d+|Z))(?=\[|desc\[|c\[)")  # as in `LDL R20[R1+0x14]`
_REGISTER = re.compile(r"U?R(?:\d+|Z)")
_PREDICATE = re.compile(r"U?P[0-7T]")


@dataclass(frozen=True)
class Operand:
    name: str  # R4, UP0, 0x10, 1.5, SR_TID.X, c[0x0][0x210], desc[UR4][R2.64+0x8]
    suffixes: tuple[str, ...] = ()
    negated: bool = False
    inverted: bool = False
    absolute: bool = False

    @property
    def is_register(self) -> bool:
        return _REGISTER.fullmatch(self.name) is not None

    @property
    def is_predicate(self) -> bool:
        return _PREDICATE.fullmatch(self.name) is not None

    @property
    def brackets(self) -> list[str]:
        return re.findall(r"\[([^\]]*)\]", self.name)


@dataclass(frozen=True)
class Decoded:
    guard: Operand | None
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    branch_targets: tuple[int, ...] = ()  # of a jump table


def decode(text: str) -> Decoded:
    table = _TARGETS.search(text)
    targets = tuple(int(target, 16) for target in _HEX.findall(table[1])) if table else ()
    tokens = _TOKEN.findall(_DROPPED_COMMA.sub(r"\1,", _ANNOTATION.sub("", text).rstrip("; ")))
    guard = parse_operand(tokens.pop(0)[1:]) if tokens and tokens[0].startswith("@") else None
    opcode, *modifiers = tokens[0].split(".") if tokens else [""]
    return Decoded(guard, opcode, tuple(modifiers), tuple(map(parse_operand, tokens[1:])), targets)


def parse_operand(token: str) -> Operand:
    bare = token.lstrip("-~!")
    prefix = token[: len(token) - len(bare)]
    name = bare.replace("|", "")
    suffixes: list[str] = []
    if name.startswith("c["):
        end = name.rfind("]") + 1
        name, suffixes = name[:end], name[end:].split(".")[1:]
    elif _REGISTER.match(name):
        name, *suffixes = name.split(".")
    return Operand(
        name,
        tuple(suffix for suffix in suffixes if suffix != "reuse"),
        negated="-" in prefix,
        inverted="~" in prefix or "!" in prefix,
        absolute="|" in bare,
    )
