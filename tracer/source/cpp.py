"""Reads the declarations and statements of a CUDA C++ file."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from tracer.source.builder import Span
from tracer.source.cpp_expressions import ExpressionReader, text_of
from tracer.source.model import Block, Expr, Record, StepKind, Unit, Variable
from tracer.source.preprocess import GLOBAL, SHARED, Macro, as_plain_cpp, find_macros
from tracer.source.type_names import bare_name, builtin_size

_CPP = Language(tree_sitter_cpp.language())
_RECORDS = {"struct_specifier", "class_specifier", "union_specifier"}
_CHANGES_LAYOUT = re.compile(r"\b(union|virtual|alignas|__attribute__)\b|\w\s*:\s*\d")
_EXITS = {"return_statement": "return", "break_statement": "break", "continue_statement": "continue"}


def read_cpp(unit: Unit, text: str, included: Iterable[Macro] = ()) -> None:
    """Fills `unit`. `included` are the macros of other files."""
    reader, macros = _Reader(unit), list(find_macros(text))
    for macro in macros:
        reader.read_macro(macro)
    reader.read(_parse(as_plain_cpp(text, [*included, *macros])))


def _parse(text: str) -> Node:
    return Parser(_CPP).parse(text.encode(errors="replace")).root_node


@dataclass
class _Declarator:
    """What C's inside-out syntax says about one name."""

    name: Node | None = None
    suffix: str = ""  # the stars and ampersands
    extents: list[Node | None] = field(default_factory=list)
    parameters: Node | None = None
    value: Node | None = None

    @classmethod
    def of(cls, node: Node | None) -> "_Declarator":
        found = cls()
        while node and node.type.endswith("declarator") and node.type != "structured_binding_declarator":
            inner = node.child_by_field_name("declarator")
            match node.type.removeprefix("abstract_").removesuffix("_declarator"):
                case "init":
                    found.value = node.child_by_field_name("value")
                case "pointer":
                    found.suffix += "*"
                case "array":
                    found.extents.insert(0, node.child_by_field_name("size"))
                case "function":
                    found.parameters = node.child_by_field_name("parameters")
                case kind:
                    found.suffix += "&" if kind == "reference" else ""
                    inner = next(iter(node.named_children), None)
            node = inner
        found.name = node
        return found


def _specifiers(declaration: Node) -> set[str]:
    return {
        text_of(c) for c in declaration.children if c.type in ("type_qualifier", "storage_class_specifier")
    }


def _type_text(declaration: Node) -> str:
    type = declaration.child_by_field_name("type")
    if type and type.child_by_field_name("body"):
        type = type.child_by_field_name("name")
    return ("const " if "const" in _specifiers(declaration) else "") + text_of(type)


def _template_parameters(definition: Node) -> tuple[str, ...]:
    listed = definition.parent.child_by_field_name("parameters") if definition.parent else None
    names = (text_of(parameter).partition("=")[0] for parameter in listed.named_children) if listed else ()
    return tuple(map(bare_name, names))


class _Reader(ExpressionReader):
    record: Record | None = None

    def read(self, node: Node | None) -> None:
        if node is None:
            return
        match node.type:
            case "function_definition":
                self._function(node)
            case kind if kind in _RECORDS:
                self._record(node, text_of(node.child_by_field_name("name")))
            case "enumerator":
                self.begin(*self.lines(node))
                value = self.child(node, "value")
                constant = self.declare(text_of(node.child_by_field_name("name")), value.line)
                constant.is_constant = True
                self.write(self.mention(constant, constant.line), value, "constant")
            case "alias_declaration":
                self.unit.aliases[text_of(node.named_children[0])] = text_of(node.named_children[-1])
            case "type_definition":
                self._typedef(node)
            case "declaration" | "field_declaration":
                self._declaration(node)
            case "if_statement" | "switch_statement":
                with self.scope():
                    self._branch(node)
            case "for_statement" | "for_range_loop" | "while_statement" | "do_statement":
                with self.scope():
                    self._loop(node)
            case "case_statement" | "catch_clause" | "preproc_if" | "preproc_ifdef" if self.function.parent:
                self._optional(node)
            case "compound_statement" if self.function.parent:
                with self.scope():
                    self._read_all(node)
            case kind if kind in _EXITS:
                self._exit(node)
            case "expression_statement":
                for child in node.named_children:
                    self._expression_statement(child)
            case kind if kind.endswith("_expression"):  # left loose by a syntax error
                self._expression_statement(node)
            case _:
                self._read_all(node)

    def read_macro(self, macro: Macro) -> None:
        """Reads a macro whose body is an expression as the constant or function that it stands for."""
        if macro.parameters is None:
            self.unit.aliases[macro.name] = macro.body
            code = f"const auto {macro.name} = {macro.body};"
        else:
            parameters = ", ".join(f"auto {name}" for name in macro.parameters)
            code = f"auto {macro.name}({parameters}) {{ return {macro.body}; }}"
        if not macro.is_self_contained:
            self.unit.ambiguous_names.add(macro.name)
        if not macro.must_expand and not (tree := _parse(code)).has_error:
            with self._starting_at(macro.line + self.unit.first_line - 1):
                self.read(tree)

    def read_lambda(self, node: Node, name: str) -> Expr:
        span = self.span(node)
        with self.defining(name, span) as function:
            self._parameters(_Declarator.of(node.child_by_field_name("declarator")).parameters)
            self.read(node.child_by_field_name("body"))
        return self.closure(function, span)

    def _read_all(self, node: Node) -> None:
        for child in node.named_children:
            self.read(child)

    @contextmanager
    def _starting_at(self, line: int) -> Iterator[None]:
        outer, self.first_line = self.first_line, line
        yield
        self.first_line = outer

    def _function(self, node: Node) -> None:
        declarator = _Declarator.of(node.child_by_field_name("declarator"))
        spelling, body = text_of(declarator.name), node.child_by_field_name("body")
        if body is None:
            return
        if self.function.parent and not self.record:  # a macro that takes a block, such as a loop
            self._optional(body)
            return
        scope = bare_name(spelling.rpartition("::")[0])
        name = spelling if spelling.startswith("operator") else bare_name(spelling)
        record, self.record = self.record, None
        with self.defining(name, Span(spelling, *self.lines(node))) as function:
            function.is_kernel = GLOBAL in _specifiers(node)
            function.result_type = _type_text(node) + declarator.suffix
            function.template_parameters = _template_parameters(node)
            function.owner = record.name if record else scope or None
            function.is_constructor = function.owner == name
            if function.owner:
                function.this = self.declare("this", function.line, function.owner)
            self._parameters(declarator.parameters)
            for child in node.named_children:
                if child.type == "field_initializer_list":
                    self._member_initialisers(child)
            self.read(body)
        self.record = record

    def _parameters(self, parameters: Node | None) -> None:
        for node in parameters.named_children if parameters else []:
            declarator = _Declarator.of(node.child_by_field_name("declarator"))
            if declarator.extents:
                declarator.suffix, declarator.extents = declarator.suffix.rstrip("&") + "*", []
            if text_of(node) != "void":
                parameter = self._variable(node, declarator)
                parameter.is_pack = node.type == "variadic_parameter_declaration"
                if default := node.child_by_field_name("default_value"):
                    parameter.default = self.expression(default)
                self.function.parameters.append(parameter)

    def _member_initialisers(self, initialisers: Node) -> None:
        for node in initialisers.named_children:
            if node.named_child_count < 2:
                continue
            span, arguments = self.span(node), node.named_children[-1]
            name = bare_name(text_of(node.named_children[0]))
            self.begin(span.line, span.end_line)
            value = self.construction(name, arguments, span)  # the member's type is looked up later
            this = self.make("name", span, "this")
            member = self.make("member", Span(name, span.line, span.line), name, [this])
            self.write(member, value, "constructor")

    def _record(self, node: Node, name: str) -> None:
        if body := node.child_by_field_name("body"):
            outer, self.record = self.record, Record(bare_name(name), self.unit)
            self.record.template_parameters = _template_parameters(node)
            self.record.is_plain = not _CHANGES_LAYOUT.search(text_of(node))
            self.unit.records.setdefault(self.record.name, self.record)
            for clause in (child for child in node.children if child.type == "base_class_clause"):
                bases = [base for base in clause.named_children if base.type != "access_specifier"]
                self.record.bases = [bare_name(text_of(base)) for base in bases]
            self._read_all(body)
            self.record = outer

    def _typedef(self, node: Node) -> None:
        declarator = _Declarator.of(node.child_by_field_name("declarator"))
        type, name = node.child_by_field_name("type"), text_of(declarator.name)
        if type and type.type in _RECORDS:
            self._record(type, text_of(type.child_by_field_name("name")) or name)
        if _type_text(node) and not declarator.extents:
            self.unit.aliases[name] = _type_text(node) + declarator.suffix

    def _variable(self, declaration: Node, declarator: _Declarator, is_field: bool = False) -> Variable:
        name, line = bare_name(text_of(declarator.name)), self.lines(declarator.name or declaration)[0]
        extents = tuple(self.expression(size) if size else None for size in declarator.extents)
        type, specifiers = _type_text(declaration) + declarator.suffix, _specifiers(declaration)
        variable = Variable(name, self.function, line, type) if is_field else self.declare(name, line, type)
        variable.extents = extents
        variable.is_constant = bool(specifiers & {"const", "constexpr"}) and not declarator.suffix
        variable.is_shared, variable.is_extern = SHARED in specifiers, "extern" in specifiers
        variable.is_static = "static" in specifiers
        return variable

    def _declaration(self, node: Node, kind: StepKind = "initialiser") -> None:
        self.read(node.child_by_field_name("type"))
        self.begin(*self.lines(node))
        is_local = self.function.parent is not None and self.record is None
        record = None if "static" in _specifiers(node) else self.record
        defaults = set(node.children_by_field_name("default_value"))
        for child in node.children_by_field_name("declarator"):
            declarator = _Declarator.of(child)
            following = child.next_named_sibling
            if following in defaults:
                declarator.value = following
            if declarator.parameters and not is_local:
                continue
            value = self._initial_value(_type_text(node), declarator)
            if declarator.name and declarator.name.type == "structured_binding_declarator":
                self._bind_names(declarator.name, value, kind)
                continue
            variable = self._variable(node, declarator, is_field=record is not None)
            if record:
                variable.default = value
                record.fields.append(variable)
            elif value or not variable.is_extern:
                self.write(self.mention(variable, variable.line), value, kind if is_local else "constant")

    def _initial_value(self, type: str, declarator: _Declarator) -> Expr | None:
        node, name = declarator.value, declarator.name
        type = "" if declarator.extents else type.removeprefix("const ") + declarator.suffix
        if node is None and declarator.parameters:
            # Without knowing the types, the grammar takes `Grid grid(a * b)` for a function's declaration.
            tree = _parse(f"new T{(declarator.parameters.text or b'').decode(errors='replace')};")
            if tree.has_error:
                return None
            with self._starting_at(self.lines(declarator.parameters)[0]):
                return self.construction(type, tree.named_children[0].named_children[0].named_children[-1])
        if node is None:
            has_constructor = name and type and not builtin_size(type) and self.record is None
            return self.make("call", self.span(name), bare_name(type)) if name and has_constructor else None
        if node.type == "lambda_expression":
            return self.read_lambda(node, text_of(name))
        if node.type in ("argument_list", "initializer_list"):
            return self.construction(type, node)
        return self.expression(node)

    def _bind_names(self, names: Node, value: Expr | None, kind: StepKind) -> None:
        for index, name in enumerate(names.named_children):
            variable = self.declare(text_of(name), self.lines(name)[0])
            self.write(self.mention(variable, variable.line), value and self.position(value, index), kind)

    def _condition(self, node: Node) -> Expr | None:
        clause = node.child_by_field_name("condition")
        if clause and clause.type == "condition_clause":
            self.read(clause.child_by_field_name("initializer"))
            clause = clause.child_by_field_name("value")
        if clause is None:
            return None
        self.begin(*self.lines(clause))
        if clause.type != "declaration":
            return self.expression(clause)
        value = self.child(clause, "value")
        variable = self._variable(clause, _Declarator.of(clause.child_by_field_name("declarator")))
        self.write(self.mention(variable, variable.line), value, "initialiser")
        return self.mention(variable, variable.line)

    def _branch(self, node: Node) -> None:
        condition = self._condition(node)
        self.read(node.child_by_field_name("body"))  # a switch's: each case is a block
        for arm in ("consequence", "alternative"):
            if body := node.child_by_field_name(arm):
                with self.inside(Block(None, *self.lines(body), condition, is_else=arm == "alternative")):
                    self.read(body)

    def _optional(self, node: Node) -> None:
        """Code that may or may not run, under no condition that could be shown."""
        with self.inside(Block(None, *self.lines(node))):
            self._read_all(node)

    def _loop(self, node: Node) -> None:
        writes, start = self.function.writes, node.child_by_field_name("initializer")
        before = len(writes)
        if start and start.type == "declaration":
            self._declaration(start, "loop")
        elif start:
            self._loop_clause(start)
        with self.inside(Block(None, *self.lines(node), is_loop=True)) as loop:
            if node.type == "for_range_loop":
                self._range_variable(node)
            head, first = writes[before:], len(writes)
            loop.condition = self._condition(node)
            self.read(node.child_by_field_name("body"))
            before = len(writes)
            if update := node.child_by_field_name("update"):
                self._loop_clause(update)
            tested = [expr.variable for expr in loop.condition.walk()] if loop.condition else []
            stepped = [w for w in writes[first:] if w.statement.block is loop and w.target.variable in tested]
            counters = (write.target.variable for write in (*writes[before:], *head, *stepped))
            loop.counter = next(filter(None, counters), None)

    def _loop_clause(self, node: Node) -> None:
        self.write_kind = "loop"
        self._expression_statement(node)
        self.write_kind = "assignment"

    def _range_variable(self, loop: Node) -> None:
        self.begin(self.block.line, self.block.line)
        items, declarator = self.child(loop, "right"), _Declarator.of(loop.child_by_field_name("declarator"))
        item = self.make("index", Span(items.text, items.line, items.end_line), "unpack", [items])
        if declarator.name and declarator.name.type == "structured_binding_declarator":
            self._bind_names(declarator.name, item, "loop")
        else:
            self.write(self.mention(self._variable(loop, declarator), item.line), item, "loop")

    def _exit(self, node: Node) -> None:
        self.begin(*self.lines(node))
        self.function.returns += [self.expression(child) for child in node.named_children]
        self.block.leaves_by = _EXITS[node.type]

    def _expression_statement(self, node: Node) -> None:
        self.begin(*self.lines(node))
        expr = self.expression(node)
        if node.type != "assignment_expression":
            self.statement.discarded = expr.uncast()
        while node.type == "binary_expression" and expr.name == ">>" and len(expr.parts) == 2:
            expr, target = expr.parts  # read from a stream
            self.write(target, None, "assignment")
