"""Lists the live arrays, who holds them, and the modules. recorder/census.py reads the result."""

import json
import os
import sys
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from types import CodeType, FrameType, FunctionType
from typing import Any

from tracer_guest.names import (
    array_types,
    attributes,
    class_member,
    describe,
    instances,
    module_paths,
    module_type,
)
from tracer_guest.variables import Steps, is_name, parts, spelled

_SECONDS = 1.5  # after which what has been found is saved
_MAX_ARRAYS = 50_000
_MAX_FRAMES = 200  # of one thread
_MAX_DEPTH = 3
_MAX_HOLDERS = 4  # of one array, in one frame
_CO_OPTIMIZED = 1


def save(path: str) -> None:
    text = json.dumps(_Census().take())
    with open(f"{path}-draft", "wb") as file:
        file.write(text.encode())
    os.rename(f"{path}-draft", path)


class _Census:
    def __init__(self) -> None:
        self._deadline = time.monotonic() + _SECONDS
        self._array_types = array_types()
        self._module_type = module_type()
        self._arrays: dict[int, object] = {}  # held, so that no id is used twice
        self._holders: dict[int, list[tuple[str, Steps]]] = {}
        self._module_variables: dict[int, str] = {}

    def take(self) -> dict[str, Any]:
        scopes = list(_scopes())  # first, while the program has had the least time to go on
        live = instances(self._module_type, *self._array_types)
        for file, variables in scopes:
            self._search(file, variables)
        modules = [found for found in live if self._is_module(found)]
        paths, weights = module_paths(self._module_variables, modules)
        self._arrays.update((id(found), found) for found in live if not self._is_module(found))
        for module in modules:
            self._add_plain_attributes(module, paths.get(id(module), ("",))[0])
        return {
            "arrays": list(islice(self._described(weights), _MAX_ARRAYS)),
            "modules": {
                id(module): {"path": found[0], "type": found[1], "forward": _forward(module)}
                for module in modules[:_MAX_ARRAYS]
                if (found := paths.get(id(module)))
            },
        }

    def _is_module(self, found: object) -> bool:
        return self._module_type is not None and issubclass(type(found), self._module_type)

    def _search(self, file: str, variables: list[tuple[Any, object]]) -> None:
        pending: deque[tuple[Steps, object]] = deque(
            ((name,), held) for name, held in variables if is_name(name)
        )
        opened = set()
        names: dict[int, int] = {}
        # Half of the time is left for describing what was found.
        while pending and time.monotonic() < self._deadline - _SECONDS / 2:
            steps, held = pending.popleft()
            if issubclass(type(held), self._array_types):
                names[id(held)] = names.get(id(held), 0) + 1
                if names[id(held)] <= _MAX_HOLDERS and steps != ("self",):
                    self._hold(held, file, steps)
            elif self._is_module(held):
                if steps[0] != "self" or len(steps) > 1:  # an outer frame names it better
                    self._module_variables[id(held)] = spelled(steps)
            elif len(steps) < _MAX_DEPTH and id(held) not in opened:
                opened.add(id(held))
                pending += (((*steps, step), part) for step, part in parts(held))

    def _hold(self, array: object, file: str, steps: Steps) -> None:
        self._arrays[id(array)] = array
        self._holders.setdefault(id(array), []).append((file, steps))

    def _add_plain_attributes(self, module: object, path: str) -> None:
        """Tensors that a module keeps without registering them, such as a cache."""
        for name, held in list(attributes(module).items()):
            if issubclass(type(held), self._array_types) and is_name(name):
                self._hold(held, "", (f"{path}.{name}" if path else name,))

    def _described(self, weights: dict[int, str]) -> Iterator[dict[str, Any]]:
        for key, array in self._arrays.items():
            if time.monotonic() > self._deadline:
                return
            found, holders = describe(array), self._holders.get(key, [])
            if found and (found["device"] != "cpu" or holders or key in weights):
                yield {
                    "tensor": {**found, "name": weights.get(key), "is_weight": key in weights},
                    "holders": [(file, spelled(steps), len(steps)) for file, steps in holders],
                }


def _scopes() -> Iterator[tuple[str, list[tuple[Any, object]]]]:
    """A file and some variables: those of each open frame, innermost first, and then the globals."""
    frames: list[FrameType] = []
    for innermost in sys._current_frames().values():
        stack = [innermost]
        while stack[-1].f_back and len(stack) < _MAX_FRAMES:
            stack.append(stack[-1].f_back)
        if innermost.f_globals is not globals():
            frames += stack
    for frame in frames:
        if frame.f_code.co_flags & _CO_OPTIMIZED:  # the others' locals can be any mapping
            yield frame.f_code.co_filename, list(frame.f_locals.items())
    for frame in {id(frame.f_globals): frame for frame in reversed(frames)}.values():
        yield frame.f_code.co_filename, list(dict.items(frame.f_globals))


def _forward(module: object) -> tuple[str, int, int] | None:
    """The file and the lines of the function that a call of the module enters, if that is plain to see."""
    function = class_member(type(module), "forward")
    if "forward" in attributes(module) or type(function) is not FunctionType:
        return None
    code: CodeType = function.__code__
    lines = (line for _, _, line in code.co_lines() if line)
    return code.co_filename, code.co_firstlineno, max(lines, default=code.co_firstlineno)
