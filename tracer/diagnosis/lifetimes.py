"""Anomalies in the life of a buffer, or of a thread's stack."""

from collections import Counter
from collections.abc import Iterator

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.scene import Scene
from tracer.graph.places import place_of
from tracer.session.ledger import Allocation, Free


def lifetimes(scene: Scene) -> Iterator[Anomaly]:
    need, base = scene.requirement.need, scene.requirement.base
    if need == "live":
        yield from (Anomaly("freed", value) for value, _ in scene.all(Free))
    elif need == "allocated":
        yield from (Anomaly("failed", value) for value, made in scene.all(Allocation) if made.result)
    elif need == "not null":
        unused = (
            value for value, role in scene.provenance.inputs(scene.provenance.fault) if role == "may be meant"
        )
        yield from (Anomaly("lost buffer", value) for value in unused)
    elif need == "heap" and base and (call := scene.value_of(base)):
        yield Anomaly("null result", call)
    elif need == "stack":
        calls = Counter(map(place_of, scene.stopped.frames))
        frames = (value for value in scene.provenance.graph if value.kind in ("frame", "access"))
        yield from (Anomaly("recursion", frame) for frame in frames if frame.place and calls[frame.place] > 1)
