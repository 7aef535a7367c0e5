"""Anomalies in a tensor map that leaves its buffer."""

from collections.abc import Iterator

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.scene import Scene
from tracer.graph.descriptor_origins import encoding_site


def unsound_maps(scene: Scene) -> Iterator[Anomaly]:
    descriptor, by_key = scene.requirement.descriptor, scene.provenance.by_key
    if descriptor is None or descriptor.made is None or scene.requirement.need == "live":
        return
    yield Anomaly("unsound tensor map", by_key[descriptor.made.number])
    site = descriptor.encoded and encoding_site(scene.stopped.records, descriptor.encoded)
    if site and descriptor.overlong_axis and (strides := by_key.get(site.strides.step().key)):
        for value, _ in scene.provenance.inputs(strides):
            yield Anomaly("stride past the buffer", value)
