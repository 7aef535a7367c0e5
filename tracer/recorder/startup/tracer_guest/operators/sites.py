"""Where in the program an operator was called: its stack, its module, and the user's variables."""

import sys
import threading
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

from tracer_guest.names import attributes
from tracer_guest.operators.request import LIBRARY_FILE

_OURS, _TORCHS = str(Path(__file__).parents[1]), str(Path(torch.__file__).parent) + "/"
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_MOST_FRAMES, _MOST_MEMBERS, _MOST_NUMBERS = 6, 40, 200
_runs: Counter[tuple[object, ...]] = Counter()


class Progress:
    batch: int | None = None
    in_worker = False


@dataclass(slots=True)
class Site:
    lines: list[tuple[CodeType, int]]
    module: "weakref.ref[Any] | None" = None
    run: int = 1
    batch: int | None = None
    frames: list[dict[str, Any]] = field(default_factory=list)
    in_worker: bool = field(default_factory=lambda: Progress.in_worker)


@cache
def is_users(file: str) -> bool:
    return not LIBRARY_FILE.search(file)


def open_frames() -> list[FrameType]:
    """Innermost first. Autograd's thread has none of its own, and works for one that waits."""
    return outwards(sys._getframe(1)) or outwards(
        sys._current_frames().get(threading.main_thread().ident or 0)
    )


def outwards(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame and frame.f_code.co_name != "_worker_loop":  # a forked worker has its parent's beyond it
        if not frame.f_code.co_filename.startswith(_OURS):
            frames.append(frame)
        frame = frame.f_back
    return frames


def lines_of(frames: list[FrameType]) -> list[tuple[CodeType, int]]:
    return [(frame.f_code, frame.f_lineno) for frame in frames]


def site_of(operator: str, frames: list[FrameType]) -> Site:
    module = next((frame.f_locals["self"] for frame in frames if frame.f_code is _MODULE_CALL), None)
    _runs[key := (operator, id(module), *((id(f.f_code), f.f_lasti) for f in frames[:1]))] += 1
    return Site(lines_of(frames), None if module is None else weakref.ref(module), _runs[key], Progress.batch)


def _variables(frame: FrameType) -> Iterator[tuple[str, object]]:
    """With their members one level down, by dotted names."""
    code, own = frame.f_code, frame.f_locals
    named = {name: frame.f_globals[name] for name in code.co_names if name in frame.f_globals}
    variables = list(({} if own is frame.f_globals else dict(own)).items()) + list(named.items())
    yield from variables
    for name, holder in variables:
        members = holder if type(holder) is dict else attributes(holder)
        if not isinstance(holder, type | type(sys)):
            yield from (
                (f"{name}.{key}", value) for key, value in list(islice(members.items(), _MOST_MEMBERS))
            )


def _users(frames: list[FrameType]) -> list[FrameType]:
    return [frame for frame in frames if is_users(frame.f_code.co_filename)][:_MOST_FRAMES]


def numbers_in(frames: list[FrameType]) -> list[dict[str, Any]]:
    """Each has the fields of FrameValues."""
    return [
        {
            "function": frame.f_code.co_name,
            "file": frame.f_code.co_filename,
            "line": frame.f_lineno,
            "variables": dict(islice((v for v in _variables(frame) if _is_number(v[1])), _MOST_NUMBERS)),
        }
        for frame in _users(frames)
    ]


def _is_number(value: object) -> bool:
    return type(value) is float or (type(value) is int and value.bit_length() < 64)


def names_in(frames: list[FrameType]) -> Mapping[int, str]:
    """By id. The user's innermost frame counts most, then the library's that it called, but not torch's."""
    first = _users(frames)[:1]
    called = [
        f for f in frames[:_MOST_FRAMES] if f not in first and not f.f_code.co_filename.startswith(_TORCHS)
    ]
    variables = [variable for frame in (*first, *called) for variable in _variables(frame)]
    variables.sort(key=lambda variable: "." in variable[0])
    return {id(value): name for name, value in reversed(variables)}


def outer_names_in(frames: list[FrameType]) -> Mapping[int, str]:
    """By id. A model is `self` in its own frames, and has its name where it was made."""
    variables = (
        variable for frame in frames if is_users(frame.f_code.co_filename) for variable in _variables(frame)
    )
    return {id(value): name for name, value in variables if name != "self"}


def arrays_in(frames: list[FrameType]) -> list[tuple[str, Any]]:
    kind = getattr(sys.modules.get("numpy"), "ndarray", None)
    return [
        variable
        for frame in _users(frames)[:1]
        for variable in _variables(frame)
        if type(variable[1]) is kind
    ]
