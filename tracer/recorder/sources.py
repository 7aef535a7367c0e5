"""Reads what startup/tracer_guest/sources.py saves of a notebook's cells and of compiled graphs."""

import json
from pathlib import Path

import msgspec


class LiveCell(msgspec.Struct):
    file: str
    number: int
    text: str  # as it was compiled, with each magic turned into a call
    is_in_history: bool  # a cell that is run silently has no number of its own


class Trace(msgspec.Struct, frozen=True):
    """Where Dynamo met an operator."""

    text: str  # as a traceback
    module: int | None  # the id of the innermost torch.nn.Module


class LiveSources(msgspec.Struct):
    cells: list[LiveCell] = []
    traces: list[dict[str, Trace]] = []  # for each of Dynamo's graphs, by the names of its nodes
    listings: dict[str, str] = {}  # Inductor's graphs as text, by the stem of their generated file


def read_live_sources(folder: Path, pid: int) -> LiveSources:
    """Empty if the program has none, or could not be asked."""
    try:
        # msgspec's own decoder refuses the surrogates that a path may hold.
        return msgspec.convert(json.loads((folder / f"{pid}.sources").read_bytes()), LiveSources)
    except (OSError, ValueError, msgspec.ValidationError):
        return LiveSources()
