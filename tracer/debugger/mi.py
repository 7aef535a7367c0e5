"""The text of GDB/MI: reading one line, and quoting one string."""

import re
from typing import Any, SupportsIndex

from pygdbmi.gdbmiparser import parse_response

Record = dict[str, Any]

_RESULT = re.compile(rb"(\d{1,9})\^(done)?")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


class _BoundedLine(str):
    """pygdbmi 0.11 reads on past the end for ever when a list or a value is cut short."""

    def __getitem__(self, index: SupportsIndex | slice) -> str:
        if isinstance(index, slice) and (index.start or 0) > len(self) + 1:
            raise ValueError("the line ends early")
        return str.__getitem__(self, index)


def parse_line(line: bytes) -> Record | None:
    """cuda-gdb 12.4 emits invalid MI, and so does a crash. An invalid `done` reads as "garbled"."""
    try:
        return parse_response(_BoundedLine(line.decode(errors="replace")))
    except (ValueError, IndexError, TypeError, RecursionError):
        if found := _RESULT.match(line):
            message, payload = "garbled" if found[2] else "error", {"msg": "its answer is not valid MI"}
            return {"type": "result", "message": message, "payload": payload, "token": int(found[1])}
        return None


def quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
