"""What -v adds to the terminal report: how the answer was checked, and the machine's state."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from rich.text import Text

from tracer.report import stacks
from tracer.report.finding import Finding, Instruction, LaneView
from tracer.report.screen import Screen, plain, prose
from tracer.report.wording import triple

_LANE_MARKS = {
    "guilty": ("X", "error"),
    "innocent": ("o", "confirmed"),
    "inactive": ("-", "aside"),
    "exited": (".", "aside"),
}
_WIDEST_FUNCTION_COLUMN = 40


def print_workings(screen: Screen, finding: Finding) -> None:
    if finding.checks:
        _open(screen, "checks")
        for check in finding.checks:
            screen.wrapped(plain("  - ", "aside"), prose(check))
    if finding.listing:
        _open(screen, "instructions")
        print_instructions(screen, finding.listing)
    if finding.lanes:
        _open(screen, "lanes")
        _print_lanes(screen, finding.lanes)
    if finding.registers:
        lane = "the guilty lane" if finding.fault and finding.fault.thread else "one lane"
        _open(screen, f"registers of {lane}, at the stop")
        print_registers(screen, finding.registers)
    for title, stack in finding.stacks.items():
        screen.blank()
        print_stack(screen, f"host stack of the {title}", stacks.rows(stack, whole=True))


def print_stack(screen: Screen, title: str, rows: Sequence[stacks.Row], *, short: bool = False) -> None:
    screen.wrapped("", prose(f"{title}:", "heading"))
    names = (len(row.text) for row in rows if row.frame)
    column = max((length for length in names if length <= _WIDEST_FUNCTION_COLUMN), default=0)
    for row in rows:
        if row.frame is None:
            screen.code(Text("      "), f"… {row.text}", "aside")
            continue
        depth = plain(f"  #{row.depth:<2} ", "aside")
        place = plain(row.place.rpartition("/")[2] if short else row.place)
        place += plain(" (inlined)" if row.frame.inlined else "", "aside")
        name = plain(row.text.ljust(column), "name")
        if short:
            name.truncate(max(screen.width - len(depth) - len(place) - 2, 16), overflow="ellipsis")
        screen.whole(depth, name, "  ", place)


def print_instructions(screen: Screen, instructions: Sequence[Instruction]) -> None:
    column = max(len(instruction.text) for instruction in instructions)
    for instruction in instructions:
        gutter = plain(f"{'=>' if instruction.faulting else '':>4} {instruction.offset:#06x}  ", "gutter")
        text = instruction.text
        if instruction.place.line and len(gutter) + column + 2 + len(str(instruction.place)) <= screen.width:
            text = f"{text:<{column}}  {instruction.place}"
        screen.wrapped(gutter, plain(text, "error" if instruction.faulting else ""))


def print_registers(screen: Screen, registers: Mapping[str, int]) -> None:
    column = max(map(len, registers))
    cells = [plain(f"  {name:>{column}} ", "name") + f"{value:#010x}" for name, value in registers.items()]
    across = max(1, min(8, screen.width // max(map(len, cells))))
    for start in range(0, len(cells), across):
        screen.whole(*cells[start : start + across])


def _open(screen: Screen, title: str) -> None:
    screen.blank()
    screen.whole(plain(f"{title}:", "heading"))


def _print_lanes(screen: Screen, lanes: Sequence[LaneView]) -> None:
    states = {lane.state for lane in lanes}
    key = ", ".join(f"{mark} {state}" for state, (mark, _) in _LANE_MARKS.items() if state in states)
    strip = Text.assemble(*(_LANE_MARKS[lane.state] for lane in lanes))
    screen.wrapped("  ", strip + "  " + plain(key, "aside"))
    for state, group in groupby(lanes, lambda lane: lane.state):
        run = list(group)
        ends = [run[0], run[-1]][: len(run)]
        facts = [
            ("lane" if len(run) == 1 else "lanes", [str(lane.index) for lane in ends]),
            ("thread", [triple(lane.thread) for lane in ends if lane.thread]),
            ("address", [f"{lane.address:#x}" for lane in ends if lane.address is not None]),
        ]
        text = ", ".join(f"{name} {' to '.join(dict.fromkeys(values))}" for name, values in facts if values)
        screen.wrapped(plain(f"  {state:<9}", _LANE_MARKS[state][1]), plain(text))
