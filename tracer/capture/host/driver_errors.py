"""What the driver tells a program about a fault: an error code, and the text of a failed assertion."""

import re

from tracer.session.evidence import Evidence, PrintedAssertion
from tracer.session.ledger import ASSERT_ERROR

_ASSERTION = re.compile(
    r"^(?P<file>.*?):(?P<line>\d+): (?P<function>.*?): block: \[(\d+),(\d+),(\d+)\], "
    r"thread: \[(\d+),(\d+),(\d+)\] Assertion `(?P<condition>.*)` failed\.$",
    re.M,
)
_ILLEGAL_ADDRESS, _LAUNCH_FAILED = 700, 719
# By words of cuda-gdb's name for the exception. The others are all about an address, and give 700.
_ERRORS = {
    "assert": ASSERT_ERROR,
    "hardware stack": 714,
    "illegal instruction": 715,
    "misaligned address": 716,
    "address space": 717,
    "invalid pc": 718,
    "misaligned pc": 718,
    "cluster target": _LAUNCH_FAILED,
    "none": _LAUNCH_FAILED,  # a trap stops its warp with no exception
}


def printed_assertion(text: str) -> PrintedAssertion | None:
    found = _ASSERTION.search(text)
    if found is None:
        return None
    bx, by, bz, tx, ty, tz = map(int, found.groups()[3:9])
    file, line, function, condition = found.group("file", "line", "function", "condition")
    return PrintedAssertion(file, int(line), function, (bx, by, bz), (tx, ty, tz), condition)


def error_for(evidence: Evidence) -> int | None:
    """The CUresult that the program would have got alone, if the debugger saw the exception."""
    if evidence.stop is None:
        return None
    exception = evidence.stop.exception.lower()
    if exception == "none" and evidence.assertion:
        return ASSERT_ERROR
    return next((error for words, error in _ERRORS.items() if words in exception), _ILLEGAL_ADDRESS)
