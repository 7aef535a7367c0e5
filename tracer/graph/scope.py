"""One launch of one kernel: what gives the leaves of an expression their names and their past."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from tracer.graph.places import Places
from tracer.sass.expression import Argument, Expression
from tracer.sass.results import DeviceLaunch
from tracer.session.code import Function
from tracer.session.ledger import GraphLaunch, Launch
from tracer.session.places import Dim3, Stack
from tracer.session.signatures import Field, Signature
from tracer.source import LaunchSite, Operand, SourceParameter, Sources
from tracer.source.type_names import name_in_symbol, short_name

_TRITON_SCRATCH_ARGUMENTS = 2
_UNTYPED_COUNT_LIMIT = 1 << 29  # the bits of negative numbers, and of floats from 1e-19 up, read as more
_CAPTURE = re.compile(r"f(\d+)\b")  # as nvcc names the fields of an extended lambda


@dataclass(frozen=True)
class Slot:
    """Where some bytes lie among a kernel's arguments."""

    index: int
    offset: int  # inside that argument
    name: str  # `volume.nx`, or `arg0+8` when nothing names it
    member: str = ""
    field: Field | None = None
    in_aggregate: bool = False
    source_index: int | None = None  # among the arguments as the launch line writes them
    is_named: bool = True
    is_declared: bool = True  # the name is the kernel's own, and not the host's

    @property
    def position(self) -> str:
        return f"argument {self.index + 1}" + (f", offset {self.offset}" if self.in_aggregate else "")


@dataclass(eq=False, kw_only=True)
class Scope:
    symbol: str
    function: Function | None
    grid: Dim3
    block: Dim3
    arguments: bytes
    launch: Launch | None = None
    replay: GraphLaunch | None = None
    parent: Scope | None = None  # under dynamic parallelism
    device_launch: DeviceLaunch | None = None
    signature: Signature = ()
    passed: tuple[str, ...] = ()  # the parameters of a Triton kernel that a rerun saw were not compiled in
    name_of_pointer: Callable[[int], str | None] = lambda _: None
    is_in_a_buffer: Callable[[int], bool] = lambda _: False
    sources: Sources = field(repr=False)
    places: Places = field(repr=False)
    _captured: dict[int, list[str]] = field(default_factory=dict, init=False, repr=False)

    @property
    def name(self) -> str:
        name = short_name(self.function.name) if self.function else name_in_symbol(self.symbol)
        return name.removeprefix("at::native::").removeprefix("__main__::")

    @property
    def moment(self) -> int | None:
        """The number of the event that sent it to the GPU."""
        event = self.replay or self.launch
        return event.number if event else self.parent.moment if self.parent else None

    @property
    def layout(self) -> tuple[tuple[int, int], ...]:
        return self.function.parameters if self.function else self.launch.layout if self.launch else ()

    @cached_property
    def launch_stack(self) -> Stack:
        if self.device_launch:
            return self.places.device_stack(self.device_launch.pc, self.device_launch.callers)
        return self.places.host_stack(self.launch) if self.launch else ()

    @cached_property
    def site(self) -> LaunchSite | None:
        return self.sources.launch(self.launch_stack, self.symbol)

    def slot(self, offset: int) -> Slot:
        index = max((i for i, (start, _) in enumerate(self.layout) if start <= offset), default=0)
        start, size = self.layout[index] if self.layout else (0, 0)
        inside = offset - start
        parameter = self.signature[index] if len(self.signature) == len(self.layout) > 0 else None
        fields = parameter.fields if parameter else ()
        member = next(filter(None, (_member_at(f, inside) for f in fields)), None)
        written, source_index = self._written_names.get(index, (None, None))
        if member and (position := _CAPTURE.match(member.path)):
            names = self._captures(source_index, fields)
            path = f"{names[int(position[1]) - 1]}{member.path[position.end() :]}" if names else member.path
            member = replace(member, path=path)
            if names:
                return Slot(index, inside, path, path, member, True, source_index)
        declared = written or (parameter.name if parameter else None)
        name = declared or f"arg{index + 1}"
        word = int.from_bytes(self.arguments[offset : offset + 8], "little")
        is_anonymous = not declared or (size > 8 and not member)
        hosts_name = (
            None if not is_anonymous or offset % 8 or inside + 8 > size else self.name_of_pointer(word)
        )
        if hosts_name:
            name = hosts_name
        elif member and member.path:
            name += member.path if member.path.startswith("[") else f".{member.path}"
        elif size > 8 or inside:
            name += f"[byte {inside}]"
        in_aggregate = size > 8 or bool(member and member.path)
        path = member.path if member else ""
        is_named, is_declared = bool(declared or hosts_name), bool(declared and not hosts_name)
        return Slot(index, inside, name, path, member, in_aggregate, source_index, is_named, is_declared)

    def operand(self, slot: Slot) -> Operand | None:
        """What the launch line passed for it."""
        written = self.site.arguments if self.site else []
        index = slot.source_index
        return written[index] if index is not None and index < len(written) else None

    def word(self, offset: int) -> Term:
        value = int.from_bytes(self.arguments[offset : offset + 8], "little")
        return Term(Argument(value=value, bits=64, certainty="observed", offset=offset), self)

    def pointers(self) -> list[Term]:
        """The arguments that are pointers, or with no types to go by, that may be."""
        fields = ((offset, self.slot(offset).field) for offset in self.words(8))
        return [self.word(at) for at, typed in fields if (typed.is_pointer if typed else not self.signature)]

    def counts(self) -> dict[str, int]:
        """The arguments that may be lengths, by name."""
        integers = ((offset, self._integer_at(offset)) for offset in self.words(4))
        return {self.slot(offset).name: number for offset, number in integers if number and number > 1}

    def words(self, size: int) -> dict[int, int]:
        """Each aligned unsigned value of `size` bytes that fits inside an argument, by offset."""
        spans = self.layout or ((0, len(self.arguments)),)
        return {
            offset: int.from_bytes(self.arguments[offset : offset + size], "little")
            for start, length in spans
            for offset in range(
                start + -start % size, min(start + length, len(self.arguments)) - size + 1, size
            )
        }

    def _integer_at(self, offset: int) -> int | None:
        """None for a pointer or a float, and for a part of any wider value."""
        slot = self.slot(offset)
        if typed := slot.field:
            if typed.is_pointer or typed.is_float or typed.offset != slot.offset:
                return None
            return int.from_bytes(self.arguments[offset : offset + typed.size], "little", signed=typed.signed)
        start, size = self.layout[slot.index] if self.layout else (offset, 4)
        if size == 8 and offset != start:
            return None
        word = self.word(offset - offset % 8).node.value
        if size > 8 and word and self.is_in_a_buffer(word):
            return None
        number = int.from_bytes(self.arguments[offset : offset + (8 if size == 8 else 4)], "little")
        return number if number < _UNTYPED_COUNT_LIMIT else None

    def _captures(self, index: int | None, fields: tuple[Field, ...]) -> list[str]:
        """The source's names for a lambda's fields, if there are as many of each."""
        written = self.site.arguments if self.site else []
        if index is None or index >= len(written):
            return []
        if index not in self._captured:
            names = written[index].captures()
            count = max(int(found[1]) for f in fields if (found := _CAPTURE.match(f.path)))
            self._captured[index] = names if len(names) == count else []
        return self._captured[index]

    @cached_property
    def _written_names(self) -> dict[int, tuple[str | None, int]]:
        """For each argument that the GPU sees, its name and position in the source."""
        parameters = self.sources.parameters(self.symbol) or []
        names = _numba_names(self.symbol, parameters) or [
            (parameter.name, index)
            for index, parameter in enumerate(parameters)
            if not parameter.is_constexpr and (not self.passed or parameter.name in self.passed)
        ]
        spare = len(self.layout) - len(names)
        untyped = all(not parameter.type or parameter.is_constexpr for parameter in parameters)
        fits = spare == 0 or (spare == _TRITON_SCRATCH_ARGUMENTS and untyped)
        return dict(enumerate(names)) if fits else {}


@dataclass(frozen=True)
class Term:
    """An expression, and the launch in which it was computed."""

    node: Expression
    scope: Scope


def _numba_names(symbol: str, parameters: list[SourceParameter]) -> list[tuple[str | None, int]]:
    """Numba passes each array as its header's fields, and puts the types in the kernel's name."""
    first_array = re.search(r"5ArrayI", symbol)
    if first_array is None:
        return []
    types = re.findall(r"5ArrayI.+?Li(\d+)E.+?alignedE|[a-z]", symbol[first_array.start() :])
    dimensions = [""] * (len(parameters) - len(types)) + types
    names: list[tuple[str | None, int]] = []
    for index, (parameter, rank) in enumerate(zip(parameters, dimensions, strict=False)):
        axes = [f".{part}[{axis}]" for part in ("shape", "strides") for axis in range(int(rank or 0))]
        parts = [".meminfo", ".parent", ".size", ".itemsize", "", *axes] if rank else [""]
        names += [(f"{parameter.name}{part}", index) for part in parts]
    return names


def _member_at(member: Field, offset: int) -> Field | None:
    """The field, or the element of a long array, that holds a byte of its argument."""
    index, inside = divmod(offset - member.offset, member.stride or member.size or 1)
    if not (0 <= index < member.count and inside < member.size):
        return None
    return replace(member, path=member.path.replace("[]", f"[{index}]"), offset=offset - inside)
