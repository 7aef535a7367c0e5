"""The part of a tensor's history in which its element was bad."""

from tracer.session.operators import Act, OperatorFault, TensorStep

FLAWS: tuple[Act, ...] = ("made NaN", "overflowed")
_FROM_PYTHON: tuple[Act, ...] = ("converted", "returned", "loaded", "filled")
_RESCALING = ("floor_divide", "div", "remainder", "fmod")
_NARROW_DTYPES = {"int8": 8, "int16": 16, "short": 16}


def bad_steps(fault: OperatorFault) -> list[TensorStep]:
    """Those from which the element has been bad all the way to the fault, nearest it first."""
    steps = [fault.element.history] if fault.element and fault.element.history else []
    for step in steps:
        steps += [earlier for earlier in step.inputs if _is_as_bad(fault, earlier, step)]
    return steps


def _is_as_bad(fault: OperatorFault, step: TensorStep, use: TensorStep) -> bool:
    """A float counts only if it was merely rounded, as any other is in units of its own."""
    if step.act in FLAWS or step.value is None or use.value is None:
        return step.act in FLAWS or (use.act in ("moved", "loaded", "returned") and step.at is not None)
    is_index = isinstance(step.value, int) or abs(step.value - use.value) < 1
    is_index &= use.call.operator.removesuffix("_") not in _RESCALING
    return step.value != step.value or step.value == use.value or (is_index and fault.is_invalid(step.value))


def first_bad_steps(fault: OperatorFault) -> list[TensorStep]:
    bad = bad_steps(fault)
    return [step for step in bad if not any(earlier in bad for earlier in step.inputs)]


def birth_in_python(fault: OperatorFault) -> TensorStep | None:
    """The step that took the bad element from Python, if no operator made it bad."""
    return next((step for step in first_bad_steps(fault) if step.act in _FROM_PYTHON), None)


def wrapping_dtypes(fault: OperatorFault) -> dict[str, tuple[int, int]]:
    """The signed types in which a valid index would wrap to this one, with that index and the bits."""
    index = fault.element.value if fault.element and fault.valid else None
    if not isinstance(index, int) or index >= -1:  # -1 is a mark of its own in every type
        return {}
    meant = {
        name: (index + (1 << bits), bits) for name, bits in _NARROW_DTYPES.items() if -index <= 1 << bits - 1
    }
    return {name: found for name, found in meant.items() if not fault.is_invalid(found[0])}
