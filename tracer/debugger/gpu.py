"""Questions about a stopped GPU, live or in a core."""

import errno
import itertools
import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tracer.debugger.channel import Channel, GarbledError, RefusedError
from tracer.debugger.mi import Record, quoted
from tracer.errors import DebuggerError
from tracer.session.device import Lane
from tracer.session.places import Dim3
from tracer.system.scratch import ROOM_REMEDY

_MAX_FRAMES = 64


@dataclass(frozen=True)
class DeviceRow:
    index: int
    name: str
    architecture: int
    multiprocessors: int


@dataclass(frozen=True)
class KernelRow:
    number: int
    parent: int | None
    grid_id: int
    grid: Dim3
    block: Dim3
    name: str
    current: bool


@dataclass(frozen=True)
class WarpRow:
    sm: int
    slot: int
    kernel: int
    block: Dim3
    first_thread: Dim3


@dataclass(frozen=True)
class Registers:
    general: bytes
    predicates: int
    uniform: bytes
    uniform_predicates: int


class Gpu:
    """Lane, register and memory queries are about the thread in focus."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._register_numbers: dict[str, int] = {}

    def focus(self) -> tuple[int, int, int] | None:
        """SM, warp and lane; None when the focus is on the host."""
        try:
            found = self._focus_fields()
            return int(found["sm"]), int(found["warp"]), int(found["lane"])
        except (RefusedError, KeyError, ValueError):
            return None

    def switch(self, sm: int, slot: int, lane: int | None = None) -> None:
        wanted = f"sm {sm} warp {slot}" + ("" if lane is None else f" lane {lane}")
        self._switch(wanted)

    def switch_to_kernel(self, number: int) -> None:
        self._switch(f"kernel {number}")

    def device(self) -> DeviceRow:
        rows = self._table("devices")
        row = next((r for r in rows if r["current"] == "*"), rows[0])
        architecture = int(re.sub(r"\D", "", row["sm_type"]))
        return DeviceRow(int(row["device"]), row["name"], architecture, int(row["num_sms"]))

    def kernels(self) -> list[KernelRow]:
        return [
            KernelRow(
                number=int(row["kernel"]),
                parent=int(row["parent"]) if row["parent"].isdigit() else None,
                grid_id=_signed(int(row["grid"])),
                grid=_dim3(row["gridDim"]),
                block=_dim3(row["blockDim"]),
                name=row["invocation"],
                current=row["current"] == "*",
            )
            for row in self._table("kernels")
        ]

    def resident_blocks(self) -> int:
        return sum(int(row.get("count", 1)) for row in self._table("blocks"))

    def busy_sms(self) -> list[int]:
        return [int(row["sm"]) for row in self._table("sms") if int(row["active_warps_mask"], 16)]

    def warps(self, sm: int, slot: int | None = None) -> list[WarpRow]:
        # cuda-gdb 13.0 aborts on listing a warp with no active lane, which a failed assertion often leaves.
        only = "" if slot is None else f" warp {slot:d}"
        return [
            WarpRow(sm, int(row["warp"]), int(row["kernel"]), _dim3(row["blockIdx"]), _dim3(row["threadIdx"]))
            for row in self._table(f"warps sm {sm}{only}")
            if row["kernel"].isdigit() and row["threadIdx"].startswith("(")
        ]

    def lanes(self) -> tuple[list[Lane], str | None]:
        """The lanes of the warp that have not exited, and the warp's exception."""
        rows = [row for row in self._table("lanes") if row["state"] in ("active", "divergent")]
        lanes = [
            Lane(int(r["lane"]), _dim3(r["threadIdx"]), int(r["physical_pc"], 16), r["state"] == "active")
            for r in rows
        ]
        return lanes, next((r["exception"] for r in rows if r["exception"] not in ("None", "n/a")), None)

    def error_pc(self) -> int | None:
        return self.integer("$errorpc") or None

    def integer(self, expression: str) -> int | None:
        try:
            command = f"-data-evaluate-expression {quoted(f'(unsigned long long)({expression})')}"
            return int(self.channel.command(command).fields["value"], 0)
        except (RefusedError, ValueError):
            return None

    def registers(self, count: int, with_uniform: bool) -> Registers:
        """R0 to R(count-1) and the predicates. The uniform ones are the same for every lane."""
        if not self._register_numbers:
            names = self.channel.command("-data-list-register-names").fields["register-names"]
            self._register_numbers = {name: number for number, name in enumerate(names)}
        sizes = {"R": count, "P": 7, "UR": 255 * with_uniform, "UP": 7 * with_uniform}
        files = {
            prefix: [
                self._register_numbers[n]
                for i in range(size)
                if (n := f"{prefix}{i}") in self._register_numbers
            ]
            for prefix, size in sizes.items()
        }
        wanted = " ".join(str(number) for numbers in files.values() for number in numbers)
        rows = self.channel.command(f"-data-list-register-values x {wanted}").fields["register-values"]
        values = {int(r["number"]): int(r["value"], 16) for r in rows if r["value"].startswith("0x")}

        def words(prefix: str) -> bytes:
            known = [values[n] & 0xFFFFFFFF for n in files[prefix][: _leading(files[prefix], values)]]
            return struct.pack(f"<{len(known)}I", *known)

        def bits(prefix: str) -> int:
            return sum((values.get(number, 0) & 1) << bit for bit, number in enumerate(files[prefix]))

        return Registers(words("R"), bits("P"), words("UR"), bits("UP"))

    def callers(self) -> tuple[list[int], int | None]:
        """Return addresses, innermost first, and the depth of the whole stack."""
        try:
            frames = self.channel.command(f"-stack-list-frames 0 {_MAX_FRAMES}").fields["stack"]
            depth = int(self.channel.command("-stack-info-depth 10000").fields["depth"])
        except RefusedError:
            return [], None
        # Inlined frames repeat the address of the frame that holds them, but so does recursion.
        real = [
            int(frame["addr"], 16)
            for inner, frame in itertools.pairwise(frames)
            if frame["addr"].startswith("0x")
            and (frame["addr"] != inner["addr"] or frame.get("func") == inner.get("func"))
        ]
        return real, depth - (len(frames) - len(real))

    def read(
        self, space: Literal["global", "shared", "local", "parameter"], address: int, size: int
    ) -> bytes | None:
        return self._dump(space, f"{address:#x}", size)

    def read_constants(self, bank: int, size: int) -> bytes | None:
        # In most cores, cuda-gdb 12.9 reads a bank only as the global memory that backs it.
        address = f"$_cuda_const_bank({bank},0)"
        return self._dump("constant", address, size) or self._dump("global", address, size)

    def images(self) -> list[Path]:
        """Every loaded cubin, relocated."""
        listing = self.channel.console_command("maint print objfiles cuda-dbg")
        return [Path(path) for path in re.findall(r"^Object file (.*/cuda-dbg/.*):  Objfile", listing, re.M)]

    def image_at(self, pc: int) -> Path | None:
        found = re.search(r" in section \S+ of (.*)", self.channel.console_command(f"info symbol {pc:#x}"))
        return Path(found[1]) if found else None

    def _switch(self, wanted: str) -> None:
        with suppress(GarbledError):  # cuda-gdb 12.4's reply when the focus was already there
            self.channel.command(f"-cuda-focus-switch {wanted}")

    def _focus_fields(self) -> Record:
        try:
            return dict(self.channel.command("-cuda-focus-query device sm warp lane").fields["CudaFocus"])
        except GarbledError:  # cuda-gdb 12.4 puts the console's sentence into the reply
            return dict(re.findall(r"(\w+) (\d+)", self.channel.console_command("cuda device sm warp lane")))

    def _dump(self, space: str, address: str, size: int) -> bytes | None:
        # -data-read-memory-bytes knows no GPU address space.
        value = f"*(@{space} unsigned char(*)[{size}]){address}"
        try:
            self.channel.console_command(f"dump binary value bytes {value}")
        except RefusedError as error:
            if os.strerror(errno.ENOSPC) in error.problem:
                raise
            return None
        data = (self.channel.folder / "bytes").read_bytes()
        if len(data) != size:  # cuda-gdb does not notice a full disk
            raise DebuggerError(f"cuda-gdb could not write to {self.channel.folder}", ROOM_REMEDY)
        return data

    def _table(self, query: str) -> list[Record]:
        topic, _, condition = query.partition(" ")
        fields = self.channel.command(f"-cuda-info-{topic} {condition}").fields
        tables = [table for table in fields.values() if isinstance(table, dict)]
        return [row for table in tables for row in table.get("body", ())]


def _leading(numbers: list[int], values: dict[int, int]) -> int:
    """How many registers were given before the first that was unavailable."""
    return next((i for i, number in enumerate(numbers) if number not in values), len(numbers))


def _dim3(text: str) -> Dim3:
    x, y, z = map(int, text.strip("()").split(","))
    return x, y, z


def _signed(grid_id: int) -> int:
    """Grids launched from the device have negative ids, which some tables print unsigned."""
    return grid_id - (1 << 64) if grid_id >= 1 << 63 else grid_id
