"""Which of a C++ function's locals have been initialised at a line.

gdb lists every local of a block, and shows what the stack happens to hold for one that is declared later.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from tracer.source.preprocess import as_plain_cpp, find_macros

_CPP = Language(tree_sitter_cpp.language())
_DECLARATIONS = {"declaration", "parameter_declaration", "optional_parameter_declaration"}
_WITHOUT_SCOPE = {
    "condition_clause",
    "init_statement",
    "parameter_list",
    "labeled_statement",
    "case_statement",
    "preproc_if",
    "preproc_ifdef",
    "preproc_else",
    "preproc_elif",
}
_OUTSIDE_FUNCTIONS = {"translation_unit", "namespace_definition", "declaration_list", "linkage_specification"}
_SYSTEM_NAME = re.compile(r"__.*|cuda[A-Z].*|std(in|out|err)|c(in|out|err|log)|endl")


@dataclass
class Scope:
    initialised: set[str] = field(default_factory=set)  # a name stands for its innermost local
    statics: set[str] = field(default_factory=set)
    others: list[str] = field(default_factory=list)  # names that may be globals


class Declarations:
    def __init__(self, text: str) -> None:
        plain = as_plain_cpp(text, list(find_macros(text))).encode(errors="replace")
        self._lines = plain.split(b"\n")
        self._root = Parser(_CPP).parse(plain).root_node
        self._globals = [name for node in _at_file_scope(self._root) for name in _declared(node)]

    def scope_at(self, line: int) -> Scope:
        """A frame may be anywhere in its line, so what holds at both ends of the line is taken."""
        scope, row = Scope(), line - 1
        text = self._lines[row] if row < len(self._lines) else b""
        ends = (len(text) - len(text.lstrip()), max(len(text.rstrip()) - 1, 0))
        unset: set[str] = set()
        for column in ends:
            ready: dict[str, bool] = {}
            node = self._root.descendant_for_point_range((row, column), (row, column))
            while node and node.type not in _OUTSIDE_FUNCTIONS:
                for name, is_ready, is_static in _locals(node, row):
                    ready.setdefault(name, is_ready)
                    scope.statics |= {name} if is_static else set()
                if node.type == "function_definition":
                    scope.others += _values_named(node)
                node = node.parent
            scope.initialised |= ready.keys()
            unset |= {name for name, is_ready in ready.items() if not is_ready}
        scope.initialised -= unset
        scope.others = list(dict.fromkeys([*scope.others, *self._globals]))
        return scope


def _locals(block: Node, row: int) -> Iterator[tuple[str, bool, bool]]:
    """Each name that `block` itself declares, whether it is set at `row`, and whether it is static."""
    body = block.child_by_field_name("body")
    # In a loop of one line the variable is set, unless the frame is in a call that its head makes.
    is_in_loop = block.type.startswith("for_") and body is not None and body.start_point[0] <= row
    if block.type == "for_range_loop":
        has_body_begun = body is not None and body.start_point[0] < row
        is_set = is_in_loop and (has_body_begun or not _calls(block.child_by_field_name("right")))
        yield from ((name, is_set, False) for name in _declared(block))
    if block.type in ("function_definition", "lambda_expression"):
        for head in filter(None, map(block.child_by_field_name, ("declarator", "captures"))):
            yield from ((name, True, False) for name in _identifiers(head))
    for child in block.children:
        if child.type in _WITHOUT_SCOPE:
            yield from _locals(child, row)
        elif child.type in _DECLARATIONS:
            is_set = child.end_point[0] < row or (is_in_loop and not _calls(child))
            is_static = any(part.text == b"static" for part in child.children)
            yield from ((name, is_set, is_static) for name in _declared(child))


def _declared(declaration: Node) -> Iterator[str]:
    pending = declaration.children_by_field_name("declarator")
    while pending:
        node = pending.pop(0)
        if node.type == "identifier":
            yield _text(node)
        elif node.type.endswith("declarator"):
            pending += node.children_by_field_name("declarator") or node.named_children


def _at_file_scope(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.type == "declaration" and not any(
            c.type == "function_declarator" for c in _descendants(child)
        ):
            yield child
        elif child.type in _OUTSIDE_FUNCTIONS or child.type in _WITHOUT_SCOPE:
            yield from _at_file_scope(child)


def _descendants(node: Node | None) -> Iterator[Node]:
    pending = [node] if node else []
    while pending:
        yield (found := pending.pop())
        pending += reversed(found.named_children)


def _calls(node: Node | None) -> bool:
    return any(found.type == "call_expression" for found in _descendants(node))


def _identifiers(node: Node) -> list[str]:
    return [_text(found) for found in _descendants(node) if found.type == "identifier"]


def _values_named(function: Node) -> list[str]:
    """What it names, and neither declares nor calls."""
    nodes = list(_descendants(function))
    own = {name for node in nodes for name in _declared(node)}
    parts = (node for node in nodes if node.type == "identifier" and node.parent)
    named = (
        n for n in parts if n.parent and n.parent.type not in ("call_expression", "qualified_identifier")
    )
    return [name for name in map(_text, named) if name not in own and not _SYSTEM_NAME.fullmatch(name)]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
