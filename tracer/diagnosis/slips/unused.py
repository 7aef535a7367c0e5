"""Numbers that a function is given, and never reads."""

from collections.abc import Iterator
from functools import cache, cached_property

from tracer.diagnosis.slips.slip import Slip
from tracer.source.model import Function
from tracer.source.program import Program
from tracer.source.type_names import scalar_size


class Unused:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._name_in = cache(self._unused_name)

    def slips(self, function: Function) -> Iterator[Slip]:
        if function.parent and (name := self._name_in(function)):
            yield Slip("unused input", (name,))

    def _unused_name(self, function: Function) -> str | None:
        nested = [f for f in function.unit.functions if f is function or f.parent is function]
        targets = {write.target for write in function.writes if write.replaces}
        read = {e.variable for f in nested for s in f.statements for e in s.expressions if e not in targets}
        unread = [v for v in function.all_variables if v not in read and v.function is function]
        owner = self._program.owner(function)
        unread += [field for field in (owner.fields if owner else ()) if field.name not in self._names_read]
        numbers = (
            v for v in unread if not v.type or v.is_constant or (scalar_size(v.type) and not v.is_pointer)
        )
        return next((variable.name for variable in numbers if variable.name.strip("_")), None)

    @cached_property
    def _names_read(self) -> set[str]:
        functions = self._program.functions
        targets = {write.target for function in functions for write in function.writes if write.replaces}
        return {e.name for f in functions for s in f.statements for e in s.expressions if e not in targets}
