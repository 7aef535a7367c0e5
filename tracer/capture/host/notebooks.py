"""A notebook's cells become sources, and frames in them get names such as `Cell In[3]`."""

import ast
import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, cast

from msgspec import Struct, structs

from tracer.capture.host.sources import MAX_FILE_BYTES, add_imported
from tracer.recorder.sources import LiveCell
from tracer.session.evidence import Cell, Evidence, printable
from tracer.session.places import Frame, Stack

_Value = TypeVar("_Value")
_MAX_CELLS = 500
_CELL_FILE = re.compile(r"/ipykernel_\d+/\d+\.py$|ipython-input-")
_TIMED_CELL = re.compile(r"get_ipython\(\)\.run_cell_magic\('time', '[^']*', (.*)\)\s*")
_TIMED_FILES = ("<timed exec>", "<timed eval>")


def add_cells(evidence: Evidence, cells: Sequence[LiveCell], folder: str) -> None:
    """In the order that they last ran. `folder` is the process's own, where its imports are sought."""
    ledger = evidence.ledger
    ran = {frame.file for stack in ledger.stacks.values() for frame in stack} if ledger else set()
    if not cells and any(_CELL_FILE.search(file or "") for file in ran):
        evidence.gaps.append("the notebook's cells: its Python could not be asked for them")
    texts = {}
    for remaining, (name, cell) in zip(range(len(cells), 0, -1), _named(cells), strict=True):
        if (remaining <= _MAX_CELLS or cell.file in ran) and len(cell.text) <= MAX_FILE_BYTES:
            body = _timed_body(cell.text)
            texts[name] = (body or cell.text).encode(errors="backslashreplace").decode()
            evidence.cells[_key(printable(cell.file))] = Cell(name, is_timed=body is not None)
            evidence.sources.pop(cell.file, None)  # a kernel's debugger writes cells to disk
    evidence.sources |= texts
    add_imported(evidence, texts.values(), folder)
    if ledger:
        ledger.stacks = with_cell_names(ledger.stacks, evidence)
    for function in evidence.code.functions:
        function.chains = with_cell_names(function.chains, evidence)
    for key, module in evidence.modules.items():
        if module.forward and (home := evidence.cells.get(_key(module.forward[0]))):
            forward = None if home.is_timed else (home.name, *module.forward[1:])
            evidence.modules[key] = structs.replace(module, forward=forward)
    for field in ("assertion", "compiled", "observed"):
        setattr(evidence, field, with_cell_names(getattr(evidence, field), evidence))


def with_cell_names(value: _Value, evidence: Evidence) -> _Value:
    """Renames every `file` within it. A cell's file is named after its text, so it may be of a rerun."""
    return cast(_Value, _renamed(value, evidence)) if evidence.cells else value


def _renamed(value: Any, evidence: Evidence) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(item, evidence) for key, item in value.items()}
    if type(value) is tuple and value and isinstance(value[0], Frame):
        return tuple(_renamed_frames(value, evidence))[::-1]
    if type(value) in (list, tuple):
        return type(value)(_renamed(item, evidence) for item in value)
    if not isinstance(value, Struct):
        return value
    fields = {name: _renamed(item, evidence) for name, item in structs.asdict(value).items()}
    if cell := evidence.cells.get(_key(fields.get("file"))):
        fields["file"] = cell.name
    return structs.replace(value, **fields)


def _renamed_frames(stack: Stack, evidence: Evidence) -> Iterator[Frame]:
    """Outermost first. A `%%time` cell only calls the magic, which compiles its body under a fixed name."""
    timed = None
    for frame in reversed(stack):
        file = frame.file
        if cell := evidence.cells.get(_key(file)):
            file, timed = ("<%%time>", cell.name) if cell.is_timed else (cell.name, timed)
        elif timed and file in _TIMED_FILES:
            is_in_body = frame.function == "<module>" or f"def {frame.function}(" in evidence.sources[timed]
            file = timed if is_in_body else file
        yield frame if file == frame.file else structs.replace(frame, file=file)


def _key(file: str | None) -> str:
    return (file or "").rpartition("/")[2]


def _named(cells: Sequence[LiveCell]) -> Iterator[tuple[str, LiveCell]]:
    """A cell that ran silently is named after the last that did not. Where all did, they are counted."""
    has_history, number, silent = any(cell.is_in_history for cell in cells), 0, 0
    for cell in sorted(cells, key=lambda cell: cell.number):
        number, silent = (cell.number, 0) if cell.is_in_history else (number, silent + 1)
        if has_history:
            yield f"Cell In[{number}]" + (f".{silent}" if silent else ""), cell
        else:
            yield f"Cell In[{silent}]", cell


def _timed_body(text: str) -> str | None:
    with contextlib.suppress(ValueError, SyntaxError):
        if found := _TIMED_CELL.fullmatch(text):
            return str(ast.literal_eval(found[1]))
    return None
