"""CUDA graphs. A replay calls no operator, so after one that fails, its integer operators run on the CPU."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils._pytree import tree_map

from tracer_guest.operators import needs, sites, tape
from tracer_guest.operators.recording import Recording, tensors_in
from tracer_guest.operators.signatures import signature_of
from tracer_guest.operators.sites import Site
from tracer_guest.operators.tape import Call


@dataclass
class Captured:
    """Its integer tensors are held, and the rest are only seen."""

    operator: Any
    site: Site
    given: dict[str, Any]
    results: list[Any]
    names: dict[int, str | None]

    @classmethod
    def of(cls, recording: Recording, given: dict[str, Any], returned: Any) -> "Captured":
        seen = {id(tensor): each for tensor, each in recording.inputs if not each.is_integer}
        recording.look_around()
        names = {id(tensor): each.name for tensor, each in recording.inputs}
        held = tree_map(lambda argument: seen.get(id(argument), argument), given)
        results = [tensor for tensor in tensors_in(returned) if tape.is_integer(tensor.dtype)]
        return cls(recording.call.operator, recording.call.site, held, results, names)

    def inputs(self) -> list[Any]:
        return [tensor for argument in self.given.values() for tensor in tensors_in(argument)]

    def outputs(self) -> list[Any]:
        written = signature_of(self.operator).written
        return [*self.results, *(tensor for name in written for tensor in tensors_in(self.given.get(name)))]

    def tensors(self) -> list[Any]:
        return self.inputs() + self.results


class Rehearsal:
    """Made before a replay, while the GPU's memory can be read."""

    def __init__(self, calls: list[Captured]) -> None:
        self._calls = calls
        self._twins: dict[int, Any] = {}
        self._unknown: set[int] = set()
        for tensor in (tensor for call in calls for tensor in call.tensors()):
            if _key(tensor) not in self._twins and tensor.untyped_storage().nbytes() <= 8 * tape.MOST_VALUES:
                self._twins[_key(tensor)] = torch.UntypedStorage(tensor.untyped_storage().nbytes()).copy_(
                    tensor.untyped_storage()
                )
                tape.share_history(tensor, self._twin(tensor))

    def _twin(self, tensor: Any) -> Any:
        if not tape.is_plain(tensor):
            return torch.device("cpu") if isinstance(tensor, torch.device) else tensor
        shape, strides, offset, dtype = tape.layout_of(tensor)
        return torch.empty(0, dtype=dtype).set_(self._twins[_key(tensor)], offset, shape, strides)

    def failing_call(self) -> Call | None:
        replay = sites.lines_of(sites.open_frames())
        for captured in self._calls:
            inputs = captured.inputs()
            is_known = all(_key(tensor) in self._twins for tensor in captured.tensors())
            if not (is_known and self._unknown.isdisjoint(map(_key, inputs))):
                self._unknown.update(map(_key, captured.outputs()))
                continue
            given = tree_map(self._twin, captured.given)
            recording = Recording(signature_of(captured.operator).name, captured.operator, given, [])
            recording.call.site = replace(captured.site, lines=captured.site.lines + replay)
            for (_, seen), tensor in zip(recording.inputs, inputs, strict=False):
                seen.device, seen.name = tensor.device, captured.names.get(id(tensor))
            recording.read_inputs()
            if needs.breach_of(recording.call):
                return recording.call
            self._rehearse(captured, recording, given)
        return None

    def _rehearse(self, captured: Captured, recording: Recording, given: dict[str, Any]) -> None:
        signature, is_random = (
            signature_of(captured.operator),
            torch.Tag.nondeterministic_seeded in captured.operator.tags,
        )
        if is_random or not all(seen.is_integer for seen in recording.call.inputs):
            self._unknown.update(map(_key, captured.outputs()))
        elif captured.outputs():
            made = [
                each
                for each in tensors_in(signature.apply(captured.operator, given))
                if tape.is_integer(each.dtype)
            ]
            twins = [
                self._twin(result).copy_(own) for result, own in zip(captured.results, made, strict=True)
            ]
            self._unknown.difference_update(map(_key, captured.results))
            recording.add_results([] if signature.written else twins)


def _key(tensor: Any) -> int:
    return id(tensor.untyped_storage())
