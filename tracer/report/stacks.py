"""Call stacks made short: recursion and runs of library frames each fold into one row."""

from dataclasses import dataclass, replace
from itertools import groupby

from tracer.report.wording import counted, frame_place
from tracer.session.places import Frame, Stack, is_cell, is_users
from tracer.source.type_names import short_name

_LONGEST_CYCLE = 8
_LONGEST_NAME = 72


@dataclass(frozen=True)
class Row:
    """A frame and its depth, or with no frame, a remark that stands for several."""

    text: str
    frame: Frame | None = None
    depth: int = 0

    @property
    def place(self) -> str:
        return frame_place(self.frame) if self.frame else ""


def rows(stack: Stack, *, whole: bool = False) -> list[Row]:
    """With `whole`, only exact repeats and IPython's frames are folded, and most names keep parameters."""
    listed = _without_repeats(stack[: _under_ipython(stack)])
    if around := len(stack) - _under_ipython(stack):
        listed.append(Row(f"{counted(around, 'frame')} of IPython"))
    listed = [
        replace(row, text=short_name(row.text))
        if row.frame and row.frame.function and (not whole or len(row.text) > _LONGEST_NAME)
        else row
        for row in listed
    ]
    if whole or not any(is_users(frame.file) for frame in stack):
        return listed
    folded: list[Row] = []
    for library, group in groupby(listed, lambda row: bool(row.frame and not is_users(row.frame.file))):
        run = list(group)
        if library and len(run) > 1:
            # The outermost is the one that the user's code called.
            called = f", through {run[-1].text}" if run[-1] is not listed[-1] else ""
            run = [Row(counted(len(run), "library frame") + called)]
        folded += run
    return folded


def _under_ipython(stack: Stack) -> int:
    """How many frames there are up to the outermost cell, or all of them if there is none."""
    tops = (depth for depth, f in enumerate(stack, 1) if f.function == "<module>" and is_cell(f.file or ""))
    top = max(tops, default=len(stack))
    return len(stack) if any(is_users(frame.file) for frame in stack[top:]) else top


def _without_repeats(stack: Stack) -> list[Row]:
    listed: list[Row] = []
    depth = 0
    while depth < len(stack):
        length, turns = _cycle_at(stack, depth)
        for index in range(depth, depth + length):
            listed.append(Row(stack[index].function or "an unknown function", stack[index], index))
        if turns > 1:
            what = "the frame above repeats" if length == 1 else f"the {length} frames above repeat"
            listed.append(Row(f"{what} {counted(turns - 1, 'more time')}"))
        depth += length * turns
    return listed


def _cycle_at(stack: Stack, start: int) -> tuple[int, int]:
    """The length and the turns of the shortest cycle that is worth folding; (1, 1) when there is none."""
    for length in range(1, _LONGEST_CYCLE + 1):
        cycle = stack[start : start + length]
        turns = 1
        while stack[start + turns * length : start + (turns + 1) * length] == cycle:
            turns += 1
        if (turns - 1) * length > 1:
            return length, turns
    return 1, 1
