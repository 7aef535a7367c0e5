"""One change to a source file, and what the languages have in common."""

import re
from dataclasses import dataclass

OUT_OF_RANGE = ("index-out-of-range", "shared-out-of-range", "local-out-of-range")
NOT_COPIED = ("uninitialized-data", "bad-index-data")
RELEASE = re.compile(r"free|release|dealloc|destroy", re.IGNORECASE)
COPY = re.compile(r"memcpy|memset|copy|upload|fill|zero", re.IGNORECASE)
# The statements that order work, by the kind of edit that drops them.
ORDERING = {
    "dropped-wait": re.compile(
        r"Synchronize$|WaitEvent$|^(synchronize|wait|wait_stream|wait_event|record_stream)$"
    ),
    "dropped-event": re.compile(r"EventRecord$|^record$"),
    "dropped-barrier": re.compile(r"^__syncthreads$"),
}
RACES = dict.fromkeys(ORDERING, ("stream-race",)) | {"dropped-barrier": ("thread-race",)}
# Changing these alters a message or a check, and not what the program does with its memory.
REPORTING = re.compile(r"print|assert|\bf?puts|error\b|exit|abort")


@dataclass(frozen=True)
class Edit:
    """Replaces bytes `start` to `end`. One that deletes a statement has the `causes` that count as right."""

    kind: str
    start: int
    end: int
    text: bytes
    causes: tuple[str, ...] = ()

    def applied_to(self, source):
        return source[: self.start] + self.text + source[self.end :]

    def line_in(self, source):
        return source.count(b"\n", 0, self.start) + 1

    def changes_one_line_of(self, source):
        old = source[self.start : self.end]
        return old != self.text and b"\n" not in old + self.text


def swap(kind, source, left, right):
    """`left` and `right` are spans."""
    text = source[slice(*right)] + source[left[1] : right[0]] + source[slice(*left)]
    return Edit(kind, left[0], right[1], text)


def causes_of_dropped_guard(condition):
    """Nothing for a condition that bounds no index. A test against zero may be for a sentinel in the data."""
    if not re.search(rb"(?<![-<>])[<>](?![<>])", condition):
        return ()
    return OUT_OF_RANGE + (("bad-index-data",) if re.search(rb"[<>]=?\s*0\b", condition) else ())
