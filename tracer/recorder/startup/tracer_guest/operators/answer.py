"""Describes the failing call, with the fields of tracer.session.operators.OperatorFault."""

import os
import signal
import threading
from typing import Any

from tracer_guest.lines import record
from tracer_guest.operators import needs, request, tape
from tracer_guest.operators.extents import extent, layout
from tracer_guest.operators.history import History
from tracer_guest.operators.loaders import ask_worker
from tracer_guest.operators.steps import Describer
from tracer_guest.operators.tape import Call, Index, Seen

_MOST_OPERANDS = 16
_LATEST_SEARCHED = 256


def write(call: Call | None) -> None:
    """With no `call`, the fault came between operators, from a kernel that PyTorch does not dispatch."""
    describer, breach = Describer(), call and needs.breach_of(call)
    fault: dict[str, Any] = {"call": call and describer.call(call.name, call.site), "need": "unknown"}
    if breach:
        fault |= _of_breach(describer, breach)
    elif call:
        fault |= _of_operands(describer, call)
    else:
        results = [result for result in tape.latest_results() if result.device.type != "cpu"]
        latest = [("", Seen(r.layout, r.device, r.values, written=r)) for r in results[:_LATEST_SEARCHED]]
        fault["element"] = _loaded_element(describer, latest)
    fault["lines"] = record.described()
    request.write(f"fault.{threading.get_native_id()}", fault)
    # Another thread may only have seen the fault, and must leave its maker the time to answer.
    if request.KILLS and (breach or threading.current_thread() is threading.main_thread()):
        os.kill(os.getpid(), signal.SIGKILL)


def _element(
    describer: Describer, parameter: str, seen: Seen, at: Index, valid: tuple[int, int] | None = None
) -> dict[str, Any]:
    history = History(describer, ask_worker, valid).element(seen, at)
    return describer.operand(parameter, seen, at=at, value=seen.value(at), history=history)


def _of_breach(describer: Describer, breach: needs.Breach) -> dict[str, Any]:
    element = _element(describer, breach.parameter, breach.seen, breach.at, breach.valid)
    found = {"need": breach.need, "element": element, "valid": breach.valid, "invalid": breach.invalid}
    found["furthest"] = breach.furthest
    if breach.table:
        parameter, table, axis = breach.table
        sized = (
            extent(describer, table, axis) if axis is not None and table.shape else layout(describer, table)
        )
        found["table"] = describer.operand(parameter, table, axis=axis, history=sized)
    return found


def _of_operands(describer: Describer, call: Call) -> dict[str, Any]:
    operands = list(call.named_inputs())[:_MOST_OPERANDS]
    if call.operator is not None and call.operator.namespace == "aten":
        history = History(describer, ask_worker)
        others = [
            describer.operand(name, seen, history=history.element(seen, None)) for name, seen in operands
        ]
        return {"need": "condition" if call.name.startswith("_assert") else "unknown", "others": others}
    others = [describer.operand(name, seen, history=layout(describer, seen)) for name, seen in operands]
    return {
        "element": _loaded_element(describer, operands),
        "others": others,
        "parameters": list(call.arguments),
    }


def _loaded_element(describer: Describer, operands: list[tuple[str, Seen]]) -> dict[str, Any] | None:
    """The one that the first run's kernel read."""
    for byte, value in request.LOADS:
        for parameter, seen in operands:
            at = seen.element_at(byte) if seen.is_integer else None
            own = seen.value(at)
            if at is not None and own is not None and (own - value) % (1 << 8 * seen.layout[3].itemsize) == 0:
                return _element(describer, parameter, seen, at)
    return None
