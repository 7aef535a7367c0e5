"""Numbers that a function is given, and never reads."""

from collections.abc import Iterator
from functools import cache, cached_property

from tracer.diagnosis.slips.slip import Slip
from tracer.source.model import Function, Variable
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
        imposed = function.parameters if self._is_called_by_a_library(function) else ()
        unread = [v for v in function.all_variables if v not in read and v.function is function]
        unread = [v for v in unread if v not in imposed and not _only_holds_a_place(v)]
        owner = self._program.owner(function)
        unread += [field for field in (owner.fields if owner else ()) if field.name not in self._names_read]
        numbers = (
            v for v in unread if not v.type or v.is_constant or (scalar_size(v.type) and not v.is_pointer)
        )
        return next((variable.name for variable in numbers if variable.name.strip("_")), None)

    def _is_called_by_a_library(self, function: Function) -> bool:
        """Such a method, like `training_step`, must take whatever it is passed."""
        is_method = function.unit.language == "python" and function.owner and not function.is_constructor
        return bool(is_method) and function.name != "forward" and function.name not in self._names_read

    @cached_property
    def _names_read(self) -> set[str]:
        functions = self._program.functions
        targets = {write.target for function in functions for write in function.writes if write.replaces}
        return {e.name for f in functions for s in f.statements for e in s.expressions if e not in targets}


def _only_holds_a_place(variable: Variable) -> bool:
    """As `name` does in `name, label = row`."""
    value = variable.only_value
    return value is not None and value.name == "unpack" and len(value.parts) == 2
