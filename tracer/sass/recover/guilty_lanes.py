"""Which lanes of the faulting visit to blame. The GPU marks them all."""

from dataclasses import dataclass

import numpy as np

from tracer.sass.emulate.runner import Runner
from tracer.sass.emulate.slicing import Slicer
from tracer.sass.isa.lanes import flags_of, lanes_of, mask_of
from tracer.sass.recover.access_expressions import AccessDescriber, base_of
from tracer.sass.recover.bad_addresses import Suspicion
from tracer.sass.recover.register_check import RegisterCheck
from tracer.sass.recover.visits import Visit
from tracer.session.addresses import AddressMap
from tracer.session.device import Warp

_GRANULE_BITS = 21  # the driver maps memory 2 MiB at a time


@dataclass(frozen=True)
class Guilt:
    lanes: tuple[int, ...]
    singled_out: bool  # False when they are only the likeliest
    borne_out: bool  # none of them is seen to have loaded a value


def guilty_lanes(
    warp: Warp,
    addresses: AddressMap,
    runner: Runner,
    slicer: Slicer,
    visit: Visit,
    checks: list[RegisterCheck],
) -> Guilt:
    assert visit.transfer is not None and visit.address is not None
    lanes = visit.suspects.get(visit.suspicion) or visit.lanes
    if visit.suspicion == Suspicion.CERTAIN and visit.transfer.space == "shared":
        lanes |= visit.suspects.get(Suspicion.LIKELY, 0)
    lanes = lanes & sum(1 << lane.index for lane in warp.lanes) or lanes
    if lanes & runner.uncounted:  # they may not have come this far, and the GPU stopped those that did
        lanes = lanes & sum(1 << lane.index for lane in warp.lanes if lane.active) or lanes
    served, singled_out = _served(visit, checks), True
    if visit.suspicion == Suspicion.LIKELY and visit.address.term.bits == 64 and not addresses.has_ledger:
        granules = visit.address.value >> _GRANULE_BITS
        touched = sorted({int(granules[lane]) for lane in lanes_of(lanes)})
        if served:
            lanes = lanes & ~mask_of(np.isin(granules, granules[flags_of(served)])) or lanes
        elif len(touched) > 1:
            access = AccessDescriber(runner, slicer, visit, lanes_of(lanes)[0]).outline()
            home = (base_of(access.address).value or 0) >> _GRANULE_BITS
            # One of them faulted, and a buffer has no holes, so on one side of it the farthest must have.
            farthest = max(touched, key=lambda granule: abs(granule - home))
            singled_out = not touched[0] < home < touched[-1]
            lanes &= mask_of(granules == farthest)
    return Guilt(lanes_of(lanes), singled_out, borne_out=not lanes & served)


def _served(visit: Visit, checks: list[RegisterCheck]) -> int:
    """The lanes whose load brought a value. One that faults leaves zeros."""
    served = 0
    for check in checks:
        for definition, real in check.held.values():
            if (definition.pc, definition.time, definition.term.op) == (visit.pc, visit.time + 1, "load"):
                served |= mask_of(real != 0) & definition.mask & check.lanes
    return served
