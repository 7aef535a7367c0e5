"""What a rerun saw of PyTorch's operators: the one that failed, and the history of its tensors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from tracer.session.lines import LineValues
from tracer.session.observed import FrameValues
from tracer.session.places import Stack, is_users, python_lines
from tracer.session.tensors import Module, Tensor

_PYTORCHS_OWN = re.compile(r"/torch/(?!utils/data/)")
IGNORED_LABEL, _VOID_PIXEL = -100, 255
_DEPTH_OF_A_FUNCTION = 6
_DRIVING = ("_call_impl", "__next__", "fetch", "generate")

Act = Literal[
    "moved",  # an element, unchanged
    "computed",  # from other tensors
    "picked",  # a position along an axis, as `argmax` does
    "filled",  # with a number that it was given
    "made",  # with no tensor to go by, as `arange` does
    "converted",  # from a Python number, a list or a NumPy array
    "left empty",
    "loaded",  # a DataLoader handed the batch over
    "returned",  # by the dataset, as a sample
    "changed unseen",  # since its last operator, by something that is not one
    "made NaN",  # from inputs that had none
    "overflowed",  # to an infinity, from finite inputs
    "sized",  # it chose the length of an axis
    "kept the size",
    "viewed",  # gave a custom kernel's argument its layout
]


class OperatorCall(Struct, frozen=True, omit_defaults=True, kw_only=True):
    operator: str  # `add`, `mylib::blur` or `triton::my_kernel`
    stack: Stack = ()
    frames: tuple[FrameValues, ...] = ()
    expression: str = ""  # that the user's innermost frame was evaluating; Python 3.10 does not tell
    module: Module | None = None
    run: int = 1  # how often this line had called it for that module
    batch: int | None = None  # the last that a DataLoader had handed over, from 0 in each epoch
    in_worker: bool = False

    @property
    def is_in_a_framework(self) -> bool:
        """Whether the user's line only started a library's model, loader or trainer, which called it."""
        called = list(takewhile(lambda frame: not is_users(frame.file), self.stack))
        if all(_PYTORCHS_OWN.search(frame.file or "") for frame in called):
            return False
        return len(called) > _DEPTH_OF_A_FUNCTION or any(f.function in _DRIVING for f in called)

    def has_users_lines_of(self, stack: Stack) -> bool:
        """Of another run's. In this one, a compiled function has lines of its own too."""
        return python_lines(frame for frame in stack if is_users(frame.file)) <= python_lines(self.stack)


class TensorStep(Struct, eq=False, omit_defaults=True, kw_only=True):
    """One operator's part in an element, or in the length of an axis."""

    act: Act
    call: OperatorCall
    tensor: Tensor | None = None  # its result
    at: tuple[int, ...] | None = None  # None when the whole tensor counts
    value: int | float | None = None
    axis: int | None = None
    before: int | None = None  # the length of that axis in its input
    scalars: tuple[int | float, ...] = ()  # that the operator was given
    array: Tensor | None = None  # NumPy's, that it converted
    sample: int | str | None = None  # the dataset's index
    member: str = ""  # of the sample, such as `[1]`
    inputs: tuple[TensorStep, ...] = ()

    def walk(self) -> Iterator[TensorStep]:
        """Nearest the fault first."""
        steps = [self]
        for step in steps:
            steps += step.inputs
        return iter(steps)


class Operand(Struct, omit_defaults=True, kw_only=True):
    """A tensor that the failing operator was given."""

    parameter: str
    tensor: Tensor
    at: tuple[int, ...] | None = None  # of the element that broke its need
    value: int | float | None = None
    axis: int | None = None  # that the element indexes
    history: TensorStep | None = None

    @property
    def passed_as(self) -> str:
        """ATen's `self` is `input` in PyTorch's Python API, and means something else in the user's code."""
        return "input" if self.parameter == "self" else self.parameter


class OperatorFault(Struct, omit_defaults=True, kw_only=True):
    call: OperatorCall | None  # None when the fault came between operators
    need: Literal["index", "probability", "condition", "unknown"]
    element: Operand | None = None
    table: Operand | None = None
    valid: tuple[int, int] | None = None  # the indices, as a half-open range
    invalid: int = 0  # how many of the tensor's elements are outside it
    furthest: int | None = None  # of those, on the element's side
    others: tuple[Operand, ...] = ()  # a custom kernel's tensors, or an operator's whose need is unknown
    parameters: tuple[str, ...] = ()  # that such a kernel gets at run time
    lines: tuple[LineValues, ...] = ()

    @property
    def operands(self) -> list[Operand]:
        return [operand for operand in (self.element, self.table, *self.others) if operand]

    @property
    def is_explained(self) -> bool:
        """Whether PyTorch's own check failed, for a reason that its tensors show."""
        return self.need != "unknown"

    @property
    def is_of_a_loss(self) -> bool:
        return self.call is not None and "nll_loss" in self.call.operator

    @property
    def loss_module(self) -> str | None:
        """The class of the loss that failed, if it is a module."""
        module = self.call.module if self.call and self.is_of_a_loss else None
        return module.type if module and module.type.endswith("Loss") else None

    @property
    def is_padding(self) -> bool:
        """Whether the element is one of the usual marks for a label that is to be passed over."""
        value, length = self.element.value if self.element else None, self.valid[1] if self.valid else 0
        is_void_pixel = value == self.furthest == _VOID_PIXEL and 2 * length < _VOID_PIXEL
        return value == IGNORED_LABEL or is_void_pixel or (value == -1 and self.is_of_a_loss)

    def steps(self) -> Iterator[TensorStep]:
        return (step for operand in self.operands if operand.history for step in operand.history.walk())

    def is_invalid(self, value: int | float | None) -> bool:
        return self.valid is not None and value is not None and not self.valid[0] <= value < self.valid[1]
