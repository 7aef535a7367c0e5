"""Describes the failing call, with the fields of tracer.session.operators.OperatorFault."""

import os
import signal
import threading
from typing import Any

from tracer_guest.operators import needs, request, tape
from tracer_guest.operators.history import History
from tracer_guest.operators.loaders import ask_worker
from tracer_guest.operators.tape import Call, Seen

_MOST_OPERANDS = 16
_LATEST_SEARCHED = 256


def write(call: Call | None) -> None:
    """With no `call`, the fault came between operators, from a kernel that PyTorch does not dispatch."""
    history, breach = History(ask_worker), call and needs.breach_of(call)
    fault: dict[str, Any] = {"call": call and history.call(call.name, call.site), "need": "unknown"}
    if breach:
        fault |= _of_breach(history, breach)
    elif call:
        fault |= _of_operands(history, call)
    else:
        latest = (
            Seen(r.layout, r.device, r.values, written=r) for r in tape.latest_results()[:_LATEST_SEARCHED]
        )
        fault["element"] = _loaded_element(
            history, [("", seen) for seen in latest if seen.device.type != "cpu"]
        )
    request.write(f"fault.{threading.get_native_id()}", fault)
    # Another thread may only have seen the fault, and must leave its maker the time to answer.
    if request.KILLS and (breach or threading.current_thread() is threading.main_thread()):
        os.kill(os.getpid(), signal.SIGKILL)


def _of_breach(history: History, breach: needs.Breach) -> dict[str, Any]:
    seen, at, history.valid = breach.seen, breach.at, breach.valid
    element = history.operand(
        breach.parameter, seen, at=at, value=seen.value(at), history=history.element(seen, at)
    )
    found = {"need": breach.need, "element": element, "valid": breach.valid, "invalid": breach.invalid}
    if breach.table:
        parameter, table, axis = breach.table
        sized = history.extent(table, axis) if axis is not None and table.shape else history.layout(table)
        found["table"] = history.operand(parameter, table, axis=axis, history=sized)
    return found


def _of_operands(history: History, call: Call) -> dict[str, Any]:
    operands = list(call.named_inputs())[:_MOST_OPERANDS]
    is_pytorchs = call.operator is not None and call.operator.namespace == "aten"
    others = [
        history.operand(
            parameter, seen, history=history.element(seen, None) if is_pytorchs else history.layout(seen)
        )
        for parameter, seen in operands
    ]
    if not is_pytorchs:
        return {
            "element": _loaded_element(history, operands),
            "others": others,
            "parameters": list(call.arguments),
        }
    return {"need": "condition" if call.name.startswith("_assert") else "unknown", "others": others}


def _loaded_element(history: History, operands: list[tuple[str, Seen]]) -> dict[str, Any] | None:
    """The one that the first run's kernel read."""
    for byte, value in request.LOADS:
        for parameter, seen in operands:
            at = seen.element_at(byte) if seen.is_integer else None
            if (
                at is not None
                and (own := seen.value(at)) is not None
                and (own - value) % (1 << 8 * seen.layout[3].itemsize) == 0
            ):
                return history.operand(parameter, seen, at=at, value=own, history=history.element(seen, at))
    return None
