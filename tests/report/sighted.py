"""Real sessions, with made-up sightings in place of their own: each test says what was live."""

import math

import recorded

from tracer.graph.records import Records
from tracer.graph.stopped import Stopped
from tracer.report.explain import explain
from tracer.session.memory import Memory
from tracer.session.tensors import Sighting, Tensor

_SIZES = {"int64": 8, "float16": 2}


def tensor(name, shape, dtype="float32", strides=None, device="cuda:0", **fields):
    dense = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    size = _SIZES.get(dtype, 4)
    return Tensor(
        name=name, shape=shape, dtype=dtype, item_size=size, strides=strides or dense, device=device, **fields
    )


class Sighted:
    def __init__(self, name):
        self.evidence = recorded.evidence(name)
        self.evidence.tensors, self.evidence.modules, self.evidence.operators = [], {}, None
        self.stopped = Stopped(Records(self.evidence, Memory(self.evidence.memory), lambda _: None))
        self.launch = self.stopped.scope.launch

    def given(self, size):
        """The last allocation of that size that the faulting launch has a pointer to."""
        buffers = map(self.stopped.addresses.live_at, self.stopped.scope.words(8).values())
        return [buffer.allocation for buffer in buffers if buffer and buffer.size == size][-1]

    def add(self, seen, allocation, **fields):
        self.evidence.tensors.append(Sighting(seen, allocation and allocation.number, **fields))
        return self

    def finding(self):
        return explain(self.evidence, Memory(self.evidence.memory))
