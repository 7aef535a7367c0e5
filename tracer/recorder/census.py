"""Reads what startup/tracer_guest/census.py saves of a program's arrays and modules."""

import json
from pathlib import Path
from typing import NamedTuple

import msgspec

from tracer.errors import LedgerError
from tracer.session.tensors import Module, Tensor


class Holder(NamedTuple):
    file: str  # of the frame; empty for a module's attribute
    name: str
    depth: int  # 1 for the variable itself


class LiveArray(msgspec.Struct):
    tensor: Tensor  # named if it is a parameter or a buffer
    holders: list[Holder]  # innermost frame first


class Census(msgspec.Struct):
    arrays: list[LiveArray]
    modules: dict[int, Module]  # by id


def read_census(folder: Path, pid: int) -> Census | None:
    try:
        # msgspec's own decoder refuses the surrogates that a path may hold.
        return msgspec.convert(json.loads((folder / f"{pid}.census").read_bytes()), Census, str_keys=True)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise LedgerError(f"cannot read the census: {error}") from error
