"""Something odd about one value, with the numbers that show it."""

from dataclasses import dataclass
from typing import Literal

from tracer.graph.model import Value
from tracer.graph.scope import Term

AnomalyKind = Literal[
    # In arithmetic
    "wrap",  # numbers: the exact result, and the one that was used
    "possible wrap",  # the same, when its repair cannot be evaluated
    "narrowed",  # on a host line; numbers: the exact value, and the one that was stored
    "negative remainder",
    "misaligning term",  # numbers: its scale, and the bytes that it adds
    "misaligned base",
    "widening cast",
    "pitch as elements",
    "offset past the buffer",
    "moved pointer",  # numbers: its byte in the buffer
    # In memory
    "wild index",  # numbers: the value, and the room in its units, if that is plain
    "index past the end",  # the same, for a value that could be a valid one
    "index past its row",
    "index within a bound",  # numbers: the value, and the bound; names: the argument that is the bound
    "bad store",  # a rerun saw this host line store such an index
    "unwritten",
    "short fill",
    "skipped element",
    "stray read",  # numbers: its byte in its own buffer, and that buffer's size
    "counter",
    "counter not reset",
    "counter set by bytes",  # numbers: its start
    # In checks
    "inclusive check",
    "unchecked index",  # terms: the built-in
    "partial check",  # terms: the built-in that it leaves out
    "unchecked block",
    "unmasked range",  # names: the range
    "swapped bounds",  # numbers: the bound and the room; names: the argument that equals the room
    # In sizes
    "wrapped size",  # numbers: the bytes that were meant
    "bytes for elements",  # names: the count, if the arguments spell it
    "narrower elements",  # numbers: their bytes; names: the count
    "sized for less",  # names: what the kernel covers, and what there is room for
    "width in elements",
    # In a tensor's history
    "computed out of range",  # from values that were not
    "filled out of range",
    "made out of range",
    "given out of range",  # by Python's data
    "unwritten tensor",
    "shrunk",  # to less than the index
    "first NaN",  # or infinity
    "narrow dtype",  # numbers: the valid index that wraps to the bad one, and the bits
    "discarded result",  # names: the method
    # In Python's data; names: the variable or its part
    "first held",  # numbers: its least and its greatest
    "first missing",
    "shrunk data",  # numbers: its length before, and after
    # In what a kernel was given
    "mismatched tensor",
    "unsound tensor map",
    "stride past the buffer",
    # In lifetimes
    "freed",
    "failed",
    "null result",
    "recursion",
    "lost buffer",
]


BAD_READS: tuple[AnomalyKind, ...] = ("wild index", "index past the end", "index past its row")


@dataclass(frozen=True)
class Anomaly:
    kind: AnomalyKind
    at: Value
    numbers: tuple[int, ...] = ()
    names: tuple[str, ...] = ()  # from the program
    terms: tuple[Term, ...] = ()
