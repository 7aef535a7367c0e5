"""The frames of saved host threads, and the numbers in their variables, by cuda-gdb with no CUDA target."""

import math
import re
from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, cast

from tracer.debugger.channel import Channel, RefusedError
from tracer.debugger.mi import Record
from tracer.debugger.printed_values import Printed, parse

SETTINGS = (
    "set print static-members off",
    "set print symbol off",
    "set print repeats unlimited",
    "set print elements 9",
    "set print max-depth 12",
    "set print frame-arguments none",
    "set print entry-values no",
    "set max-value-size 1048576",
    "set trust-readonly-sections on",
    "set may-call-functions off",
    "set debug-file-directory",
)

_MAX_FRAMES, _MAX_NUMBERS, _MAX_POINTERS, _MAX_ELEMENTS = 256, 200, 32, 8
_MAX_MEMBERS_DEEP, _MAX_POINTERS_DEEP, _MAX_GLOBALS, _MAX_GLOBAL_BYTES = 4, 2, 48, 4096
_OPTIMISED_OUT, _SYNTHETIC, _CLOSURE = "<optimized out>", "<synthetic pointer>", "__closure"
_INTEGERS = range(-(1 << 63), 1 << 64)  # that a session can hold
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)(?: [LuU]?'.*')?")
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_ENUMERATOR = re.compile(r"(?!nan\(|inf$)[A-Za-z_(][^\"]*")
_NAME = re.compile(r"[A-Za-z_]\w*")
_CAPTURE = re.compile(r"__([A-Za-z]\w*)")
_RESERVED = re.compile(r"_[A-Z_]|_vptr")
_DIGITS = re.compile(r"0x[0-9a-f]+|[\d.-]+")
_STATIC = re.compile(r"is (?:static storage at address|a variable at address) (0x[0-9a-f]+)")
_CONSTANT = re.compile(r'" is (?:a )?constant')

_Answer = TypeVar("_Answer")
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
    def read(self, address: int, size: int) -> bytes: ...


class FrameReader:
    """`known` is shared by all the readers of one process, and keeps the answers that cannot change.

    `site` is the frame's place in the code.
    """

    def __init__(
        self, channel: Channel, known: dict[Hashable, Any], level: int, site: Hashable, memory: SavedMemory
    ) -> None:
        self._channel, self._known, self._site, self._memory = channel, known, site, memory
        self._frame = f"--thread 1 --frame {level}"
        self._followed = 0
        self._numbers: Numbers = {}

    def read(self, initialised: Container[str], statics: Container[str], others: Iterable[str]) -> Numbers:
        """The arguments, the `initialised` locals, and whichever of `others` are globals.

        `statics` are the locals that do not lie in the frame.
        """
        parts: dict[str, _Part | None] = {}
        for variable, in_hexadecimal in zip(*self._listings(), strict=True):
            name = variable["name"]
            is_wanted = name == _CLOSURE or (_NAME.fullmatch(name) and not _RESERVED.match(name))
            if name in parts:  # hidden by a variable of an inner block
                continue
            parts[name] = None
            if is_wanted and name in statics and name in initialised:
                parts[name] = self._static(name)
            elif is_wanted and ("arg" in variable or name in initialised):
                values = parse(variable["value"]), parse(in_hexadecimal["value"])
                parts[name] = _Part("" if name == _CLOSURE else name, name, *values)
        self._walk(filter(None, parts.values()))
        wanted = [name for name in others if name not in parts and _NAME.fullmatch(name)]
        self._walk(filter(None, map(self._static, wanted[:_MAX_GLOBALS])))
        return self._numbers

    def _listings(self) -> tuple[list[dict[str, str]], list[dict[str, str]]]:
        command = f"-stack-list-variables {self._frame} --all-values"
        variables = self._channel.command(command).fields["variables"]
        return variables, self._in_hexadecimal(command, "variables", str(variables))["variables"]

    def _once(self, key: Hashable, ask: Callable[[], _Answer]) -> _Answer:
        if key not in self._known:
            self._known[key] = ask()
        return cast(_Answer, self._known[key])

    def _in_hexadecimal(self, command: str, subject: str, decimal: str) -> Record:
        """Only its types are used, so an earlier answer does if it differs in nothing but digits."""

        def ask() -> Record:
            self._channel.command("-gdb-set output-radix 16")
            try:
                return self._channel.command(command).fields
            finally:
                self._channel.command("-gdb-set output-radix 10")

        return self._once(("types", self._site, subject, _DIGITS.sub("", decimal)), ask)

    def _evaluation(self, expression: str) -> str:
        return f'-data-evaluate-expression {self._frame} "{expression}"'

    def _evaluate(self, expression: str) -> str:
        with suppress(RefusedError):
            return str(self._channel.command(self._evaluation(expression)).fields["value"])
        return ""

    def _part(self, key: str, expression: str, text: str, pointers: int) -> _Part:
        typed = self._in_hexadecimal(self._evaluation(expression), expression, text)["value"] if text else ""
        return _Part(key, expression, parse(text), parse(typed), pointers)

    def _static(self, name: str) -> _Part | None:
        """A global, a static or a constant. One whose bytes are as they were before is not read again."""

        def describe() -> str:
            with suppress(RefusedError):
                return self._channel.command(
                    f'-interpreter-exec {self._frame} console "info address {name}"'
                ).text
            return ""

        def read() -> _Part:
            return self._part(name, name, self._evaluate(name), 1)

        where = self._once(("where", self._site, name), describe)
        if storage := _STATIC.search(where):
            address = int(storage[1], 16)
            size = self._once(("size", address), lambda: int(self._evaluate(f"sizeof {name}") or 0))
            if 0 < size <= _MAX_GLOBAL_BYTES and not any(
                map(self._memory.lacks_data_at, (address, address + size - 1))
            ):
                return self._once(("static", name, address, self._memory.read(address, size)), read)
        elif _CONSTANT.search(where):
            return self._once(("constant", self._site, name), read)
        return None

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
            if not str(part.hexadecimal).startswith("0x"):
                if math.isfinite(real := float(number[1])):
                    self._note(part.key, real)
            elif int(number[1]) in _INTEGERS:
                self._note(part.key, int(number[1]))
        elif _ENUMERATOR.fullmatch(text):
            value = self._constant(f"(long long) {part.expression}", text)
            if value is not None:
                self._note(part.key, value)

    def _pointee(self, part: _Part, expression: str, address: str) -> Iterator[_Part]:
        """Only a struct: a pointer to a number is most often one to many."""
        is_there = address == _SYNTHETIC or self._memory.holds(int(address, 16))
        no_struct = ("no struct", self._site, expression)
        is_in_reach = part.pointers < _MAX_POINTERS_DEEP and self._followed < _MAX_POINTERS
        if is_in_reach and is_there and no_struct not in self._known:
            self._followed += 1
            if (text := self._evaluate(f"({expression})")).startswith("{"):
                yield self._part(part.key, f"({expression})", text, part.pointers + 1)
            else:
                self._known[no_struct] = True

    def _aggregate(self, part: _Part) -> Iterator[_Part]:
        members = _members(part.decimal)
        whole, length = part.expression, f"{part.key}.size()"
        if "_M_impl" in members:
            self._note_length(length, whole, _members(members["_M_impl"]))
        elif _ADDRESS.fullmatch(address := str(members.get("_M_ptr"))):
            yield from self._pointee(part, f"*{whole}._M_ptr", address)
        elif "_M_t" in members:
            for base, address in _owned_pointers(members["_M_t"]):
                yield from self._pointee(part, f"*(('{base}') {whole}._M_t._M_t)._M_head_impl", address)
        elif size := members.get("_M_string_length") or ("m_storage" in members and members.get("m_size")):
            yield _Part(length, whole, size, "0x")  # of a string, or of one of Thrust's vectors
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

    def _note_length(self, key: str, vector: str, members: dict[str, Printed]) -> None:
        start, end = ends = str(members.get("_M_start")), str(members.get("_M_finish"))
        if _OPTIMISED_OUT in ends:
            self._note(key, None)
        elif (first := _ADDRESS.match(start)) and (last := _ADDRESS.match(end)):
            size = self._constant(f"sizeof *{vector}._M_impl._M_start")
            if size and int(last[0], 16) >= int(first[0], 16):
                self._note(key, (int(last[0], 16) - int(first[0], 16)) // size)

    def _constant(self, expression: str, printed: str = "") -> int | None:
        """An integer that at this site depends only on what was `printed`."""
        text = self._once(("integer", self._site, expression, printed), lambda: self._evaluate(expression))
        return int(text) if re.fullmatch(r"-?\d+", text) else None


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
