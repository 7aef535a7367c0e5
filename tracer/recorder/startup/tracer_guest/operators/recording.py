"""Puts one call on the tape: its inputs before it runs, and its results afterwards."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from tracer_guest.operators import flaws, needs, origins, sites, tape
from tracer_guest.operators.signatures import signature_of
from tracer_guest.operators.tape import Call, Seen

_MOST_FLOATS_ON_THE_HOST = 1 << 16


def tensors_in(value: Any) -> Iterator[Any]:
    return filter(tape.is_plain, value if isinstance(value, list | tuple) else (value,))


class Recording:
    def __init__(self, name: str, operator: Any, given: dict[str, Any], frames: list[FrameType]) -> None:
        self._frames, self._given = frames, given
        self.inputs: list[tuple[Any, Seen]] = []
        arguments = {
            parameter: self._seen(argument)
            for parameter, argument in given.items()
            if operator is None or not signature_of(operator).is_out(parameter)
        }
        self.call = Call(name, sites.site_of(name, frames), operator, arguments)

    def _seen(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [self._seen(each) for each in argument]
        if tape.is_plain(argument):
            self.inputs.append((argument, tape.see(argument)))
            return self.inputs[-1][1]
        return None if isinstance(argument, torch.Tensor) else argument

    def read_inputs(self) -> None:
        """A fault leaves nothing on the GPU to read."""
        is_checked = needs.has_need(self.call)
        # Nothing says which tensors a Triton kernel writes.
        self._sums = [] if self.call.operator else [_sum(tensor) for tensor, _ in self.inputs]
        for tensor, seen in self.inputs:
            flaws.confirm(tensor, seen)
            if seen.is_integer or needs.takes_probabilities(self.call):
                tape.read(tensor, seen, sys.maxsize if is_checked else tape.MOST_VALUES)

    def look_around(self) -> None:
        """Reading the variables is slow, so it is for the calls that may matter."""
        if self.call.site.frames:
            return
        self.call.site.frames = sites.numbers_in(self._frames)
        names = (
            sites.names_in(self._frames, {seen.identity for _, seen in self.inputs}) if self.inputs else {}
        )
        for _, seen in self.inputs:
            seen.name = names.get(seen.identity)

    def add_views(self, returned: Any) -> None:
        self.call.is_view = True
        views = [
            view
            for view in tensors_in(returned)
            if all(tape.layout_of(view) != s.layout for _, s in self.inputs)
        ]
        for view in views:
            tape.add_view(self.call, view)
        if views:
            if tape.is_integer(views[0].dtype) or self.call.name in ("slice", "narrow"):
                self.look_around()
            tape.keep(self.call, [])

    def _changed(self) -> list[Any]:
        if self.call.operator is not None:
            written = signature_of(self.call.operator).written
            return [tensor for name in written for tensor in tensors_in(self._given.get(name))]
        pairs = zip(self.inputs, self._sums, strict=True)
        return [tensor for (tensor, _), before in pairs if _sum(tensor) != before]

    def add_results(self, returned: Any) -> None:
        call, changed = self.call, self._changed()
        tensors = list({id(tensor): tensor for tensor in (*tensors_in(returned), *changed)}.values())
        overwritten = set(map(id, changed))
        inputs = [(None if id(tensor) in overwritten else tensor, seen) for tensor, seen in self.inputs]
        if call.name == "lift_fresh":  # its input is its result, which was made from Python's data
            call.arguments, inputs = {}, []
            call.origin = origins.of_fresh(returned, self._frames)
        results = [tape.add_result(call, tensor) for tensor in tensors]
        for tensor, result in zip(tensors, results, strict=True) if "empty" not in call.name else ():
            if result.is_integer or (tensor.is_cpu and tensor.numel() <= _MOST_FLOATS_ON_THE_HOST):
                tape.read(tensor, result)
            if not result.is_integer:
                flaws.check(call, tensor, result, inputs)
        makes_integers = any(result.is_integer for result in results)
        for tensor, seen in inputs if makes_integers else ():
            if tensor is not None:
                tape.read(tensor, seen)
        is_flawed = any((flaw := tape.storage_of(t).flaw) and flaw.result in results for t in tensors)
        if makes_integers or is_flawed or not inputs:
            self.look_around()
        tape.keep(call, results)


def _sum(tensor: Any) -> int:
    """Of its bits, as a NaN differs from itself."""
    bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.element_size()]
    return int(tensor.detach().view(bits).sum())
