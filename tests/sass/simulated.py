"""A launch of compiled code on made-up memory, for checking expressions against their source."""

import struct

from tracer import sass
from tracer.sass.emulate.recorded_launch import Callbacks, Relaunch
from tracer.sass.emulate.slicing import Slicer
from tracer.sass.folding import Support
from tracer.sass.recover.access_expressions import AccessDescriber
from tracer.sass.recover.visits import visit_access
from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation, Ledger
from tracer.session.memory import GLOBAL, PAGE_SIZE, Memory, Segment, Snapshot, Space

P, TABLE = 0x7F00_0000_0000, 0x7F10_0000_0000
TABLE_BYTES = struct.pack("<16384i", *range(0, 3 * 16384, 3))


class Simulation:
    """`buffers` maps a page-aligned address to the bytes there."""

    def __init__(self, build, kernel, arguments, buffers, grid=(1, 1, 1), block=(32, 1, 1), constants=b""):
        code, banks = build.code, [*build.banks[kernel], Segment(Space("constant", bank=3), 0, constants)]
        pages = [
            Segment(GLOBAL, address + start, data[start : start + PAGE_SIZE].ljust(PAGE_SIZE, b"\0"))
            for address, data in buffers.items()
            for start in range(0, len(data), PAGE_SIZE)
        ]
        events = [
            Allocation(number=n, api="cuMemAlloc", kind="device", address=address, size=len(data))
            for n, (address, data) in enumerate(buffers.items())
        ]
        self.evidence = Evidence(
            outcome="gpu-fault",
            method="record-only",
            code=code,
            memory=Snapshot(banks + pages),
            ledger=Ledger(events),
        )
        self.kernel = next(function for function in code.functions if function.symbol == kernel)
        packed = pack_arguments(self.kernel, arguments)
        self.launch = Relaunch(code, Memory(self.evidence.memory), self.kernel, grid, block, packed, 0)

    def run(self, block_index=(0, 0, 0), first_thread=0, budget=100_000):
        """The runner, and each visit to a store."""
        runner, visits = self.launch.runner((block_index, first_thread), budget), []
        stores = self.launch.instructions(lambda lifted: any(t.kind != "read" for t in lifted.transfers))
        runner.run(Callbacks(stores, lambda group: visits.extend(visit_access(runner.machine, group, None))))
        return runner, visits

    def trace(self, block_index, thread, **options):
        """The thread's first access outside its buffer."""
        return self._ask(sass.trace_thread, block_index=block_index, thread=thread, pc=None, **options)

    def find_store(self, address, **where):
        return self._ask(sass.find_store, address=address, size=4, **where)

    def _ask(self, question, **details):
        return question(self.launch, self.evidence, AddressMap(self.evidence), **details)


def shape(build, kernel, floats=1024, n=100):
    """A kernel of shapes.cu, launched as its main() does."""
    buffers = {P: bytes(4 * floats), TABLE: TABLE_BYTES}
    return Simulation(build, kernel, [P, TABLE, n, 5_000_000_000], buffers, grid=(3, 2, 1), block=(32, 2, 1))


def explain(runner, visit, lane):
    return AccessDescriber(runner, Slicer(runner.machine), visit, lane).access(Support(), None)


def pack_arguments(kernel, values):
    packed = bytearray(sum(kernel.parameters[-1]))
    for (offset, size), value in zip(kernel.parameters, values, strict=True):
        data = struct.pack("<f", value) if isinstance(value, float) else value
        packed[offset : offset + size] = (
            data if isinstance(data, bytes) else (data % (1 << 8 * size)).to_bytes(size, "little")
        )
    return bytes(packed)
