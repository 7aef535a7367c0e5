"""Looks at what each statement was passed before it runs, and at what it wrote afterwards."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import count, islice
from types import CodeType, FrameType
from typing import Any

from tracer_guest.lines import events
from tracer_guest.lines.evaluation import evaluate, written
from tracer_guest.lines.statements import Statement, statements_of
from tracer_guest.lines.summaries import Part, Summary

_SECONDS_FOR_A_STATEMENT = 0.25
_RUNS_WITH_ARGUMENTS = 8
_MOST_STATEMENTS = 4_000
_RESULT = "(result)"


@dataclass(slots=True)
class _Seen:
    order: int | None = None  # of its first end
    pid: int = 0  # of the last process to run it
    runs: int = 0
    seconds: float = 0
    made: Summary = field(default_factory=Summary)
    passed: set[tuple[int, int]] = field(default_factory=set)


_seen: dict[Statement, _Seen] = {}
_running: dict[tuple[int, int], Statement | None] = {}  # by frame and code
_spent: set[Statement] = set()  # that have had their time
_thinned: set[int] = set()  # the code in which some lines may pass unannounced
_ends = count()
_of_workers: list[dict[str, Any]] = []

on_return: list[events.OnReturn] = []
"""Others who want to know."""


def start(is_users: Callable[[str], bool]) -> None:
    """A comprehension or a lambda counts as a part of its statement."""

    def is_wanted(code: CodeType) -> bool:
        return is_users(code.co_filename) and (code.co_name == "<module>" or code.co_name[0] != "<")

    events.listen(is_wanted, _at_line, _at_return)


def _at_line(frame: FrameType) -> bool:
    code = frame.f_code
    key, statement = (id(frame), id(code)), statements_of(code.co_filename).get(frame.f_lineno)
    earlier = _running.get(key)
    _running[key] = statement
    if statement in _spent and earlier in _spent:
        _thinned.add(id(code))
        return False
    if earlier is not statement:
        _ = frame.f_locals  # before Python 3.13 it is a copy, which would keep a deleted tensor alive
        _look(earlier, _after, frame, None)
        _look(statement, _before, frame, None)
    return True


def _at_return(frame: FrameType, value: object) -> None:
    _look(_running.pop((id(frame), id(frame.f_code)), None), _after, frame, value)
    for listener in on_return:
        listener(frame, value)


def _look(statement: Statement | None, look: Callable[..., None], frame: FrameType, value: object) -> None:
    if statement is None or statement in _spent:
        return
    seen = _seen.get(statement) or _seen.setdefault(statement, _Seen())
    started = time.perf_counter()
    try:
        look(statement, seen, frame, value)
    except Exception:  # odd data must not reach the program as an error of its own
        seen.made.is_whole = False
    seen.seconds += time.perf_counter() - started
    if seen.seconds > _SECONDS_FOR_A_STATEMENT:
        _spent.add(statement)
    if statement in _spent or id(frame.f_code) in _thinned:
        seen.made.is_whole = False


def _before(statement: Statement, seen: _Seen, frame: FrameType, _: object) -> None:
    seen.pid, seen.runs = os.getpid(), seen.runs + 1
    for argument in statement.arguments if seen.runs <= _RUNS_WITH_ARGUMENTS else ():
        with suppress(LookupError):
            if type(number := evaluate(argument, frame)) is int and number.bit_length() < 64:
                seen.passed.add((argument.lineno, number))


def _after(statement: Statement, seen: _Seen, frame: FrameType, returned: object) -> None:
    seen.order = next(_ends) if seen.order is None else seen.order
    seen.made.look_at(_RESULT, returned)
    for name, target in statement.targets:
        with suppress(LookupError):
            seen.made.look_at(name, written(target, frame))


def add_workers(lines: list[dict[str, Any]]) -> None:
    _of_workers.extend(lines)


def described() -> list[dict[str, Any]]:
    """Each has the fields of LineValues. The worker that made the failing batch knows its own lines best."""
    theirs = {(line["file"], line["line"]) for line in _of_workers}
    own = [
        {
            "file": statement.file,
            "line": statement.line,
            "end_line": statement.end_line,
            "order": seen.order,
            "is_whole": seen.made.is_whole,
            "made": [_described(name, part) for name, part in list(seen.made.parts.items())],
            "passed": sorted(seen.passed),
        }
        for statement, seen in islice(list(_seen.items()), _MOST_STATEMENTS)
        if seen.pid == os.getpid() and (statement.file, statement.line) not in theirs
    ]
    return own + _of_workers


def _described(name: str, part: Part) -> dict[str, Any]:
    return asdict(part) | {"name": name, "lengths": sorted(part.lengths)}
