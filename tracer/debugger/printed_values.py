"""Parses a C++ value as gdb prints it: one command gives a frame for which MI's objects take hundreds."""

import re

Printed = str | list[tuple[str, "Printed"]]
"""A scalar's text, or members by name. A base class is named `<Base>`; elements and unnamed members, ``."""

_REFERENCE = re.compile(r"@(?:0x[0-9a-f]+|<synthetic pointer>): ")
_MEMBER = re.compile(r"(<(?!No data |optimized |synthetic |error[ :])[^=]*>|[\w$.]+) = ")
_PIECE = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\[0-7]+|\\?.)'|, (?=['"])|operator[<>()]+|[^"'<>(){},o]+|.""", re.S
)


def parse(text: str) -> Printed:
    return _value(text, 0)[0]


def _value(text: str, at: int) -> tuple[Printed, int]:
    if reference := _REFERENCE.match(text, at):
        at = reference.end()
    if not text.startswith("{", at):
        end = _scalar_end(text, at)
        return text[at:end], end
    members: list[tuple[str, Printed]] = []
    while text.startswith(("{", ","), at):
        at += 1 if text[at] == "{" else 2
        name = _MEMBER.match(text, at)
        value, at = _value(text, name.end() if name else at)
        members.append((name[1] if name else "", value))
    return members, _scalar_end(text, at + 1)


def _scalar_end(text: str, at: int) -> int:
    depth = 0
    for piece in _PIECE.finditer(text, at):
        if depth <= 0 and piece[0] in (",", "}"):
            return piece.start()
        depth += (piece[0] in ("<", "(", "{")) - (piece[0] in (">", ")", "}"))
    return len(text)
