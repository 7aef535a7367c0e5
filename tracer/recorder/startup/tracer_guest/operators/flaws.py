"""Finds the operator that first makes a NaN or an infinity, and hands that on with the tensors."""

import math
from typing import Any

import torch

from tracer_guest.operators import tape
from tracer_guest.operators.tape import Call, Flaw, Index, Seen


def first(mask: Any) -> Index:
    return unravel(int(mask.reshape(-1).to(torch.uint8).argmax()), mask.shape)


def unravel(flat: int, shape: Index) -> Index:
    at = []
    for size in reversed(shape):
        flat, rest = divmod(flat, size or 1)
        at.append(rest)
    return tuple(reversed(at))


def _wide(tensor: Any) -> Any:
    """Few operators take 8-bit floats."""
    return tensor.detach().float() if tensor.element_size() == 1 else tensor.detach()


def _places(tensor: Any, is_nan: bool) -> Any:
    return _wide(tensor).isnan() if is_nan else _wide(tensor).isinf()


def confirm(tensor: Any, seen: Seen) -> None:
    """A view has its storage's flaw only if it shows it."""
    flaw = tape.storage_of(tensor).flaw
    if flaw and not seen.is_integer and _places(tensor, flaw.is_nan).any():
        seen.flaw = flaw


def check(call: Call, tensor: Any, result: Seen, inputs: list[tuple[Any, Seen]]) -> None:
    """`inputs` has None for a tensor that the call has overwritten."""
    if math.isfinite(_wide(tensor).sum(dtype=torch.float32).item()):
        return
    is_nan = bool(_places(tensor, True).any())
    places = _places(tensor, is_nan)
    if not places.any():  # only the sum overflowed
        return
    handed_on = [seen.flaw for _, seen in inputs if seen.flaw and seen.flaw.is_nan == is_nan]
    storage = tape.storage_of(tensor)
    if handed_on:
        flaw = max(handed_on, key=lambda flaw: flaw.result is not None)
    elif not is_nan and _was_asked_for(call):
        flaw = Flaw(is_nan, None)
    else:
        floats = [given for given, seen in inputs if given is not None and not seen.is_integer]
        flaw = Flaw(is_nan, result, first(places), not any(_places(given, is_nan).any() for given in floats))
        for given, seen in (*inputs, (tensor, result)):
            if given is not None:
                tape.read(given, seen)
    if storage.flaw is None or (flaw.result and flaw.is_nan >= storage.flaw.is_nan):
        storage.flaw = flaw


def _was_asked_for(call: Call) -> bool:
    return not call.inputs or any(
        type(each) is float and math.isinf(each) for each in call.arguments.values()
    )
