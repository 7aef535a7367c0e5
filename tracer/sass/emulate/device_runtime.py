"""Stand-ins for the device runtime's functions, whose code a session does not hold.

The calling convention passes arguments from R4 upwards, and returns a result in R4 and R5.
"""

from functools import cache

import numpy as np

from tracer.sass.emulate.history import Definition
from tracer.sass.emulate.machine import Machine
from tracer.sass.isa import terms
from tracer.sass.isa.lanes import LANE_NUMBERS, broadcast, lanes_of
from tracer.sass.isa.primitives import Lanes
from tracer.sass.isa.terms import Term

FIRST_ARGUMENT = 4
RETURN_ADDRESS = 20
_ALLOCATORS = {
    "malloc": "malloc",
    "_Znwm": "operator new",
    "_Znam": "operator new[]",
    "__nv_aligned_device_malloc": "__nv_aligned_device_malloc",
    "__nv_aligned_device_malloc_impl": "__nv_aligned_device_malloc",
}
_PARAMETER_BUFFERS = 0x7FFC << 16  # the high word of addresses that no real buffer has
_PARAMETER_BUFFER_SIZE = 1 << 16


def is_assertion(callee: str) -> bool:
    return callee in ("__assertfail", "__assert_fail")


def is_allocator(name: str) -> bool:
    return name in _ALLOCATORS.values()


def is_launch(callee: str) -> bool:
    return "LaunchDevice" in callee


@cache
def pointer_argument(register: int) -> Term:
    return terms.pair(terms.register(register), terms.register(register + 1))


def parameter_buffer(machine: Machine, pc: int, mask: int) -> Lanes | None:
    """Where each lane put the arguments of a launch. The buffer is the call's first or second argument."""
    for register in (FIRST_ARGUMENT, FIRST_ARGUMENT + 2):
        pointer = machine.evaluate(pointer_argument(register), pc, mask)
        if (
            not pointer.unknown & mask
            and int(pointer.value[lanes_of(mask)[0]]) >> 48 == _PARAMETER_BUFFERS >> 16
        ):
            return pointer.value
    return None


def simulate(machine: Machine, callee: str, pc: int, mask: int) -> None:
    if is_assertion(callee):
        return
    inputs = (pointer_argument(FIRST_ARGUMENT),) if callee in _ALLOCATORS else ()
    name = _ALLOCATORS.get(callee, callee or "a function whose code was not captured")
    values: list[Lanes | None] = [None, None]
    if "GetParameterBuffer" in callee:
        buffers = LANE_NUMBERS * np.uint32(_PARAMETER_BUFFER_SIZE)
        values = [buffers, broadcast(_PARAMETER_BUFFERS + machine.time % (1 << 16))]
    elif is_launch(callee):
        values = [broadcast(0), broadcast(0)]
    results = [machine.invent(Term("result", 32, inputs, (name, word)), pc, values[word]) for word in (0, 1)]
    for word, result in enumerate(results):
        machine.write(FIRST_ARGUMENT + word, result, mask)


def callee_in_table(machine: Machine, address: Definition, mask: int) -> str:
    """The symbol behind an indirect call's target, when that was read from the table in constant bank 4."""
    lane = lanes_of(mask)[0]
    source = address
    while source.term.op in ("pair", "register") and source.inputs:
        source = source.inputs[0].in_lane(lane)
    if source.term.op not in ("bank", "load") or source.term.detail.bank != 4:
        return ""
    index = sum(int(register.value[lane]) for register in source.inputs)
    return machine.launch_state.code.address_table.get(source.term.detail.offset + index, "")
