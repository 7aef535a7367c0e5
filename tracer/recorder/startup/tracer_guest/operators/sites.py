"""Where in the program an operator was called: its stack, its module, and the user's variables."""

import linecache
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

from tracer_guest.operators.request import LIBRARY_FILE
from tracer_guest.variables import Steps, is_name, parts, spelled

_OURS, _TORCHS = str(Path(__file__).parents[1]), str(Path(torch.__file__).parent) + "/"
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_MOST_FRAMES, _MOST_NUMBERS = 6, 200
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
    instruction: tuple[CodeType, int] | None = None  # of the user's innermost frame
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
    instruction = next(((f.f_code, f.f_lasti) for f in frames if is_users(f.f_code.co_filename)), None)
    owner = None if module is None else weakref.ref(module)
    return Site(lines_of(frames), owner, _runs[key], Progress.batch, instruction)


def expression_at(site: Site) -> str:
    """Its text, with each run of white space as one space."""
    if site.instruction is None or sys.version_info < (3, 11):
        return ""
    code, offset = site.instruction
    first, last, start, end = next(islice(code.co_positions(), offset // 2, None))
    lines = [line.encode() for line in linecache.getlines(code.co_filename)[(first or 1) - 1 : last or 0]]
    if not lines or start is None:
        return ""
    lines[-1] = lines[-1][:end]
    return " ".join(b"".join(lines)[start:].decode(errors="replace").split())


def _variables(frame: FrameType) -> Iterator[tuple[Steps, object]]:
    """And then their parts, one level down."""
    own, code = frame.f_locals, frame.f_code
    named = {name: frame.f_globals[name] for name in code.co_names if name in frame.f_globals}
    variables = [
        each for each in (named if own is frame.f_globals else named | dict(own)).items() if is_name(each[0])
    ]
    yield from (((name,), held) for name, held in variables)
    yield from (((name, step), part) for name, held in variables for step, part in parts(held))


def _numbers(frame: FrameType) -> Iterator[tuple[str, object]]:
    for steps, value in _variables(frame):
        is_number = type(value) is float or (type(value) is int and value.bit_length() < 64)
        if is_number and isinstance(steps[-1], str):
            yield ".".join(str(step).removeprefix(".") for step in steps), value


def _users(frames: list[FrameType]) -> list[FrameType]:
    return [frame for frame in frames if is_users(frame.f_code.co_filename)][:_MOST_FRAMES]


def numbers_in(frames: list[FrameType]) -> list[dict[str, Any]]:
    """Each has the fields of FrameValues."""
    return [
        {
            "function": frame.f_code.co_name,
            "file": frame.f_code.co_filename,
            "line": frame.f_lineno,
            "variables": dict(islice(_numbers(frame), _MOST_NUMBERS)),
        }
        for frame in _users(frames)
    ]


def names_in(frames: list[FrameType], wanted: Collection[int]) -> Mapping[int, str]:
    """By id. The user's innermost frame counts most, then the library's that it called, but not torch's."""
    first = _users(frames)[:1]
    called = [
        f for f in frames[:_MOST_FRAMES] if f not in first and not f.f_code.co_filename.startswith(_TORCHS)
    ]
    found = [
        (steps, held)
        for frame in (*first, *called)
        for steps, held in _variables(frame)
        if id(held) in wanted
    ]
    return {id(held): spelled(steps) for steps, held in sorted(found, key=lambda each: len(each[0]))[::-1]}


def module_names_in(frames: list[FrameType]) -> Mapping[int, str]:
    """By id. A model is `self` in its own frames, and has its name where it was made."""
    variables = (each for frame in frames if is_users(frame.f_code.co_filename) for each in _variables(frame))
    return {id(held): spelled(steps) for steps, held in variables if steps != ("self",)}


def arrays_in(frames: list[FrameType]) -> list[tuple[str, Any]]:
    kind = getattr(sys.modules.get("numpy"), "ndarray", None)
    variables = (each for frame in _users(frames)[:1] for each in _variables(frame))
    return [(spelled(steps), held) for steps, held in variables if type(held) is kind]
