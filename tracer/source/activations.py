"""Ties recorded stacks to the source: which function each frame is in, and which call led there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from tracer.session.places import Frame, Stack
from tracer.source.model import Expr, Function, Statement, Variable
from tracer.source.program import Program
from tracer.source.type_names import name_in_symbol

MAX_FRAMES = 32
MAX_CALLERS = 4

_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")


@dataclass(frozen=True)
class Activation:
    """One run of a function. `call` is in `caller`; it is None if library code stands between them."""

    function: Function
    call: Expr | None = None
    caller: Activation | None = None
    frame: int | None = None  # its index in the recorded stack
    line: int = 0  # where that frame stands
    possible_calls: tuple[Expr, ...] = ()  # when the caller's line makes several that fit

    @cached_property
    def calls_outwards(self) -> tuple[Expr | None, ...]:
        return (self.call, *(self.caller.calls_outwards if self.caller else ()))

    def outwards(self) -> list[Activation]:
        chain = [self]
        while caller := chain[-1].caller:
            chain.append(caller)
        return chain

    def statements(self) -> list[Statement]:
        """Those on the frame's line."""
        return [s for s in self.function.statements if s.line <= self.line <= s.end_line]

    def calls(self) -> list[Expr]:
        statements = self.statements()
        return [call for call in self.function.calls if call.statement in statements]

    def argument(self, parameter: Variable) -> Expr | None:
        """What the caller passed."""
        if self.call is None or parameter.is_pack:
            return None
        if parameter is self.function.this:
            return self.call.receiver
        position = self.function.parameters.index(parameter)
        is_shifted = any(part.kind == "pack" for part in self.call.positional[: position + 1])
        is_shifted |= any(earlier.is_pack for earlier in self.function.parameters[:position])
        return self.call.argument(None if is_shifted else position, parameter.name)

    def unpacked(self, parameter: Variable) -> tuple[Expr, str] | None:
        """The `items` of Python's `f(*items)`, and the subscript of the one that the parameter got."""
        if self.call is None or self.function.unit.language != "python" or parameter.is_pack:
            return None
        positional, position = self.call.positional, self.function.parameters.index(parameter)
        packs = [at for at, part in enumerate(positional) if part.kind == "pack"]
        if packs == [len(positional) - 1] and packs[0] <= position and parameter.default is None:
            return positional[-1].parts[0], f"[{position - packs[0]}]"
        return None


def activate(program: Program, stack: Stack) -> Activation | None:
    """The innermost frame in the user's files, linked to its callers."""
    frames = [(index, frame) for index, frame in enumerate(stack) if frame.file in program.files]
    activation: Activation | None = None
    for index, frame in reversed(frames[:MAX_FRAMES]):
        function = _function_of(program, frame)
        if function is None:
            activation = None
            continue
        if frame.function in _COMPREHENSIONS and activation and activation.function is function:
            activation = replace(activation, frame=index, line=frame.line or 0)
            continue
        calls = _calls_into(program, function, activation) if activation else []
        call = single(calls, activation.line) if activation else None
        possible = () if call else tuple(calls[:MAX_CALLERS])
        activation = Activation(function, call, activation, index, frame.line or 0, possible)
    return activation


def with_callers(program: Program, activation: Activation) -> list[Activation]:
    """One for each call that may have led there. Where no stack tells, those are all the function's calls."""
    function = activation.function
    if activation.possible_calls:
        return [replace(activation, call=call, possible_calls=()) for call in activation.possible_calls]
    if activation.caller or function.is_kernel or not function.name:
        return [activation]
    name = function.owner if function.is_constructor and function.owner else function.name
    units = program.units_naming(name, function.unit)
    calls = [c for unit in units for f in (unit.top, *unit.functions) for c in f.calls if c.name == name]
    calls = [call for call in calls if program.callee(call) is function]
    if not 0 < len(calls) <= MAX_CALLERS:
        return [activation]
    return [replace(activation, call=call, caller=Activation(call.function)) for call in calls]


def single(calls: Iterable[Expr], line: int) -> Expr | None:
    """The one call that a line can mean."""
    found = list(calls)
    found = [call for call in found if call.line <= line <= call.end_line] or found
    found = [call for call in found if call.line == line] or found
    return found[0] if len(found) == 1 else None


def _function_of(program: Program, frame: Frame) -> Function | None:
    """A line may hold a lambda and its surroundings, or several short functions: the frame's name decides."""
    name = frame.function or ""
    candidates = []
    for function in program.functions_at(frame):
        is_on_edge = frame.line in (function.line, function.end_line)
        if function.made_by and ("lambda" in name or "operator()" in name):
            return function
        if not (function.made_by and is_on_edge):
            candidates.append(function)
        if not is_on_edge:
            break
    named = (function for function in candidates if function.name == name_in_symbol(name) != "")
    return next(named, candidates[0]) if candidates else None


def _calls_into(program: Program, function: Function, caller: Activation) -> list[Expr]:
    if function.name == "operator[]":
        subscripts = (e for s in caller.statements() for e in s.expressions if e.kind == "index")
        return [program.as_call(subscript) for subscript in subscripts if len(subscript.parts) > 1]
    names = {function.name, function.owner if function.is_constructor else None} - {"", None}
    calls = [call for call in caller.calls() if call.name in names or program.callee(call) is function]
    if not calls and caller.function.is_constructor:  # its initialisers are credited to its first line
        calls = [call for call in caller.function.calls if call.name in names]
    if calls or not (function.made_by or function.name == "operator()"):
        return calls
    # A lambda or an object of a template's type goes by the name of whatever holds it.
    unresolved = (call for call in caller.calls() if not program.callee(call))
    return [call for call in unresolved if len(call.parts) <= len(function.parameters)]
