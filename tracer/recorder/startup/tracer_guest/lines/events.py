"""Tells of each line and each return in the user's functions, in every thread and forked process."""

import atexit
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

OnLine = Callable[[FrameType], bool]
"""It returns whether it needs to hear of that line again."""
OnReturn = Callable[[FrameType, object], object]

_UNRESERVED_TOOLS = (3, 4)


def listen(is_wanted: Callable[[CodeType], bool], on_line: OnLine, on_return: OnReturn) -> None:
    """Also in the frames that are open, and until Python starts to take its modules apart.

    It gives way to a debugger or a coverage tool that holds the hook.
    """
    running, frame = list[FrameType](), sys._getframe().f_back
    while frame:
        running += [frame] * is_wanted(frame.f_code)
        frame = frame.f_back
    (_monitor if hasattr(sys, "monitoring") else _trace)(running, is_wanted, on_line, on_return)


def _monitor(
    running: list[FrameType], is_wanted: Callable[[CodeType], bool], on_line: OnLine, on_return: OnReturn
) -> None:
    """From Python 3.12 on, where a library's code then runs at its full speed."""
    monitoring: Any = vars(sys)["monitoring"]
    events = monitoring.events
    tool = next((tool for tool in _UNRESERVED_TOOLS if monitoring.get_tool(tool) is None), None)
    if tool is None:
        return

    def on_start(code: CodeType, *_: object) -> object:
        if is_wanted(code):
            monitoring.set_local_events(tool, code, events.LINE | events.PY_RETURN | events.PY_YIELD)
        return monitoring.DISABLE

    def at_line(*_: object) -> object:
        return None if on_line(sys._getframe(1)) else monitoring.DISABLE

    def stop() -> None:
        for event in (events.PY_START, events.LINE, events.PY_RETURN, events.PY_YIELD):
            monitoring.register_callback(tool, event, None)

    atexit.register(stop)
    monitoring.use_tool_id(tool, "tracer")
    monitoring.register_callback(tool, events.PY_START, on_start)
    monitoring.register_callback(tool, events.LINE, at_line)
    for event in (events.PY_RETURN, events.PY_YIELD):
        monitoring.register_callback(tool, event, lambda _, __, value: on_return(sys._getframe(1), value))
    monitoring.set_events(tool, events.PY_START)
    for frame in running:
        on_start(frame.f_code)


def _trace(
    running: list[FrameType], is_wanted: Callable[[CodeType], bool], on_line: OnLine, on_return: OnReturn
) -> None:
    def on_event(frame: FrameType, event: str, value: object) -> Any:
        if event == "line":
            on_line(frame)
        elif event == "return":
            on_return(frame, value)
        return on_event

    def on_call(frame: FrameType, *_: object) -> Any:
        return on_event if is_wanted(frame.f_code) else None

    if sys.gettrace() is None:
        atexit.register(sys.settrace, None)
        threading.settrace(on_call)
        sys.settrace(on_call)
        for frame in running:
            frame.f_trace = on_event
