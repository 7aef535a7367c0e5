"""All the user's files as one program. A file is parsed when a question first needs it."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import filterfalse, takewhile
from typing import TYPE_CHECKING

from tracer.session.places import Frame, is_cell, is_python_file
from tracer.source import notebooks
from tracer.source.builder import TooDeepError
from tracer.source.library import CONTAINERS, LIBRARY_METHODS
from tracer.source.model import Expr, Function, Record, Unit, Variable, Write
from tracer.source.preprocess import Macro, find_macros
from tracer.source.type_names import bare_name, builtin_size

if TYPE_CHECKING:
    from tracer.source.flow import Step

MAX_FILE_CHARACTERS = 300_000
MAX_PARSED_CHARACTERS = 2_000_000
"""Once so much has been parsed, a name is no longer looked for in further files."""


class Program:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self.files = frozenset(texts)
        self._texts = {
            file: re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
            for file, text in texts.items()
            if len(text) <= MAX_FILE_CHARACTERS
        }
        self._cells = list(filter(is_cell, self._texts))  # in the order that they ran
        self._lines: dict[str, list[str]] = {}
        self._units: dict[str, Unit] = {}
        self._mentions: dict[str, list[str]] = {}
        self._callees: dict[Expr, list[Function]] = {}
        self._records: dict[tuple[str, Unit], Record | None] = {}
        self._subscript_calls: dict[Expr, Expr] = {}
        self._parsed = 0
        self.definitions_followed = 0  # by all slices so far
        self.uses: dict[Function, dict[Variable | None, list[Write | Expr]]] = {}  # filled by Reaching
        self.unwritten: set[object] = set()  # likewise
        self.slices: dict[Hashable, tuple[list[Step], int]] = {}  # by `trace`, with their definitions' count

    @property
    def functions(self) -> list[Function]:
        """Those of the files that have been parsed so far."""
        units = (unit for whole in self._units.values() for unit in (whole, *whole.embedded))
        return [function for unit in units for function in (unit.top, *unit.functions)]

    @property
    def cells(self) -> list[Unit]:
        return [self._unit(cell) for cell in self._cells]

    def as_call(self, subscript: Expr) -> Expr:
        """`a[i]` as `a.operator[](i)`."""
        receiver, *parts = subscript.parts
        call = replace(subscript, kind="call", name="operator[]", receiver=receiver, parts=tuple(parts))
        return self._subscript_calls.setdefault(subscript, call)

    def fields_named(self, name: str, near: Unit) -> list[tuple[Record, Variable]]:
        records = (record for unit in self.units_naming(name, near) for record in unit.records.values())
        return [(record, field) for record in records for field in record.fields if field.name == name]

    def line_text(self, file: str, line: int) -> str:
        if file not in self._lines:
            self._lines[file] = self._texts[file].split("\n")
        return "".join(self._lines[file][line - 1 : line]).strip()

    def functions_at(self, frame: Frame) -> list[Function]:
        """The functions whose text includes the frame's line, innermost first."""
        if frame.file not in self._texts or frame.line is None:
            return []
        unit = self._unit(frame.file, frame.language == "python")
        embedded = [u for u in unit.embedded if u.has_true_lines and frame.language != "python"]
        functions = [f for u in (unit, *embedded) for f in u.functions if f.line <= frame.line <= f.end_line]
        return [*reversed(functions), unit.top]

    def units_naming(self, name: str, near: Unit | None = None) -> Iterator[Unit]:
        """The units in which `name` might be declared: `near`, then the others of its language."""
        if near:
            yield near
        if name not in self._mentions:
            word = re.compile(rf"{re.escape(name)}\b")
            files = [*reversed(self._cells), *filterfalse(is_cell, self._texts)]
            self._mentions[name] = [file for file in files if name and word.search(self._texts[file])]
        for file in self._mentions[name]:
            if file in self._units or self._parsed < MAX_PARSED_CHARACTERS:
                whole = self._unit(file)
                for unit in (whole, *whole.embedded):
                    if unit is not near and (near is None or unit.language == near.language):
                        yield unit

    def variable(self, name: Expr) -> Variable | None:
        """The local or global that a name stands for; None for a member of `this` and for the undeclared."""
        if name.variable:
            return name.variable
        function: Function | None = name.function
        if name.function.unit.language == "cpp" and self.field(self.owner(name.function), name.name):
            return None
        while function and name.function.unit.language == "python":
            if name.name in function.variables:
                return function.variables[name.name]
            function = function.parent
        return self.global_variable(name.name, name.function.unit)

    def global_variable(self, name: str, near: Unit) -> Variable | None:
        found = (unit.top.variables.get(name) for unit in self.units_naming(name, near))
        declared = [variable for variable in found if variable]
        defined = [variable for variable in declared if variable.writes] or declared
        is_near = defined and defined[0] is near.top.variables.get(name)
        return defined[0] if len(defined) == 1 or is_near else None

    def owner(self, function: Function) -> Record | None:
        """The class of a method, or of the method around a lambda."""
        this = this_of(function)
        return self.record(this.type, function.unit) if this else None

    def record(self, type: str, near: Unit) -> Record | None:
        if (type, near) not in self._records:
            name = bare_name(self.unaliased(type, near))
            declared = (unit.records[name] for unit in self.units_naming(name, near) if name in unit.records)
            self._records[type, near] = next(declared, None) if name else None
        return self._records[type, near]

    def unaliased(self, type: str, near: Unit) -> str:
        for _ in range(4):
            name = bare_name(type)
            alias = next((u.aliases[name] for u in self.units_naming(name, near) if name in u.aliases), None)
            if alias is None or type.endswith("*"):
                break
            type = alias
        return type

    def size_of(self, type: str, near: Unit) -> int | None:
        return builtin_size(self.unaliased(type, near))

    def lineage(self, record: Record | None) -> list[Record]:
        """A class and its bases."""
        records = [record] if record else []
        for each in records:
            bases = (self.record(base, each.unit) for base in each.bases)
            records += [base for base in bases if base and base not in records]
        return records

    def field(self, record: Record | None, name: str) -> Variable | None:
        records = self.lineage(record)
        return next((field for each in records for field in each.fields if field.name == name), None)

    def type_of(self, expr: Expr, hops: int = 4) -> str:
        """The declared type, where that is easy to find; else nothing."""
        unit = expr.function.unit
        if hops == 0:
            return ""
        if expr.kind == "name" and (variable := self.variable(expr)):
            return self._declared_type(variable, hops)
        if expr.kind == "name":
            return self._member_type(self.owner(expr.function), expr.name)
        if expr.kind == "member":
            return self._member_type(self.record(self.type_of(expr.parts[0], hops - 1), unit), expr.name)
        if expr.kind == "call" and expr.name in ("cuda", "to") and expr.receiver:
            return self.type_of(expr.receiver, hops - 1)
        if compiled := _compiled(expr):
            return self.type_of(compiled, hops - 1)
        if expr.kind == "call" and expr.name == "new" and expr.parts:
            return f"{expr.parts[0].name}*"
        if expr.kind == "index":
            whole = self.type_of(expr.parts[0], hops - 1)
            return whole.partition("<")[2].rpartition(">")[0] or whole.removesuffix("*")
        if expr.kind == "cast" or (expr.kind in ("call", "list") and self.record(expr.name, unit)):
            return expr.name
        results = {callee.result_type for callee in self.callees(expr)} if expr.kind == "call" else set()
        return results.pop() if len(results) == 1 else ""

    def _declared_type(self, variable: Variable, hops: int = 4) -> str:
        if bare_name(variable.type) not in ("", "auto"):
            return variable.type
        value = variable.writes[0].value if variable.writes else None
        return self.type_of(value, hops - 1) if value else ""

    def callee(self, call: Expr) -> Function | None:
        """The user's function that a call runs; None if it is a library's, or one of several."""
        callees = self.callees(call)
        return callees[0] if len(callees) == 1 else None

    def callees(self, call: Expr) -> list[Function]:
        """Each that it may run, as where a template's parameter names the class."""
        if call not in self._callees:
            self._callees[call] = []  # its receiver's type may lead back to it
            fitting = [function for function in self._named(call) if _accepts(function, call)]
            fitting = notebooks.in_force(fitting, call.function) or fitting
            fitting = [f for f in fitting if f.unit is call.function.unit] or fitting
            fitting = [f for f in fitting if f.parent is call.function] or fitting
            if len(fitting) > 1:
                fitting = [f for f in fitting if len(_required(f)) <= len(call.parts)]
            if len(fitting) > 1:
                fitting = [f for f in fitting if self._types_agree(f, call)] or fitting
            overloads = {(f.owner, f.unit, *(p.type for p in f.parameters)): f for f in fitting}
            self._callees[call] = list(overloads.values())
        return self._callees[call]

    def _named(self, call: Expr) -> list[Function]:
        unit = call.function.unit
        if record := self.record(call.name, unit):
            constructors = self.methods(record, record.name if unit.language == "cpp" else "__init__")
            if self.copied(call):
                return [f for f in constructors if [bare_name(p.type) for p in f.parameters] == [record.name]]
            return constructors
        if functor := self.record(self._called_type(call), unit):
            operators = ("operator()", "__call__", "forward")
            return next(filter(None, (self.methods(functor, name) for name in operators)), [])
        if not call.name or call.text.startswith(("std::", "thrust::", "cub::")):
            return []
        name = self._function_behind(call)
        functions = [f for u in self.units_naming(name, unit) for f in u.functions if f.name == name]
        receiver = call.receiver
        if receiver is None and unit.language == "cpp":
            return self.methods(self.owner(call.function), call.name) or functions
        if receiver is None:
            return [function for function in functions if not function.owner]
        type = self.type_of(receiver)
        if record := self.record(type, unit):
            return self.methods(record, call.name)
        if receiver.kind == "name" and unit.language == "python" and not self.variable(receiver):  # a module
            return [f for f in functions if not f.owner and f.unit.file.endswith(f"{receiver.name}.py")]
        is_library = "std::" in type or call.name in LIBRARY_METHODS
        return [] if is_library else [function for function in functions if function.owner]

    def _function_behind(self, call: Expr) -> str:
        """After `fast = torch.compile(step)`, a call of `fast` runs `step`."""
        is_plain = call.function.unit.language == "python" and not call.receiver
        variable = self.variable(call) if is_plain else None
        compiled = _compiled(variable.only_value) if variable and variable.only_value else None
        return compiled.name if compiled and compiled.kind == "name" else call.name

    def copied(self, call: Expr) -> Expr | None:
        """The `a` of `Plane(a)`, where `a` is a Plane."""
        unit = call.function.unit
        record = self.record(call.name, unit) if len(call.parts) == 1 and unit.language == "cpp" else None
        return call.parts[0] if record and self.record(self.type_of(call.parts[0]), unit) is record else None

    def _called_type(self, call: Expr) -> str:
        """The class of the object that `model(x)` or `self.layer(x)` calls."""
        if call.receiver:
            return self._member_type(self.record(self.type_of(call.receiver), call.function.unit), call.name)
        variable = self.variable(call)
        return self._declared_type(variable) if variable else ""

    def _member_type(self, record: Record | None, name: str) -> str:
        if (field := self.field(record, name)) and field.type:
            return field.type
        writes = [write for constructor in self.methods(record, "__init__") for write in constructor.writes]
        made = [w.value for w in writes if w.target.kind == "member" and w.target.name == name]
        return made[0].name if len(made) == 1 and made[0] and made[0].kind == "call" else ""

    def methods(self, record: Record | None, name: str) -> list[Function]:
        for each in self.lineage(record):
            units = self.units_naming(each.name, each.unit)
            if found := [
                f for unit in units for f in unit.functions if (f.owner, f.name) == (each.name, name)
            ]:
                return found
        return []

    def _types_agree(self, function: Function, call: Expr) -> bool:
        types = ["int" if part.kind == "number" else self.type_of(part) for part in call.parts]
        return all(
            not type or _family(type) == _family(parameter.type)
            for type, parameter in zip(types, function.parameters, strict=False)
        )

    @cached_property
    def has_layout_directives(self) -> bool:
        """The parser is not shown these."""
        return any("__align__" in text or "pragma pack" in text for text in self._texts.values())

    @cached_property
    def _header_macros(self) -> list[Macro]:
        headers = [text for file, text in self._texts.items() if re.search(r"\.(cuh|h|hh|hpp|inl)$", file)]
        return [macro for text in headers for macro in find_macros(text)]

    def _unit(self, file: str, is_python: bool = False) -> Unit:
        if file not in self._units:
            self._parsed += len(self._texts[file])
            unit = Unit(file, "python" if is_python or is_python_file(file) else "cpp")
            if is_cell(file):
                notebooks.follow(unit, [self._unit(cell) for cell in takewhile(file.__ne__, self._cells)])
            try:
                self._read(unit)
            except (TooDeepError, RecursionError):
                unit = Unit(file, unit.language)
            self._units[file] = unit
            for each in (unit, *unit.embedded):
                self._type_member_initialisers(each)
        return self._units[file]

    def _type_member_initialisers(self, unit: Unit) -> None:
        """Whether `: size(n)` copies n or constructs from it depends on a type declared elsewhere."""
        for function in unit.functions:
            for write in (write for write in function.writes if write.kind == "constructor" and write.value):
                field, value = self.field(self.owner(function), write.target.name), write.value
                type = field.type if field else ""
                is_class = bare_name(type) in CONTAINERS or self.record(type, unit)
                if value and is_class and not type.endswith(("*", "&")):
                    value.name = bare_name(type)
                elif value and len(value.parts) == 1:
                    write.value = value.parts[0]

    def _read(self, unit: Unit) -> None:
        if unit.language == "python":
            from tracer.source.python import read_python

            read_python(unit, self._texts[unit.file])
        else:
            from tracer.source.cpp import read_cpp

            read_cpp(unit, self._texts[unit.file], self._header_macros)


def this_of(function: Function) -> Variable | None:
    return function.this or (this_of(function.parent) if function.parent else None)


def _compiled(expr: Expr) -> Expr | None:
    """The `model` of `torch.compile(model)`."""
    is_compiling = expr.kind == "call" and expr.text.startswith("torch.compile(")
    return expr.argument(0, "model") if is_compiling else None


def _required(function: Function) -> list[Variable]:
    return [p for p in function.parameters if p.default is None and not p.is_pack]


def _accepts(function: Function, call: Expr) -> bool:
    """Too few arguments are no objection where a prototype elsewhere may hold the defaults."""
    parameters = function.parameters
    if function.is_constructor and function.unit.language == "cpp" and not call.parts:
        return not _required(function)
    return len(call.positional) <= len(parameters) or any(p.is_pack for p in parameters)


def _family(type: str) -> str:
    """Numbers convert into one another, so they cannot tell overloads apart."""
    return "*" if type.endswith("*") else "number" if builtin_size(type.rstrip("&")) else bare_name(type)
