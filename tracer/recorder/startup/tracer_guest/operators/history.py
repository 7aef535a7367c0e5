"""Walks back along the tape. Each step has the fields of tracer.session.operators.TensorStep."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from tracer_guest.names import module_paths
from tracer_guest.operators import origins
from tracer_guest.operators.elements import sources_of
from tracer_guest.operators.sites import Site, is_users, module_names_in, open_frames
from tracer_guest.operators.tape import Call, Flaw, Index, Seen

Step = dict[str, Any]

_MOST_STEPS, _DEEPEST, _MOST_INPUTS, _MOST_PASSED = 120, 40, 3, 3_000
_MOST_UNTOUCHING = 200
_STEPS_BEHIND_A_FLAW, _TURNS_TOLD = 4, 1
# These give positions along an axis of their first input, so its length bounds them.
_PICKING = ("argmax", "argmin", "topk", "sort", "max", "min", "multinomial", "kthvalue", "nonzero")
_SELECTING = ("index", "index_select", "gather", "masked_select")


class History:
    def __init__(self, ask_worker: Callable[[origins.Batch, Index], Step | None] | None = None) -> None:
        self._modules, self._weights = module_paths(module_names_in(open_frames()))
        self._ask_worker = ask_worker
        self._steps_left = _MOST_STEPS
        self._flaws_told: set[Flaw] = set()
        self._turns: Counter[tuple[object, ...]] = Counter()
        self.valid: tuple[int, int] | None = None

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
            "module": module and {"path": module[0], "type": module[1]},
            "run": site.run,
            "batch": site.batch,
            "in_worker": site.in_worker,
        }

    def _step(self, act: str, call: Call, seen: Seen, inputs: list[Step | None], **more: Any) -> Step:
        self._steps_left -= 1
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

    def element(
        self, seen: Seen, at: Index | None, depth: int = 0, value: float | None = None
    ) -> Step | None:
        """What gave the tensor this element, or with no `at`, its contents. A view gives the `value`."""
        value = seen.value(at) if value is None else value
        if seen.flaw and seen.flaw.result and seen.flaw not in self._flaws_told and not _is_finite(value):
            return self.flaw(seen.flaw)
        is_behind_a_flaw = depth > _DEEPEST - _STEPS_BEHIND_A_FLAW
        if (
            depth > _DEEPEST
            or self._steps_left <= 0
            or (at is None and not seen.is_integer and not is_behind_a_flaw)
        ):
            return None
        written, view = seen.written, seen.shaper
        if view and view.is_view and not (written and written.call and written.call.number > view.number):
            base = view.inputs[0]
            inner = None if at is None else base.element_at(seen.byte_of(at))
            if isinstance(view.origin, origins.Sample):
                act, more = "returned", {"sample": view.origin.index, "member": view.origin.member}
            else:
                act, more = "moved", {}
            if base.layout[3] == seen.layout[3]:
                return self._step(
                    act, view, seen, [self.element(base, inner, depth + 1, value)], at=at, value=value, **more
                )
        return self._written(seen, at, depth, value)

    def _written(self, seen: Seen, at: Index | None, depth: int, value: float | None) -> Step | None:
        result = seen.written
        for _ in range(_MOST_UNTOUCHING):
            inner = None
            while result and at is not None and (inner := result.element_at(seen.byte_of(at))) is None:
                result = result.written
            if result is None or result.call is None or result.layout[3] != seen.layout[3]:
                return None
            call, own = result.call, result.value(inner)
            if own is not None and value is not None and own != value and own == own:
                return self._step("changed unseen", call, seen, [], at=at, value=value)
            value = own if value is None else value
            act, sources = sources_of(call, result, inner)
            if act == "moved" and call.name.endswith("_") and sources[0] == (call.inputs[0], inner):
                result = sources[0][0].written  # it changed other elements
                continue
            shown, place = (seen, at) if seen.layout == result.layout else (result, inner)
            if call.origin is not None or call.name == "lift_fresh":
                return self._from_outside(call, shown, place, value)
            if (
                act == "moved"
                and (source := sources[0][0].value(sources[0][1])) is not None
                and value is not None
            ):
                act = "moved" if source == value or source != source else "computed"
            if act == "computed" and self._is_an_early_turn(call, value):
                sources = []
            inputs = [self.element(each, where, depth + 1) for each, where in sources[:_MOST_INPUTS]]
            if act == "computed" and result.is_integer and call.name in _PICKING and call.inputs[0].shape:
                act, axis = "picked", call.arguments.get("dim")
                inputs.append(
                    self.extent(call.inputs[0], (-1 if axis is None else axis) % len(call.inputs[0].shape))
                )
            return self._step(act, call, shown, inputs, at=place, value=value)
        return None

    def _is_an_early_turn(self, call: Call, value: float | None) -> bool:
        """Of a loop that counts up, the turns in which the count was still valid all say the same."""
        if self.valid is None or value is None or not self.valid[0] <= value < self.valid[1]:
            return False
        self._turns[turn := (call.name, *call.site.lines)] += 1
        return self._turns[turn] > _TURNS_TOLD

    def _from_outside(self, call: Call, seen: Seen, at: Index | None, value: float | None) -> Step:
        origin, act, inputs = call.origin, "converted", list[Step | None]()
        if isinstance(origin, origins.Batch):
            act = "loaded"
            inputs = [self._ask_worker(origin, at)] if self._ask_worker and at is not None else []
        elif isinstance(origin, origins.Array):
            return self._step(act, call, seen, [], at=at, value=value) | {"array": origin.description}
        elif isinstance(origin, list) and value is not None:
            row = at[0] if at and seen.shape[0] == len(origin) else None
            if sample := origins.sample_with(value, origin, row):
                returned = {"act": "returned", "call": self.call("", sample.site), "value": value}
                inputs = [returned | {"sample": sample.index, "member": sample.member}]
        return self._step(act, call, seen, inputs, at=at, value=value)

    def in_batch(self, seen: Seen, at: Index, rows: int) -> Step | None:
        """Padding comes from no sample, so the first element of its row tells whose it is."""
        step = self.element(seen, at)
        axis = next((axis for axis, size in enumerate(seen.shape[:2]) if size == rows), None)
        if step and _sample_in(step) is None and axis is not None:
            first = self.element(seen, tuple(i if each == axis else 0 for each, i in enumerate(at)))
            step["sample"] = first and _sample_in(first)
        return step

    def flaw(self, flaw: Flaw) -> Step | None:
        self._flaws_told.add(flaw)
        if flaw.result is None:
            return None
        seen = Seen(flaw.result.layout, flaw.result.device, flaw.result.values, written=flaw.result)
        step = self.element(seen, flaw.at, _DEEPEST - _STEPS_BEHIND_A_FLAW if flaw.is_birth else 0)
        if step and flaw.is_birth and step["act"] in ("computed", "moved"):
            step["act"] = "made NaN" if flaw.is_nan else "overflowed"
            sources = sources_of(flaw.result.call, flaw.result, flaw.at)[1] if flaw.result.call else []
            values = [each.value(at) for each, at in sources]
            step["scalars"] = [*(values if None not in values else ()), *step["scalars"]]
        return step

    def extent(self, seen: Seen, axis: int, depth: int = 0) -> Step | None:
        """What gave the axis its length. Of the calls that only kept it, there is one for each line."""
        kept: dict[object, tuple[Call, Seen, int]] = {}
        for _ in range(_MOST_PASSED):
            call = seen.shaper
            carrier = next(_carriers(call, seen, axis), None) if call else None
            if (
                call is None
                or carrier is None
                or (call.name in _SELECTING and carrier[0] is not call.inputs[0])
            ):
                break
            kept[_users_line(call.site)] = call, seen, axis
            seen, axis = carrier
        step = None
        if (call and carrier is None) or (call and call.name in _SELECTING):
            source = call.inputs[0] if call.inputs and not call.name.startswith("new_") else None
            before = source.shape[axis] if source and len(source.shape) == len(seen.shape) else None
            onward = [carrier, (source, axis) if source and before else None] if depth < _MOST_INPUTS else []
            inputs = [self.extent(*each, depth + 1) for each in filter(None, onward)]
            step = self._step("sized", call, seen, inputs, axis=axis, before=before)
            kept.pop(_users_line(call.site), None)
        for call, seen, axis in list(kept.values())[::-1][: _MOST_INPUTS * 2]:
            step = self._step("kept the size", call, seen, [step], axis=axis)
        return step

    def layout(self, seen: Seen, depth: int = 0) -> Step | None:
        """The views that made the tensor of the one that was allocated."""
        if (call := seen.shaper) is None or depth > _DEEPEST:
            return None
        if call.is_view:
            return self._step("viewed", call, seen, [self.layout(call.inputs[0], depth + 1)])
        return self._step("sized", call, seen, [])


def _carriers(call: Call, result: Seen, axis: int) -> Iterator[tuple[Seen, int]]:
    """The inputs' axes of that length, the likeliest first. A product has its columns from its last input."""
    size, from_the_end = result.shape[axis], axis - len(result.shape)
    inputs = call.inputs[::-1] if call.name.endswith("mm") and from_the_end == -1 else call.inputs
    if call.name.startswith("new_"):
        return
    for seen in inputs:
        if len(seen.shape) >= -from_the_end and seen.shape[from_the_end] == size:
            yield seen, len(seen.shape) + from_the_end
    yield from ((seen, other) for seen in inputs for other, length in enumerate(seen.shape) if length == size)


def _users_line(site: Site) -> object:
    return next(((code, line) for code, line in site.lines if is_users(code.co_filename)), None)


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _sample_in(step: Step) -> int | str | None:
    found = (step.get("sample"), *map(_sample_in, step.get("inputs", ())))
    return next((sample for sample in found if sample is not None), None)
