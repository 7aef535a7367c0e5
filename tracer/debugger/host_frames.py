"""The frames of saved host threads, and the numbers in their variables, by cuda-gdb with no CUDA target."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from tracer.debugger.channel import Channel, RefusedError
from tracer.debugger.printed_values import Printed, parse

SETTINGS = (
    "set print static-members off",
    "set print symbol off",
    "set print repeats unlimited",
    "set print elements 200",
    "set print max-depth 12",
    "set print frame-arguments none",
    "set print entry-values no",
    "set max-value-size 1048576",
    "set trust-readonly-sections on",
    "set may-call-functions off",
    "set debug-file-directory",
)

_MAX_FRAMES, _MAX_NUMBERS, _MAX_QUESTIONS, _MAX_ELEMENTS = 256, 200, 64, 8
_MAX_MEMBERS_DEEP, _MAX_POINTERS_DEEP = 4, 2
_OPTIMISED_OUT, _SYNTHETIC = "<optimized out>", "<synthetic pointer>"
_NUMBER = re.compile(r"(-?\d[\d.e+-]*|-?inf)(?: '.*')?")
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_ENUMERATOR = re.compile(r"(?!nan\()[A-Za-z_(].*")
_NAME = re.compile(r"[A-Za-z_]\w*")
_CAPTURE = re.compile(r"__([A-Za-z]\w*)")
_RESERVED = re.compile(r"_[A-Z_]|_vptr")

Numbers = dict[str, int | float | None]


def load_module(channel: Channel, name: str, bias: int) -> None:
    channel.console_command(f"add-symbol-file {name} -o {bias:#x}")


def open_core(channel: Channel, name: str) -> list[int]:
    """The PC of each frame, innermost first. An inlined call has that of the frame around it."""
    channel.console_command(f"core-file {name}")
    frames = channel.command(f"-stack-list-frames 0 {_MAX_FRAMES}").fields["stack"]
    return [int(frame["addr"], 16) for frame in frames if _ADDRESS.fullmatch(frame["addr"])]


@dataclass(frozen=True)
class _Part:
    """A variable or a part of one. gdb prints the float 1 as the integer, but only integers in any radix."""

    key: str
    expression: str
    decimal: Printed
    hexadecimal: Printed
    pointers: int = 0  # that were followed to it


class SavedMemory(Protocol):
    def holds(self, address: int) -> bool: ...
    def lacks_data_at(self, address: int) -> bool: ...


class FrameReader:
    def __init__(self, channel: Channel, level: int, memory: SavedMemory) -> None:
        self._channel, self._memory = channel, memory
        self._frame = f"--thread 1 --frame {level}"
        self._questions = 0
        self._numbers: Numbers = {}

    def read(
        self, choose: Callable[[list[str]], Iterable[int]], others: Iterable[str], statics: Iterable[str]
    ) -> Numbers:
        """`choose` is given the locals' names, innermost first, and picks the indices of those to read.

        `others` may be globals, and `statics` are the locals that do not lie in the frame.
        """
        listing = f"-stack-list-variables {self._frame} --all-values"
        decimal, hexadecimal = (reply["variables"] for reply in self._in_both_radices(listing))
        arguments = [i for i, variable in enumerate(decimal) if "arg" in variable]
        locals_ = [i for i, variable in enumerate(decimal) if "arg" not in variable]
        names = [variable["name"] for variable in decimal]
        chosen = [locals_[i] for i in choose([names[i] for i in locals_])]
        # A name in an expression means its innermost variable, so one that is hidden is left out.
        self._walk(
            _Part(
                "" if name == "__closure" else name,
                name,
                parse(decimal[i]["value"]),
                parse(hexadecimal[i]["value"]),
            )
            for i in [*arguments, *chosen]
            if names.index(name := names[i]) == i
            and (name == "__closure" or (_NAME.fullmatch(name) and not _RESERVED.match(name)))
            and (name not in statics or self._is_in_core(name))
        )
        self._questions = 0
        members = {key.split(".")[1] for key in self._numbers if key.startswith("this.")}
        wanted = (
            name for name in others if name not in names and name not in members and _NAME.fullmatch(name)
        )
        self._walk(part for name in wanted if self._is_in_core(name) for part in self._part(name, name, 1))
        return self._numbers

    def _in_both_radices(self, command: str) -> list[dict[str, list[dict[str, str]]]]:
        replies = [self._channel.command(command).fields]
        self._channel.command("-gdb-set output-radix 16")
        try:
            return [*replies, self._channel.command(command).fields]
        finally:
            self._channel.command("-gdb-set output-radix 10")

    def _evaluate(self, expression: str) -> str | None:
        with suppress(RefusedError):
            return str(self._channel.command(self._evaluation(expression)).fields["value"])
        return None

    def _evaluation(self, expression: str) -> str:
        self._questions += 1
        if self._questions > _MAX_QUESTIONS:
            raise RefusedError("enough was asked about this frame")
        return f'-data-evaluate-expression {self._frame} "{expression}"'

    def _is_in_core(self, name: str) -> bool:
        """Also true of a constant, which has no address or one that is never written."""
        address = _ADDRESS.search(self._evaluate(f"&{name}") or "")
        return address is None or not self._memory.lacks_data_at(int(address[0], 16))

    def _part(self, key: str, expression: str, pointers: int) -> Iterator[_Part]:
        with suppress(RefusedError):
            decimal, hexadecimal = (
                parse(str(r["value"])) for r in self._in_both_radices(self._evaluation(expression))
            )
            yield _Part(key, expression, decimal, hexadecimal, pointers)

    def _walk(self, parts: Iterable[_Part]) -> None:
        """Breadth first, so that the limits cost the most distant members."""
        pending = deque(parts)
        while pending and len(self._numbers) < _MAX_NUMBERS:
            part = pending.popleft()
            if isinstance(part.decimal, str):
                pending += self._scalar(part, part.decimal)
            elif part.key.count(".") < _MAX_MEMBERS_DEEP:
                pending += self._aggregate(part)

    def _scalar(self, part: _Part, text: str) -> Iterator[_Part]:
        if text == _OPTIMISED_OUT:
            self._note(part.key, None)
        elif text in ("true", "false"):
            self._note(part.key, int(text == "true"))
        elif _ADDRESS.fullmatch(text) or text == _SYNTHETIC:
            yield from self._pointee(part, f"*{part.expression}", text)
        elif number := _NUMBER.fullmatch(text):
            is_integer = str(part.hexadecimal).startswith("0x")
            if is_integer or math.isfinite(float(number[1])):
                self._note(part.key, int(number[1]) if is_integer else float(number[1]))
        elif _ENUMERATOR.fullmatch(text):
            self._note_integer(part.key, f"(long long) {part.expression}")

    def _pointee(self, part: _Part, expression: str, address: str) -> Iterator[_Part]:
        """Only a struct: a pointer to a number is most often one to many."""
        if part.pointers < _MAX_POINTERS_DEEP and (
            address == _SYNTHETIC or self._memory.holds(int(address, 16))
        ):
            for found in self._part(part.key, f"({expression})", part.pointers + 1):
                if not isinstance(found.decimal, str):
                    yield found

    def _aggregate(self, part: _Part) -> Iterator[_Part]:
        members = _members(part.decimal)
        whole, length = part.expression, f"{part.key}.size()"
        if "_M_impl" in members:
            ends = _members(members["_M_impl"])
            if _OPTIMISED_OUT in (ends.get("_M_start"), ends.get("_M_finish")):
                self._note(length, None)
            elif isinstance(ends.get("_M_start"), str):
                self._note_integer(length, f"{whole}._M_impl._M_finish - {whole}._M_impl._M_start")
        elif _ADDRESS.fullmatch(address := str(members.get("_M_ptr"))):
            yield from self._pointee(part, f"*{whole}._M_ptr", address)
        elif "_M_t" in members:
            for base, address in _owned_pointers(members["_M_t"]):
                yield from self._pointee(part, f"*(('{base}') {whole}._M_t._M_t)._M_head_impl", address)
        elif "_M_string_length" in members:
            self._note_integer(length, f"{whole}._M_string_length")
        in_hexadecimal = _members(part.hexadecimal)
        for name, value in members.items():
            capture = _CAPTURE.fullmatch(name)
            if name.startswith("["):
                key, expression = part.key + name, whole + name
            elif name == "_M_elems":
                key, expression = part.key, f"{whole}.{name}"
            elif _NAME.fullmatch(name) and (
                not _RESERVED.match(name) or (capture and not name.endswith("_"))
            ):
                key, expression = (
                    f"{part.key}.{capture[1] if capture else name}".lstrip("."),
                    f"{whole}.{name}",
                )
            else:
                continue
            yield _Part(key, expression, value, in_hexadecimal.get(name, ""), part.pointers)

    def _note(self, key: str, value: int | float | None) -> None:
        if key and self._numbers.get(key) is None:
            self._numbers[key] = value

    def _note_integer(self, key: str, expression: str) -> None:
        if re.fullmatch(r"-?\d+", text := self._evaluate(expression) or ""):
            self._note(key, int(text))


def _members(value: Printed) -> dict[str, Printed]:
    """With those of bases and unnamed members. The elements of a short array are named `[0]` and so on."""
    if isinstance(value, str):
        return {}
    if not any(name for name, _ in value):
        is_short = len(value) <= _MAX_ELEMENTS and not str(value[-1][1]).endswith("...")
        return {f"[{index}]": element for index, (_, element) in enumerate(value) if is_short}
    inherited: dict[str, Printed] = {}
    for name, member in value:
        if not name or name.startswith("<"):
            inherited |= {key: found for key, found in _members(member).items() if not key.startswith("[")}
    return inherited | {name: member for name, member in value if name and not name.startswith("<")}


def _owned_pointers(value: Printed) -> Iterator[tuple[str, str]]:
    """The class in which a unique_ptr keeps its pointer, and the pointer."""
    for name, member in [] if isinstance(value, str) else value:
        address = str(_members(member).get("_M_head_impl"))
        if re.fullmatch(r"<std::_Head_base<0[^'\"\\\n]*>", name) and _ADDRESS.fullmatch(address):
            yield name[1:-1], address
        else:
            yield from _owned_pointers(member)
