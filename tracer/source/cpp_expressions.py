"""Reduces tree-sitter's C++ expressions to the common form."""

import re
from abc import ABC, abstractmethod

from tree_sitter import Node

from tracer.source.builder import Builder, Span
from tracer.source.model import Expr, StepKind, Unit
from tracer.source.preprocess import LAUNCH
from tracer.source.type_names import bare_name, scalar_size

_NAMES = {"identifier", "field_identifier", "qualified_identifier", "template_function", "type_identifier"}
_LITERALS = {"string_literal", "raw_string_literal", "concatenated_string", "char_literal", "true", "false"}
_CASTS = {"static_cast", "reinterpret_cast", "const_cast", "dynamic_cast"}
_INTEGER = re.compile(r"([-+]?)(0x[0-9a-f]{1,32}|0b[01]{1,128}|\d{1,30})[ulz]*")


def text_of(node: Node | None) -> str:
    return " ".join(node.text.decode(errors="replace").split()) if node and node.text else ""


class ExpressionReader(Builder, ABC):
    def __init__(self, unit: Unit) -> None:
        super().__init__(unit)
        self.first_line = unit.first_line  # of the tree being read
        self.write_kind: StepKind = "assignment"

    @abstractmethod
    def read_lambda(self, node: Node, name: str) -> Expr: ...

    def span(self, node: Node) -> Span:
        return Span(text_of(node), *self.lines(node))

    def lines(self, node: Node) -> tuple[int, int]:
        return node.start_point[0] + self.first_line, node.end_point[0] + self.first_line

    def child(self, node: Node, field: str) -> Expr:
        child = node.child_by_field_name(field)
        return self.expression(child) if child else self.make("operation", self.span(node))

    def expression(self, node: Node) -> Expr:
        span = self.span(node)
        operator = text_of(node.child_by_field_name("operator"))
        match node.type:
            case kind if kind in _NAMES:
                return self.make("name", span, bare_name(span.text))
            case kind if kind in _LITERALS:
                return self.make("literal", span)
            case "null":
                return self.make("number", span, "0")
            case "number_literal":
                return self._number(span)
            case "this":
                return self.make("address", span, parts=[self.make("name", span, "this")])
            case "parenthesized_expression" if node.named_child_count == 1:
                return self.expression(node.named_children[0])
            case "field_expression":
                return self.make("member", span, _member_name(node), [self._object(node)])
            case "subscript_expression":
                base, subscripts = self.child(node, "argument"), node.named_children[-1].named_children
                return self.make("index", span, parts=[base, *map(self.expression, subscripts)])
            case "pointer_expression":
                operand = self.child(node, "argument")
                return self.make("address" if operator == "&" else "index", span, parts=[operand])
            case "cast_expression":
                type = text_of(node.child_by_field_name("type"))
                return self.make("cast", span, type, [self.child(node, "value")])
            case "sizeof_expression":
                return self.make("sizeof", span, span.text.removeprefix("sizeof").strip("() "))
            case "conditional_expression":
                arms = [self.child(node, field) for field in ("condition", "consequence", "alternative")]
                return self.make("choice", span, parts=arms)
            case "assignment_expression":
                value, target = self.child(node, "right"), self.child(node, "left")
                self.write(target, value, self.write_kind, operator == "=", operator[:-1])
                return value
            case "update_expression":
                target = self.child(node, "argument")
                self.write(target, None, self.write_kind, replaces=False)
                return target
            case "call_expression":
                return self._call(node, span)
            case "new_expression":
                return self._new(node, span)
            case "initializer_list":
                return self.construction("", node)
            case "compound_literal_expression":
                type = text_of(node.named_children[0])
                made = self.construction(type, node.named_children[-1], span)
                return self.make("cast", span, type, [made]) if scalar_size(type) else made
            case "parameter_pack_expansion":
                return self.make("pack", span, parts=[self.child(node, "pattern")])
            case "lambda_expression":
                return self.read_lambda(node, "")
        return self.make("operation", span, operator, [self.expression(c) for c in node.named_children])

    def construction(self, type: str, arguments: Node, span: Span | None = None) -> Expr:
        """`type(arguments)` or `type{arguments}`."""
        labels: list[str | None] = []
        parts = []
        for item in arguments.named_children:
            designated = item.type == "initializer_pair"
            labels.append(text_of(item.named_children[0]).lstrip(".") if designated else None)
            parts.append(self.child(item, "value") if designated else self.expression(item))
        if len(parts) == 1 and (scalar_size(type) or type.endswith("&") or type == "auto"):
            return parts[0]
        span = span or self.span(arguments)
        if arguments.type != "initializer_list":
            return self.make("call", span, bare_name(type), parts)
        braces = self.make("list", span, bare_name(type), parts, labels=labels)
        if type:  # it may call a constructor
            self.function.calls.append(braces)
        return braces

    def _number(self, span: Span) -> Expr:
        integer = _INTEGER.fullmatch(span.text.replace("'", "").lower())
        if not integer:
            return self.make("literal", span)
        sign, digits = integer.groups()
        base = {"0x": 16, "0b": 2}.get(digits[:2], 8 if re.fullmatch("0[0-7]+", digits) else 10)
        return self.make("number", span, str(int(sign + digits, base)))

    def _object(self, access: Node) -> Expr:
        """The `a` of `a.b`, or the `*a` of `a->b`."""
        base = self.child(access, "argument")
        if text_of(access.child_by_field_name("operator")) != "->":
            return base
        if base.kind == "address":
            return base.parts[0]
        return self.make("index", Span(base.text, base.line, base.end_line), parts=[base])

    def _call(self, node: Node, span: Span) -> Expr:
        callee, arguments = node.named_children[0], node.named_children[-1]
        configuration = receiver = None
        if callee.type == "call_expression":
            settings = callee.named_children[-1].named_children
            if settings and text_of(settings[0]) == LAUNCH:
                configuration = tuple(map(self.expression, settings[1:]))
                callee = callee.named_children[0]
        spelling = text_of(callee)
        if callee.type == "field_expression":
            name, receiver = _member_name(callee), self._object(callee)
        else:
            name = bare_name(spelling) if callee.type in _NAMES else ""
        parts = [self.expression(argument) for argument in arguments.named_children]
        template_argument = spelling.partition("<")[2][:-1].strip()
        if len(parts) == 1 and name in _CASTS:
            return self.make("cast", span, template_argument, parts)
        if name in ("make_unique", "make_shared"):
            if template_argument.endswith("]"):
                return self.make("call", span, "new[]", parts)
            return self.make(
                "call", span, "new", [self.make("call", span, bare_name(template_argument), parts)]
            )
        if len(parts) == 1 and not receiver and not configuration and scalar_size(spelling.strip("()")):
            return self.make("cast", span, spelling.strip("()"), parts)
        call = self.make("call", span, name, parts, receiver)
        call.configuration = configuration
        return call

    def _new(self, node: Node, span: Span) -> Expr:
        """A call of `new` with the count of an array, or with the one object that it makes."""
        type = text_of(node.child_by_field_name("type"))
        if array := node.child_by_field_name("declarator"):
            return self.make("call", span, "new[]", [self.child(array, "length")])
        arguments = node.child_by_field_name("arguments")
        made = self.construction(type, arguments) if arguments else self.make("call", span, bare_name(type))
        return self.make("call", span, "new", [made])


def _member_name(access: Node) -> str:
    return bare_name(text_of(access.child_by_field_name("field")))
