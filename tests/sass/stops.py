"""Real faults on an H100, cut down to what re-execution reads: those of the kernels in shapes.cu, and of the
samples that test_stops.py names. torch_embedding_bag is F.embedding_bag with index 777 into 500 rows.
To record them, on a GPU:

    nvcc -arch=native -O3 -Xlinker -E --device-entity-has-hidden-visibility=false shapes.cu -ldl -o optimised
    tracer run -o FOLDER/NAME.optimised.tracer ./optimised NAME      # and NAME.debug.tracer, built with -G
    python tests/bench/accuracy.py FOLDER --only SAMPLE... [--build debug]
    python tests/sass/stops.py FOLDER
"""

import sys
from functools import cache
from pathlib import Path

import msgspec
from cubins import pack, unpack

from tracer import sass
from tracer.session import file
from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Ledger
from tracer.session.memory import Memory

_PACKED = Path(__file__).with_name("stops.msgpack.xz")


@cache
def _encoded():
    return unpack(_PACKED, dict[str, msgspec.Raw])


def names():
    return list(_encoded())


def stop(name):
    """A copy of its own, which a test may change."""
    return msgspec.msgpack.decode(_encoded()[name], type=Evidence)


def trace(evidence, **options):
    return sass.trace_warp(evidence, Memory(evidence.memory), AddressMap(evidence), 0, **options)


def _cut_down(evidence):
    for function in evidence.code.functions:
        function.chains, function.chain_of = [], []
    del evidence.stop.warps[1:]
    faulting = evidence.code.function_at(evidence.stop.grids[0].entry)
    evidence.code.functions = [f for f in evidence.code.functions if f is faulting or not f.is_kernel]
    evidence.memory.segments = [segment for segment in evidence.memory.segments if not segment.space.warp]
    allocations = [
        Allocation(
            number=event.number, api=event.api, kind=event.kind, address=event.address, size=event.size
        )
        for event in evidence.ledger.events
        if isinstance(event, Allocation)
    ]
    return Evidence(
        outcome=evidence.outcome,
        method=evidence.method,
        ledger=Ledger(allocations),
        stop=evidence.stop,
        code=evidence.code,
        memory=evidence.memory,
    )


if __name__ == "__main__":
    sessions = {path.stem: file.load(path) for path in sorted(Path(sys.argv[1]).glob("*.tracer"))}
    pack({name: _cut_down(evidence) for name, evidence in sessions.items() if evidence.stop}, _PACKED)
