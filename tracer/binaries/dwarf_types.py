"""Flattens a DWARF type into the scalars and pointers that make it up."""

import math
import re
from collections.abc import Iterator
from itertools import islice, product

from elftools.dwarf.die import DIE
from msgspec.structs import replace

from tracer.session.signatures import Field, Parameter

MAX_FIELDS = 512
"""Of one argument; a pointee gets a share that shrinks with each level."""
MAX_POINTEE_FIELDS = (64, 16, 8)
_MAX_LISTED_ELEMENTS = 32

# Only a template's stub keeps the names of its parameters.
_MADE_UP_NAME = re.compile(r"__cuda_\d+|__par\d+|__T\d+|.*#\d+")
_QUALIFIERS = {"DW_TAG_const_type": "const", "DW_TAG_volatile_type": "volatile"}
_TRANSPARENT = {*_QUALIFIERS, "DW_TAG_restrict_type", "DW_TAG_atomic_type", "DW_TAG_typedef"}
_POINTERS = {"DW_TAG_pointer_type": "*", "DW_TAG_reference_type": "&", "DW_TAG_rvalue_reference_type": "&&"}
_RECORDS = {"DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type"}
_FLOAT, _SIGNED, _SIGNED_CHAR = 4, 5, 6  # DW_ATE_*
_FLOAT_RECORDS = {"__half", "__nv_bfloat16"}
_SPELLINGS = {
    "short int": "short",
    "long int": "long",
    "long long int": "long long",
    "short unsigned int": "unsigned short",
    "long unsigned int": "unsigned long",
    "long long unsigned int": "unsigned long long",
}


def describe_parameter(parameter: DIE, by_reference: bool = False) -> Parameter:
    """Paths lead from the argument to a member, so that of a plain scalar or pointer is empty.

    With `by_reference`, a reference stands for an object that the kernel gets by value.
    """
    name, type = _name(parameter), referent(parameter)
    if by_reference and type and type.tag == "DW_TAG_reference_type":
        type = referent(type)
    fields = islice(_fields(type, "", 0, 0), MAX_FIELDS)
    return Parameter(None if _MADE_UP_NAME.fullmatch(name or "") else name, _spell(type), tuple(fields))


def referent(entry: DIE, attribute: str = "DW_AT_type") -> DIE | None:
    return entry.get_DIE_from_attribute(attribute) if attribute in entry.attributes else None


def _fields(declared: DIE | None, path: str, offset: int, level: int) -> Iterator[Field]:
    type = _underlying(declared)
    size = _size(type)
    if type is None or not size:
        return
    if type.tag in _POINTERS:
        target = referent(type)
        pointee: tuple[Field, ...] = ()
        if level < len(MAX_POINTEE_FIELDS):
            pointee = tuple(islice(_fields(target, "", 0, level + 1), MAX_POINTEE_FIELDS[level]))
        yield Field(
            path, offset, size, _spell(declared), is_pointer=True, pointee_size=_size(target), pointee=pointee
        )
    elif type.tag == "DW_TAG_array_type":
        element = referent(type)
        extents = _extents(type)
        if math.prod(extents) > _MAX_LISTED_ELEMENTS:
            first = _fields(element, path + "[]", offset, level)
            yield from (replace(f, count=math.prod(extents), stride=_size(element) or 0) for f in first)
            return
        for position, index in enumerate(product(*map(range, extents))):
            subscripts = "".join(f"[{i}]" for i in index)
            yield from _fields(element, path + subscripts, offset + position * (_size(element) or 0), level)
    elif type.tag in _RECORDS and _name(type) not in _FLOAT_RECORDS:
        for member in type.iter_children():
            start = 0 if type.tag == "DW_TAG_union_type" else _number(member, "DW_AT_data_member_location")
            if start is not None and _is_data(member):
                inner = ".".join(filter(None, (path, _name(member))))
                yield from _fields(referent(member), inner, offset + start, level)
    else:
        encoding = _number(type, "DW_AT_encoding")
        is_float = encoding == _FLOAT or type.tag in _RECORDS
        yield Field(path, offset, size, _spell(declared), encoding in (_SIGNED, _SIGNED_CHAR), is_float)


def _is_data(member: DIE) -> bool:
    """Static members and bit fields have no bytes of their own in the object."""
    is_special = "DW_AT_declaration" in member.attributes or "DW_AT_bit_size" in member.attributes
    return member.tag in ("DW_TAG_member", "DW_TAG_inheritance") and not is_special


def _underlying(type: DIE | None) -> DIE | None:
    return _underlying(referent(type)) if type and type.tag in _TRANSPARENT else type


def _size(declared: DIE | None) -> int | None:
    type = _underlying(declared)
    if type is None:
        return None
    if type.tag == "DW_TAG_array_type":
        return math.prod(_extents(type)) * (_size(referent(type)) or 0) or None
    return 8 if type.tag in _POINTERS else _number(type, "DW_AT_byte_size")


def _extents(array: DIE) -> list[int]:
    bounds = [
        (_number(each, "DW_AT_count"), _number(each, "DW_AT_upper_bound")) for each in array.iter_children()
    ]
    return [count or (0 if last is None else last + 1) for count, last in bounds]


def _spell(type: DIE | None) -> str:
    if type is None:
        return "void"
    if (name := _name(type)) and name != "type":  # a trait's result, such as that of a lambda's capture
        return _SPELLINGS.get(name, name)
    inner = _spell(referent(type))
    if type.tag in _POINTERS:
        return inner + _POINTERS[type.tag]
    if type.tag in _QUALIFIERS:
        qualifier = _QUALIFIERS[type.tag]
        if inner.endswith("&"):  # gcc calls a reference member const
            return inner
        return f"{inner} {qualifier}" if inner.endswith("*") else f"{qualifier} {inner}"
    if type.tag == "DW_TAG_array_type":
        return inner + "".join(f"[{extent}]" for extent in _extents(type))
    if type.tag == "DW_TAG_subroutine_type":
        return f"{inner}(...)"
    return inner if type.tag in _TRANSPARENT else "(unnamed)"


def _name(entry: DIE) -> str | None:
    name = entry.attributes.get("DW_AT_name")
    return name.value.decode(errors="replace") if name and isinstance(name.value, bytes) else None


def _number(entry: DIE, attribute: str) -> int | None:
    found = entry.attributes.get(attribute)
    return found.value if found and isinstance(found.value, int) else None
