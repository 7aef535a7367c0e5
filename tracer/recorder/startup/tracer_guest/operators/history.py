"""Walks back along the tape to what gave a tensor one of its elements."""

import math
from collections import Counter
from collections.abc import Callable

from tracer_guest.operators import origins
from tracer_guest.operators.elements import Sources, sources_of
from tracer_guest.operators.extents import extent
from tracer_guest.operators.steps import Describer, Step
from tracer_guest.operators.tape import Call, Flaw, Index, Seen

_DEEPEST, _MOST_INPUTS = 40, 3
_MOST_UNTOUCHING = 200
_STEPS_BEHIND_A_FLAW, _STEPS_ASIDE, _TURNS_TOLD = 4, 8, 1
# These give positions along an axis of their first input, so its length bounds them.
_PICKING = ("argmax", "argmin", "topk", "sort", "max", "min", "multinomial", "kthvalue", "nonzero")


class History:
    def __init__(
        self,
        describer: Describer,
        ask_worker: Callable[[origins.Batch, Index], Step | None] | None = None,
        valid: tuple[int, int] | None = None,
    ) -> None:
        self._describer, self._step = describer, describer.step
        self._ask_worker = ask_worker
        self._valid = valid
        self._flaws_told: set[Flaw] = set()
        self._turns: Counter[tuple[object, ...]] = Counter()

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
            or self._describer.steps_left <= 0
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
            inputs = self._inputs(sources[:_MOST_INPUTS], value, depth)
            if act == "computed" and result.is_integer and call.name in _PICKING and call.inputs[0].shape:
                act, axis = "picked", call.arguments.get("dim")
                inputs.append(
                    extent(
                        self._describer,
                        call.inputs[0],
                        (-1 if axis is None else axis) % len(call.inputs[0].shape),
                    )
                )
            return self._step(act, call, shown, inputs, at=place, value=value)
        return None

    def _inputs(self, sources: Sources, value: float | None, depth: int) -> list[Step | None]:
        """Beside an input that has the result's value already, the others must not use up the steps."""
        carries = [value is not None and each.value(where) == value for each, where in sources]
        aside = max(depth, _DEEPEST - _STEPS_ASIDE) if any(carries) else depth
        return [
            self.element(each, where, (depth if is_carrier else aside) + 1)
            for (each, where), is_carrier in zip(sources, carries, strict=True)
        ]

    def _is_an_early_turn(self, call: Call, value: float | None) -> bool:
        """Of a loop that counts up, the turns in which the count was still valid all say the same."""
        if self._valid is None or value is None or not self._valid[0] <= value < self._valid[1]:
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
            if sample := origins.sample_with(value, origin, row, len(seen.shape)):
                returned = {"act": "returned", "call": self._describer.call("", sample.site), "value": value}
                inputs = [returned | {"sample": sample.index, "member": sample.member}]
        return self._step(act, call, seen, inputs, at=at, value=value)

    def in_batch(self, seen: Seen, at: Index, rows: int) -> Step | None:
        """Padding comes from no sample, so an end of its row tells whose it is."""
        step = self.element(seen, at)
        axis = next((axis for axis, size in enumerate(seen.shape[:2]) if size == rows), None)
        if step and _sample_in(step) is None and axis is not None:
            ends = (
                tuple(
                    i if each == axis else end % size
                    for each, (i, size) in enumerate(zip(at, seen.shape, strict=True))
                )
                for end in (0, -1)
            )
            samples = (_sample_in(other) for end in ends if (other := self.element(seen, end)))
            step["sample"] = next((sample for sample in samples if sample is not None), None)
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


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _sample_in(step: Step) -> int | str | None:
    found = (step.get("sample"), *map(_sample_in, step.get("inputs", ())))
    return next((sample for sample in found if sample is not None), None)
