"""Turns the blocks of a ledger file into the session's events and stacks."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, get_args

from tracer.recorder import layout
from tracer.session.ledger import (
    Allocation,
    AllocationKind,
    AnyEvent,
    Call,
    Copy,
    Direction,
    Free,
    GraphEdges,
    GraphLaunch,
    Guard,
    Launch,
    Limit,
    Memset,
    Ordering,
    OrderingKind,
    SlackWrite,
    TensorMap,
    TensorShape,
)
from tracer.session.places import Frame, Stack

_KINDS: tuple[AllocationKind, ...] = get_args(AllocationKind)
_DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
_ORDERINGS: tuple[OrderingKind, ...] = get_args(OrderingKind)
# By CUtensorMapDataType. Packed values have their gaps only in shared memory.
_ELEMENT_BITS = (8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6)
_PYTHON_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}

_Head = dict[str, Any]


class Decoder:
    """Damaged bytes raise struct.error, LookupError or ValueError."""

    def __init__(self, data: bytes, api_names: list[str]) -> None:
        self.stacks: dict[int, Stack] = {}
        self.owners: dict[int, dict[int, int]] = {}
        self._data = data
        self._api_names = api_names
        self._stack_keys: dict[tuple[int, int], int | None] = {(0, 0): None}
        self._text = functools.cache(self._read_text)
        self._python_text = functools.cache(self._read_python_text)
        self._parameters = functools.cache(self._read_parameters)
        self._depth = functools.cache(lambda ref: sum(1 for _ in self._python_stack(ref)))
        self._native_frame = functools.cache(self._read_native_frame)
        self._python_frame = functools.cache(self._read_python_frame)
        self._bodies: dict[int, Callable[[_Head, bytes], AnyEvent]] = {
            1: self._allocation,
            2: _free,
            3: _copy,
            4: _memset,
            5: _limit,
            6: self._launch,
            7: _graph_launch,
            8: _call,
            9: _slack_write,
            10: _tensor_map,
            11: _graph_edges,
        }

    def event(self, start: int, size: int) -> AnyEvent:
        kind, head = self._head(start)
        return self._bodies[kind](head, self._data[start + layout.EVENT.size : start + size])

    def orderings(self, starts: Iterable[int]) -> list[Ordering]:
        found = {}
        for start in starts:
            _, head = self._head(start)
            after, marker, kind = layout.ORDERING.unpack_from(self._data, start + layout.EVENT.size)
            found[head["number"]] = Ordering(**head | {"number": after}, kind=_ORDERINGS[kind], marker=marker)
        return [found[serial] for serial in sorted(found)]

    def _head(self, start: int) -> tuple[int, _Head]:
        kind, replaces, result, thread, number, stream, native, python, owners, graph, node, api = (
            layout.EVENT.unpack_from(self._data, start)
        )
        return kind, {
            "number": number,
            "api": self._api_names[api],
            "result": None if result == layout.PENDING else result,
            "thread": thread,
            "stream": stream,
            "stack": self._stack_key(native, python),
            "owners": self._owners_key(owners),
            "graph": graph or None,
            "node": node or None,
            "replaces": bool(replaces),
        }

    def stack(self, native: int, python: int) -> Stack:
        return (
            *(self._native_frame(*frame) for frame in layout.NATIVE_FRAME.iter_unpack(self._blob(native))),
            *self._python_stack(python),
        )

    def _python_stack(self, ref: int) -> Iterator[Frame]:
        while ref:
            function, file, line, caller = layout.PYTHON_FRAME.unpack(self._blob(ref))
            if caller >= ref:
                raise ValueError("a Python frame is older than its caller")
            yield self._python_frame(function, file, line)
            ref = caller

    def _stack_key(self, native: int, python: int) -> int | None:
        if (native, python) not in self._stack_keys:
            key = self._stack_keys[native, python] = len(self.stacks) + 1
            self.stacks[key] = self.stack(native, python)
        return self._stack_keys[native, python]

    def _owners_key(self, ref: int) -> int | None:
        if ref and ref not in self.owners:
            found = layout.OWNER.iter_unpack(self._blob(ref))
            self.owners[ref] = {self._depth(frame): address for address, frame in found}
        return ref or None

    def _blob(self, ref: int) -> bytes:
        if not ref:
            return b""
        (size,) = layout.BLOB.unpack_from(self._data, ref * layout.BLOCK_UNIT)
        if size > layout.CHUNK_SIZE:
            raise ValueError(f"a name or stack claims {size} bytes")
        start = ref * layout.BLOCK_UNIT + layout.BLOB.size
        return self._data[start : start + size]

    def _read_text(self, ref: int) -> str:
        return os.fsdecode(self._blob(ref))

    def _read_python_text(self, ref: int) -> str | None:
        blob = self._blob(ref)
        return blob[1:].decode(_PYTHON_ENCODINGS[blob[0]], "surrogatepass") if blob else None

    def _read_parameters(self, ref: int) -> tuple[tuple[int, int], ...]:
        return tuple(layout.PARAMETER.iter_unpack(self._blob(ref)))

    def _read_native_frame(self, offset: int, module: int) -> Frame:
        return Frame(module=self._text(module) or None, offset=offset)

    def _read_python_frame(self, function: int, file: int, line: int) -> Frame:
        return Frame(
            self._python_text(function),
            self._python_text(file),
            line if line > 0 else None,
            language="python",
        )

    def _allocation(self, head: _Head, body: bytes) -> Allocation:
        address, size, pitch, width, name, device, kind, poisoned = layout.ALLOCATION.unpack_from(body)
        guard = () if _KINDS[kind] == "tensor" else layout.PLACEMENT.unpack_from(body, layout.ALLOCATION.size)
        return Allocation(
            **head,
            kind=_KINDS[kind],
            address=address,
            size=size,
            device=device,
            pitch=pitch,
            width=width,
            name=self._text(name) or None,
            guard=Guard(*guard) if any(guard) else None,
            poisoned=bool(poisoned),
        )

    def _launch(self, head: _Head, body: bytes) -> Launch:
        kernel, parameters, gx, gy, gz, bx, by, bz, shared_bytes, size, bare = layout.LAUNCH.unpack_from(body)
        return Launch(
            **head,
            kernel=self._text(kernel),
            grid=(gx, gy, gz),
            block=(bx, by, bz),
            shared_bytes=shared_bytes,
            arguments=body[layout.LAUNCH.size : layout.LAUNCH.size + size],
            layout=self._parameters(parameters),
            may_hide_fault=bool(bare),
        )


def _free(head: _Head, body: bytes) -> Free:
    return Free(**head, address=layout.FREE.unpack_from(body)[0])


def _copy(head: _Head, body: bytes) -> Copy:
    destination, source, size, rows, destination_pitch, source_pitch, direction, samples = (
        layout.COPY.unpack_from(body)
    )
    return Copy(
        **head,
        destination=destination,
        source=source,
        size=size,
        direction=_DIRECTIONS[direction],
        rows=rows,
        destination_pitch=destination_pitch,
        source_pitch=source_pitch,
        samples=samples.rstrip(b"\0"),
    )


def _memset(head: _Head, body: bytes) -> Memset:
    destination, size, rows, pitch, value, element_size = layout.MEMSET.unpack_from(body)
    return Memset(
        **head,
        destination=destination,
        size=size,
        value=value,
        element_size=element_size,
        rows=rows,
        destination_pitch=pitch,
    )


def _limit(head: _Head, body: bytes) -> Limit:
    limit, value = layout.LIMIT.unpack_from(body)
    return Limit(**head, limit=limit, value=value)


def _graph_launch(head: _Head, body: bytes) -> GraphLaunch:
    (count,) = layout.GRAPH_LAUNCH.unpack_from(body)
    listed = body[layout.GRAPH_LAUNCH.size :][: count * layout.REPLAYED_GRAPH.size]
    pairs = list(layout.REPLAYED_GRAPH.iter_unpack(listed))
    return GraphLaunch(
        **head, graphs=tuple(graph for _, graph in pairs), as_of=tuple(last for last, _ in pairs)
    )


def _graph_edges(head: _Head, body: bytes) -> GraphEdges:
    (count,) = layout.GRAPH_EDGES.unpack_from(body)
    listed = body[layout.GRAPH_EDGES.size :][: count * layout.EDGE.size]
    return GraphEdges(**head, edges=tuple(layout.EDGE.iter_unpack(listed)))


def _call(head: _Head, _: bytes) -> Call:
    return Call(**head)


def _slack_write(head: _Head, body: bytes) -> SlackWrite:
    allocation, offset, size = layout.SLACK_WRITE.unpack_from(body)
    data = body[layout.SLACK_WRITE.size : layout.SLACK_WRITE.size + size]
    return SlackWrite(**head, allocation=allocation, offset=offset, data=data)


def _tensor_map(head: _Head, body: bytes) -> TensorMap:
    address, encoding, *numbers, rank, data_type, interleave, descriptor = layout.TENSOR_MAP.unpack_from(body)
    shape = None
    if rank and data_type < len(_ELEMENT_BITS):
        sizes, strides = tuple(numbers[:5][:rank]), tuple(numbers[5:][: rank - 1])
        shape = TensorShape(sizes, strides, _ELEMENT_BITS[data_type], bool(interleave))
    return TensorMap(**head, descriptor=descriptor, address=address, shape=shape, encoding=encoding or None)
