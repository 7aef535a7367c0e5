"""Where the members of a global variable lie, for the plain structs whose layout the source alone fixes."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from tracer.session.signatures import Field
from tracer.source.activations import Activation
from tracer.source.constants import constant_value
from tracer.source.model import Unit, Variable
from tracer.source.program import Program
from tracer.source.reaching import Reaching

_MAX_FIELDS = 256
_MAX_DEPTH = 4


class _Unknown(Exception):
    pass


def describe(program: Program, variable: Variable, size: int) -> Field | None:
    """As if it were a pointer to its elements. `size` is the real one, which checks the arithmetic."""
    try:
        each, _, fields = _element(program, variable, 0)
        if each * _count(program, variable) != size:
            return None
    except _Unknown:
        return None
    type = variable.type + ("*" if variable.extents else "&")
    return Field("", 0, 8, type, is_pointer=True, pointee_size=each, pointee=tuple(fields))


def size_of(program: Program, type: str, near: Unit) -> int | None:
    """With nothing to check it against, only where no attribute or pragma may have changed the layout."""
    if (size := program.size_of(type, near)) or program.has_layout_directives:
        return size
    try:
        return _element(program, Variable("", near.top, 0, type), 0)[0]
    except _Unknown:
        return None


def _element(program: Program, variable: Variable, depth: int) -> tuple[int, int, list[Field]]:
    """The size, the alignment and the scalars of one element."""
    unit, type = variable.function.unit, variable.type
    if size := program.size_of(type, unit):
        is_float = type.split()[-1] in ("float", "double")
        return (
            size,
            size & -size,
            [Field("", 0, size, type, is_pointer=variable.is_pointer, is_float=is_float)],
        )
    record = program.record(type, unit)
    if record is None or not record.is_plain or record.bases or not record.fields or depth >= _MAX_DEPTH:
        raise _Unknown
    end, widest, fields = 0, 1, list[Field]()
    for member in record.fields:
        each, alignment, inner = _element(program, member, depth + 1)
        start, count = end + -end % alignment, _count(program, member)
        fields += islice(_placed(member, inner, start, each, count), _MAX_FIELDS)
        end, widest = start + each * count, max(widest, alignment)
    return end + -end % widest, widest, fields[:_MAX_FIELDS]


def _placed(member: Variable, inner: list[Field], start: int, each: int, count: int) -> Iterator[Field]:
    for index in range(count if len(member.extents) < 2 else 0):
        name = f"{member.name}[{index}]" if member.extents else member.name
        for field in inner:
            path = f"{name}.{field.path}" if field.path else name
            yield replace(field, path=path, offset=start + index * each + field.offset)


def _count(program: Program, variable: Variable) -> int:
    count = 1
    for extent in variable.extents:
        length = extent and constant_value(Reaching(program), extent, Activation(variable.function))
        if not length:
            raise _Unknown
        count *= length
    return count
