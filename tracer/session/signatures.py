"""The names and types of a kernel's arguments."""

from __future__ import annotations

from msgspec import Struct


class Field(Struct, frozen=True, omit_defaults=True):
    """A scalar or a pointer: a whole argument, or a member of one at any depth."""

    path: str  # "count", "volume.voxels", "rows[2]"; empty for a pointee that is itself a scalar
    offset: int  # from the start of the argument or of the pointee
    size: int
    type: str
    signed: bool = False
    is_float: bool = False
    is_pointer: bool = False  # references too
    pointee_size: int | None = None
    pointee: tuple[Field, ...] = ()  # the members of what it points to, a few levels deep
    # A long array has one field for all its elements, with "[]" in the path where the index goes.
    count: int = 1
    stride: int = 0


class Parameter(Struct, frozen=True, omit_defaults=True):
    name: str | None
    type: str
    fields: tuple[Field, ...] = ()


Signature = tuple[Parameter, ...]
