"""Anomalies in the size of a buffer, set against what its launch says that it should be."""

import math
from collections.abc import Iterator
from itertools import combinations

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.requirements import Room
from tracer.diagnosis.scene import Scene
from tracer.graph.limits import limits
from tracer.graph.model import Dimensions, Value
from tracer.graph.scope import Scope
from tracer.session.ledger import Allocation

_MAX_FACTORS = 12


def spelled(count: int, scope: Scope) -> str | None:
    """`count` as a product of up to four of the launch's integer arguments, or as its count of blocks."""
    blocks = {f"gridDim.{axis}": n for axis, n in zip("xyz", scope.grid, strict=True) if n == count > 1}
    named = [(name, number) for name, number in (scope.counts() | blocks).items() if count % number == 0][
        :_MAX_FACTORS
    ]
    for group in (group for length in range(1, 5) for group in combinations(named, length)):
        if math.prod(number for _, number in group) == count:
            return "*".join(name for name, _ in group)
    return next((f"{name}*{name}" for name, number in named if number * number == count), None)


def sizes_at_odds(scene: Scene) -> Iterator[Anomaly]:
    room, buffer, base = scene.requirement.room, scene.requirement.buffer, scene.requirement.base
    if room is None or room.position is None or room.position < 0:
        return
    if scene.requirement.need == "shared bounds" and room.scope and room.scope.launch:
        value = scene.provenance.by_key.get(Dimensions(room.scope, is_shared=True))
        count = (
            spelled(room.scope.launch.shared_bytes, room.scope) if room.scope.launch.shared_bytes else None
        )
        if value and room.element > 1 and (count or room.needed == room.size * room.element):
            yield Anomaly("bytes for elements", value, names=(count,) if count else ())
    elif buffer and base and (value := scene.provenance.by_key.get(buffer.allocation.number)):
        yield from filter(None, [_of_allocation(scene, room, value, buffer.allocation, base.scope)])


def _of_allocation(
    scene: Scene, room: Room, value: Value, allocation: Allocation, scope: Scope
) -> Anomaly | None:
    size, element, reach, position = room.size, room.element, room.reach, room.position or 0
    if allocation.pitch:
        checked = limits(room.access) if room.access else []
        is_count = any(
            limit.stride == element > 1 and limit.bound.value == allocation.width for limit in checked
        )
        return Anomaly("width in elements", value, (allocation.width,)) if is_count else None
    site = scene.stopped.records.sources.allocation(value.stack)
    written = site.size if site else None
    count = -(-reach.end // element) if reach and 0 <= reach.lowest < size else 0
    needed, had = (
        spelled(count, scope) if count else None,
        None if size % element else spelled(size // element, scope),
    )
    if any(trial.size > size for _, trial in scene.unnarrowed):
        return None  # the line that narrowed it says more
    if needed and count * element > position and (count * element - size) % (1 << 32) == 0:
        return Anomaly("wrapped size", value, (count * element,))
    is_scaled = written and (written.mentions_sizeof or any(step.mentions_sizeof for step in written.flow()))
    as_count = spelled(size, scope) if position < size * element and not had else None
    if element > 1 and not is_scaled and allocation.kind != "tensor" and (count == size or as_count):
        return Anomaly("bytes for elements", value, names=(as_count,) if as_count else ())
    if needed and not had and size % count == 0 and (size // count in (1, 2, 4, 8) or size % element):
        return Anomaly("narrower elements", value, (size // count,), (needed,))
    return Anomaly("sized for less", value, names=(needed, *filter(None, [had]))) if needed else None
