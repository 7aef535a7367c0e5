"""PyTorch's operators as wholes. Their kernels come with no source, but each tensor has a known life."""

from collections.abc import Callable
from dataclasses import dataclass

from tracer.graph.observations import Observations
from tracer.graph.places import Places
from tracer.session.addresses import AddressMap, Buffer
from tracer.session.evidence import Evidence
from tracer.session.history import aligned_words
from tracer.session.ledger import Copy, Launch
from tracer.session.memory import GLOBAL

COPY_OF_LISTS = "aten::_foreach_copy_"
# Its kernel's arguments start with so many sources, destinations and lengths, then a byte for each block.
_LIST_SLOTS = 64
_SLOT_OF_BLOCK = 3 * 8 * _LIST_SLOTS
_MAX_SEARCHED_BYTES = 256 << 10
# Every value in the result of one of these was in its first input.
_REARRANGING = frozenset(
    f"aten::{name}"
    for name in [
        "sort",
        "clone",
        "contiguous",
        "reshape",
        "flatten",
        "flip",
        "roll",
        "repeat",
        "tile",
        "index",
        "index_select",
        "gather",
        "take",
        "masked_select",
        "cat",
        "stack",
    ]
)


@dataclass(frozen=True)
class OperatorCall:
    name: str
    work: tuple[Launch | Copy, ...]
    inputs: tuple[Buffer, ...]  # largest first

    @property
    def rearranges(self) -> bool:
        return self.name in _REARRANGING


def writes_in_place(operator: str) -> bool:
    return operator.endswith(("_", "_out"))


class Operators:
    def __init__(
        self,
        evidence: Evidence,
        observations: Observations,
        places: Places,
        addresses_at: Callable[[int | None], AddressMap],
    ) -> None:
        self._events = evidence.ledger.events if evidence.ledger else []
        self._observations = observations
        self._places = places
        self._addresses_at = addresses_at

    def maker_of(self, tensor: Buffer) -> OperatorCall | None:
        """The operator that allocated a tensor for its result, and filled it on the GPU."""
        birth, line = tensor.allocation.number, self._places.python_stack(tensor.allocation)
        work: list[Launch | Copy] = []
        name = None
        for event in self._events if line else ():
            if event.number < birth or not isinstance(event, Launch | Copy):
                continue
            called = self._places.library_call(event)
            if self._places.python_stack(event) != line or not called or name not in (None, called):
                break
            if isinstance(event, Launch) and any(
                isinstance(earlier, Launch) and earlier.kernel == event.kernel for earlier in work
            ):
                break  # the same operator again, further along the line
            if isinstance(event, Copy) and event.direction != "on-device":
                break
            if work or any(map(tensor.holds, _pointers(event))):
                name = called
                work.append(event)
        if name is None or not name.startswith("aten::"):
            return None
        before = self._addresses_at(birth)
        given = (
            before.live_at(word) for event in work for word in _pointers(event) if not tensor.holds(word)
        )
        inputs = {b.start: b for b in given if b and not self._places.is_pool_block(b.allocation)}
        return OperatorCall(name, tuple(work), tuple(sorted(inputs.values(), key=lambda b: -b.size)))

    def copied_from(self, launch: Launch, address: int) -> int | None:
        """Where a `_foreach_copy_` took that byte from. So torch.compile fills a CUDA graph's inputs."""
        if "multi_tensor_apply" not in launch.kernel or self._places.library_call(launch) != COPY_OF_LISTS:
            return None
        words, before = aligned_words(launch.arguments), self._addresses_at(launch.number)
        used = set(launch.arguments[_SLOT_OF_BLOCK:][: launch.grid[0]])
        slots = [(words[_LIST_SLOTS + slot], words[slot]) for slot in used if slot < _LIST_SLOTS]
        destination, source = max((pair for pair in slots if pair[0] <= address), default=(0, 0))
        given, there = before.live_at(source), source + address - destination
        return there if given and given.allocation.kind == "tensor" and given.holds(there) else None

    def find(self, call: OperatorCall, tensor: Buffer, value: int, size: int) -> int | None:
        """An address at which one of its inputs held `value`, or with nothing kept, still does."""
        if tensor.size > _MAX_SEARCHED_BYTES:
            return None
        reader = next(work.number for work in call.work if any(map(tensor.holds, _pointers(work))))
        memory, now = self._observations.memory_before(reader), self._addresses_at(None).live_at(tensor.start)
        if not self._observations.has_inputs_of(reader) and not (now and now.allocation is tensor.allocation):
            return None
        data = memory.read(GLOBAL, tensor.start, tensor.size)
        if not isinstance(data, bytes):
            return None
        pattern = (value % (1 << 8 * size)).to_bytes(size, "little")
        offsets = (at for at in range(0, tensor.size, size) if data.startswith(pattern, at))
        return next((tensor.start + at for at in offsets), None)


def _pointers(event: Launch | Copy) -> list[int]:
    return aligned_words(event.arguments) if isinstance(event, Launch) else [event.destination, event.source]
