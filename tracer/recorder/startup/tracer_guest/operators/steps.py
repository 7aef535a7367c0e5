"""Calls and tensors with the fields that tracer.session.operators gives them."""

from typing import Any

from tracer_guest.names import module_paths
from tracer_guest.operators.sites import Site, expression_at, module_names_in, open_frames
from tracer_guest.operators.tape import Call, Seen

Step = dict[str, Any]

_MOST_STEPS = 120


class Describer:
    def __init__(self) -> None:
        self._modules, self._weights = module_paths(module_names_in(open_frames()))
        self.steps_left = _MOST_STEPS

    def tensor(self, seen: Seen, name: str | None = None) -> dict[str, Any]:
        """Only a tensor of the failing call can be told to be a weight, as ids are reused."""
        shape, strides, _, dtype = seen.layout
        return {
            "dtype": str(dtype).removeprefix("torch."),
            "item_size": dtype.itemsize,
            "shape": shape,
            "strides": strides,
            "device": str(seen.device),
            "name": name or seen.name,
            "is_weight": name is not None,
        }

    def operand(self, parameter: str, seen: Seen, **more: Any) -> dict[str, Any]:
        return {"parameter": parameter, "tensor": self.tensor(seen, self._weights.get(seen.identity)), **more}

    def call(self, name: str, site: Site) -> dict[str, Any]:
        module = self._modules.get(id(site.module())) if site.module else None
        return {
            "operator": name,
            "stack": [
                {"function": code.co_name, "file": code.co_filename, "line": line, "language": "python"}
                for code, line in site.lines
            ],
            "frames": site.frames,
            "expression": expression_at(site),
            "module": module and {"path": module[0], "type": module[1]},
            "run": site.run,
            "batch": site.batch,
            "in_worker": site.in_worker,
        }

    def step(self, act: str, call: Call, seen: Seen, inputs: list[Step | None], **more: Any) -> Step:
        self.steps_left -= 1
        scalars = [
            each for each in call.arguments.values() if type(each) in (int, float) and abs(each) < 1 << 63
        ]
        return {
            "act": act,
            "call": self.call(call.name, call.site),
            "tensor": self.tensor(seen),
            "scalars": scalars,
            "inputs": list(filter(None, inputs)),
            **more,
        }
