"""What the faulting access needed, and did not have."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from tracer.graph.declared import field_of
from tracer.graph.descriptors import Descriptor, blamed_descriptor, is_tensor_copy
from tracer.graph.pointers import Pointer, Target, classify, follow
from tracer.graph.reach import Reach, reach_of
from tracer.graph.scope import Scope, Term
from tracer.graph.stopped import SUSPECTS_EXAMINED, Stopped
from tracer.graph.stray_arguments import stray_arguments
from tracer.graph.suspects import telling_pointers
from tracer.graph.terms import linear_terms, signed
from tracer.sass.expression import CallResult, Turn
from tracer.sass.results import Access
from tracer.session.addresses import Buffer
from tracer.session.code import RESERVED_SHARED_BYTES
from tracer.session.ledger import Allocation

Need = Literal[
    "bounds",  # 0 <= offset <= size - width, in global memory
    "near its base",  # the same, when the size is unknown
    "shared bounds",
    "local bounds",
    "aligned",
    "live",
    "not null",
    "allocated",  # null, after an allocation failed
    "heap",
    "on the device",
    "mapped",
    "stack",
    "assertion",
    "unknown",
]
_FAR = 1 << 28  # with no ledger, an offset this large is taken to have left any buffer


@dataclass(frozen=True, kw_only=True)
class Room:
    """The bytes that an access had to stay in."""

    start: int
    size: int
    position: int | None  # of the access, from `start`
    element: int = 1
    is_element_declared: bool = False
    access: Access | None = None
    scope: Scope | None = None  # when that launch alone computed the address

    @cached_property
    def reach(self) -> Reach | None:
        return (
            reach_of(self.access, self.scope, self.start, self.size) if self.access and self.scope else None
        )

    @property
    def needed(self) -> int | None:
        """At least."""
        seen = None if self.position is None else self.position + (self.access.size if self.access else 1)
        return max(self.reach.end, seen or 0) if self.reach else seen

    def holds(self, address: int) -> bool:
        return 0 <= address - self.start <= self.size - (self.access.size if self.access else 1)


@dataclass(frozen=True, kw_only=True)
class Requirement:
    need: Need
    access: Access | None = None  # None when it was not seen, and the ledger alone speaks
    pointer: Pointer | None = None
    room: Room | None = None
    buffer: Buffer | None = None  # the one overrun or freed, or the allocation that failed
    descriptor: Descriptor | None = None  # the tensor map that gave the addresses

    @property
    def base(self) -> Term | None:
        return self.pointer.base if self.pointer else None


def broken_requirement(stopped: Stopped) -> Requirement:
    trace, root = stopped.trace, stopped.root
    if stopped.is_assertion:
        return Requirement(need="assertion")
    if descriptor := blamed_descriptor(stopped):
        return _of_descriptor(descriptor)
    if trace and trace.access and trace.access.size and root:
        pointer = follow(stopped.records, root)
        found = replace(_of_access(stopped, trace.access, pointer), access=trace.access, pointer=pointer)
        return found if found.need != "unknown" else _from_the_ledger(stopped) or found
    if "stack overflow" in stopped.exception:
        return Requirement(need="stack")
    return _from_the_ledger(stopped) or _of_stray_pointer(stopped) or Requirement(need="unknown")


def call_depth(stopped: Stopped) -> int:
    stop = stopped.evidence.stop
    reported = stop.warps[0].call_depth if stop and stop.warps else 0
    return max(stopped.trace.call_depth if stopped.trace else 0, reported or 0)


def _of_descriptor(descriptor: Descriptor) -> Requirement:
    target = descriptor.target
    needs: dict[str, Need] = {"live": "bounds", "freed": "live", "null": "not null", "host": "on the device"}
    room = Room(start=target.start, size=target.size, position=descriptor.end - 1 - target.start)
    return Requirement(
        need=needs.get(target.kind, "mapped"),
        room=room if target.kind == "live" else None,
        buffer=target.buffer,
        descriptor=descriptor,
    )


def _of_access(stopped: Stopped, access: Access, pointer: Pointer) -> Requirement:
    """A bad pointer makes any index look wrong, so the pointer is asked about first."""
    address, target, base = access.address.value, pointer.target, pointer.base
    if _has_run_out_of_stack(stopped, access, pointer):
        return Requirement(need="stack")
    if base and isinstance(base.node, CallResult) and base.node.value == 0:
        return Requirement(need="heap")
    if access.space == "global" and (found := _of_pointer(stopped, base, target)):
        return found
    if "misaligned" in stopped.exception and target.kind != "poison" and (address or 1) % access.size:
        return Requirement(need="aligned")
    if access.space == "local":
        frame = stopped.scope.function.frame_size if stopped.scope and stopped.scope.function else 0
        position = None if pointer.offset is None else pointer.offset + frame
        room = Room(start=(address or 0) - (position or 0), size=frame, position=position, access=access)
        return Requirement(need="local bounds", room=room)
    if access.space == "shared":
        return Requirement(need="shared bounds", room=_shared_room(stopped, access))
    if base and target.kind in ("live", "outside"):
        return _of_buffer(stopped, access, pointer, base)
    if target.kind == "unknown" and abs(pointer.offset or 0) >= _FAR:
        return Requirement(need="near its base")
    return Requirement(need="mapped" if base and target.kind in ("wild", "poison") else "unknown")


def _has_run_out_of_stack(stopped: Stopped, access: Access, pointer: Pointer) -> bool:
    is_indexed = any(part.node.value for _, part in pointer.parts if not isinstance(part.node, Turn))
    is_recursive = max(Counter(access.callers).values(), default=0) > 1
    is_below_frame = access.space == "local" and call_depth(stopped) > 0 and (pointer.offset or 0) <= 0
    return "stack overflow" in stopped.exception or (is_below_frame and (is_recursive or not is_indexed))


def _of_pointer(stopped: Stopped, base: Term | None, target: Target) -> Requirement | None:
    failure = _ignored_failure(stopped, base) if base and target.kind in ("null", "wild") else None
    # A piece of an arena that was never allocated is its offset from null.
    if base and failure and 0 <= (base.node.value or 0) <= failure.size:
        return Requirement(need="allocated", buffer=Buffer(failure))
    if target.kind == "null":
        return Requirement(need="not null")
    if base and target.kind == "host":
        return Requirement(need="on the device")
    return Requirement(need="live", buffer=target.buffer) if base and target.kind == "freed" else None


def _ignored_failure(stopped: Stopped, base: Term) -> Allocation | None:
    """A framework retries after a failure, and a program may probe for the largest size that fits."""
    made = [
        e for e in stopped.records.events if isinstance(e, Allocation) and e.number < (base.scope.moment or 0)
    ]
    failure = next((allocation for allocation in reversed(made) if allocation.result), None)
    if failure is None:
        return None
    is_retried = any(a.number > failure.number and a.stack == failure.stack for a in made)
    return None if is_retried else failure


def _of_buffer(stopped: Stopped, access: Access, pointer: Pointer, base: Term) -> Requirement:
    target, address = pointer.target, access.address.value
    declared = field_of(stopped.evidence.code, base.scope, base.node)
    element = declared.pointee_size if declared else None
    room = Room(
        start=target.start,
        size=target.size,
        position=pointer.position,
        element=element or _smallest_step(access, pointer),
        is_element_declared=bool(element),
        access=access,
        scope=base.scope if base.scope is stopped.scope else None,
    )
    if address is None or pointer.position is None or not room.holds(address):
        return Requirement(need="bounds", room=room, buffer=target.buffer)
    # Live at the launch and in bounds, so it can only have gone while the kernel was queued or running.
    freed = stopped.records.addresses_at(None).freed
    later = next((b for b in freed if target.buffer and b.allocation is target.buffer.allocation), None)
    return Requirement(need="live", buffer=later) if later else Requirement(need="unknown")


def _smallest_step(access: Access, pointer: Pointer) -> int:
    """It stands in for the element's size, but a vector access takes several elements at a time."""
    steps = [abs(c * inner) for c, part in pointer.parts for inner, _ in linear_terms(part.node)]
    return max(min(steps, default=access.size), 1 if (pointer.position or 0) % access.size else access.size)


def _shared_room(stopped: Stopped, access: Access) -> Room | None:
    scope, address = stopped.scope, access.address.value
    if scope is None or scope.launch is None:
        return None
    reserved = RESERVED_SHARED_BYTES if stopped.evidence.code.architecture >= 90 else 0
    static = max(scope.function.static_shared - reserved, 0) if scope.function else 0
    return Room(
        start=reserved,
        size=static + scope.launch.shared_bytes,
        position=None if address is None else signed(address, 32) - reserved,
        element=access.size,
        access=access,
        scope=scope,
    )


def _from_the_ledger(stopped: Stopped) -> Requirement | None:
    """Changed padding, or a launch that was given a freed or a host pointer, or null after a failure."""
    if stopped.slack_write:
        write, buffer = stopped.slack_write
        room = Room(start=buffer.start, size=buffer.size, position=write.offset)
        return Requirement(need="bounds", room=room, buffer=buffer)
    examined = stopped.distinct_suspects[-SUSPECTS_EXAMINED:] + stopped.suspects[-SUSPECTS_EXAMINED:]
    for scope in dict.fromkeys(examined):
        for term, target in telling_pointers(stopped.records, scope):
            found = _of_pointer(stopped, term, target)
            if found and found.need != "not null":  # which is a common way to say "none"
                return replace(found, pointer=Pointer(term, (), None, target))
    return None


def _of_stray_pointer(stopped: Stopped) -> Requirement | None:
    """The last resort, when the access was not seen. A tensor copy goes through no such pointer."""
    for scope in () if is_tensor_copy(stopped) else stopped.distinct_suspects[-SUSPECTS_EXAMINED:]:
        for stray in stray_arguments(stopped.records, scope):
            if stray.is_declared and not stray.is_beside_a_buffer:
                target = classify(stopped.records, stray.term.node.value, scope.moment)
                return Requirement(need="mapped", pointer=Pointer(stray.term, (), None, target))
    return None
