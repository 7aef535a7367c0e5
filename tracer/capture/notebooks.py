"""A notebook's cells become sources, and frames in them get names such as `Cell In[3]`."""

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

from msgspec import Struct, structs

from tracer.capture.sources import MAX_FILE_BYTES, add_imported
from tracer.recorder.sources import Cell
from tracer.session.evidence import Evidence, printable
from tracer.session.places import Frame, Stack

_MAX_CELLS = 500
_CELL_FILE = re.compile(r"/ipykernel_\d+/\d+\.py$|ipython-input-")
_TIMED_CELL = re.compile(r"get_ipython\(\)\.run_cell_magic\('time', '[^']*', (.*)\)\s*")
_TIMED_FILES = ("<timed exec>", "<timed eval>")


def add_cells(evidence: Evidence, cells: Sequence[Cell], folder: str) -> None:
    """In the order that they last ran. `folder` is the process's own, where its imports are sought."""
    ledger = evidence.ledger
    ran = {frame.file for stack in ledger.stacks.values() for frame in stack} if ledger else set()
    if not cells and any(_CELL_FILE.search(file or "") for file in ran):
        evidence.gaps.append("the notebook's cells: its Python could not be asked for them")
    texts: dict[str, str] = {}
    timed: dict[str, str] = {}
    for remaining, (name, cell) in zip(range(len(cells), 0, -1), _named(cells), strict=True):
        if (remaining <= _MAX_CELLS or cell.file in ran) and len(cell.text) <= MAX_FILE_BYTES:
            body = _timed_body(cell.text)
            texts[name] = (body or cell.text).encode(errors="backslashreplace").decode()
            timed |= {name: body} if body else {}
            evidence.cells[PurePath(printable(cell.file)).name] = name
            evidence.sources.pop(cell.file, None)  # a kernel's debugger writes cells to disk
    evidence.sources |= texts
    add_imported(evidence, texts.values(), folder)
    name_cells(evidence)
    if ledger and timed:
        ledger.stacks = {key: tuple(_untimed(stack, timed))[::-1] for key, stack in ledger.stacks.items()}


def name_cells(evidence: Evidence) -> None:
    """A cell's file is named after its text, so this also serves for what a rerun has added."""
    if not evidence.cells:
        return
    if evidence.ledger:
        evidence.ledger.stacks = _renamed(evidence.ledger.stacks, evidence.cells)
    for function in evidence.code.functions:
        function.chains = _renamed(function.chains, evidence.cells)
    for field in ("assertion", "compiled", "observed"):
        setattr(evidence, field, _renamed(getattr(evidence, field), evidence.cells))


def _renamed(value: Any, names: dict[str, str]) -> Any:
    """Every `file` within the value."""
    if isinstance(value, dict):
        return {key: _renamed(item, names) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_renamed(item, names) for item in value)
    if not isinstance(value, Struct):
        return value
    fields = {name: _renamed(item, names) for name, item in structs.asdict(value).items()}
    if isinstance(file := fields.get("file"), str):
        fields["file"] = names.get(file.rpartition("/")[2], file)
    return structs.replace(value, **fields)


def _named(cells: Sequence[Cell]) -> Iterator[tuple[str, Cell]]:
    """Cells that ran silently share a number. Where all did, as in `ipython FILE.ipynb`, they are counted."""
    has_history, silent = any(cell.is_in_history for cell in cells), Counter[int]()
    for count, cell in enumerate(sorted(cells, key=lambda cell: cell.number), 1):
        silent[cell.number] += not cell.is_in_history
        suffix = f".{silent[cell.number]}" if not cell.is_in_history else ""
        yield f"Cell In[{cell.number}]{suffix}" if has_history else f"Cell In[{count}]", cell


def _timed_body(text: str) -> str | None:
    with contextlib.suppress(ValueError, SyntaxError):
        if found := _TIMED_CELL.fullmatch(text):
            return str(ast.literal_eval(found[1]))
    return None


def _untimed(stack: Stack, bodies: dict[str, str]) -> Iterator[Frame]:
    """Outermost first. A `%%time` cell only calls the magic, which compiles its body under a fixed name."""
    cell = None
    for frame in reversed(stack):
        is_in_body = frame.function == "<module>" or f"def {frame.function}(" in bodies.get(cell or "", "")
        if frame.file in bodies:
            cell, frame = frame.file, structs.replace(frame, file="<%%time>")
        elif cell and frame.file in _TIMED_FILES and is_in_body:
            frame = structs.replace(frame, file=cell)
        yield frame
