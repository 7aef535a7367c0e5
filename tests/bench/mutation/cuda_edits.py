"""The edits of CUDA C++, on the host and the device alike."""

import re
from itertools import pairwise

import tree_sitter_cuda
from tree_sitter import Language, Parser

from mutation.edit import (
    COPY,
    NOT_COPIED,
    ORDERING,
    RACES,
    RELEASE,
    REPORTING,
    Edit,
    causes_of_dropped_guard,
    swap,
)

_CUDA = Language(tree_sitter_cuda.language())
_OTHER_STRICTNESS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_NARROWER = [
    (re.compile(rb"(std::)?(size_t|uint64_t)|unsigned long( long)?"), b"unsigned"),
    (re.compile(rb"(std::)?(ptrdiff_t|int64_t)|long( long)?"), b"int"),
    (re.compile(rb"(std::)?uint32_t|unsigned( int)?"), b"unsigned short"),
    (re.compile(rb"(std::)?int32_t|int"), b"short"),
]
_FLOATING = re.compile(rb"\b\d+\.\d*|\b\d+e-?\d|\b(float|double)\s*[>()]")
_SKIPPED = {"throw_statement", "static_assert_declaration", "template_argument_list", "ERROR"}
_LOOPS = {"for_statement", "while_statement", "do_statement"}
_NAMES = {"identifier", "field_expression"}


def cuda_edits(source):
    for node in _changeable(Parser(_CUDA).parse(source).root_node):
        for edits_of in _EDITORS.get(node.type, ()):
            yield from edits_of(node, source)


def _changeable(node):
    """A loop's header is left alone but for its bound, as most other changes there make it endless."""
    if node.type in _SKIPPED or _only_reports(node):
        return
    yield node
    for child in [node.child_by_field_name("body")] if node.type in _LOOPS else node.named_children:
        yield from _changeable(child)


def _only_reports(node):
    if node.type == "if_statement" and not node.child_by_field_name("alternative"):
        body = node.child_by_field_name("consequence")
        first = next(iter(_items(body)), body) if body.type == "compound_statement" else body
        return first.type == "throw_statement" or _calls(first, REPORTING)
    return node.type == "call_expression" and REPORTING.search(_callee(node))


def _is_floating(node):
    """Each mutant costs a build, and few changes to floating-point arithmetic move an address."""
    if _FLOATING.search(re.sub(rb"sizeof\s*\([^)]*\)", b"", node.text)):
        return True
    while node.parent.type in ("binary_expression", "parenthesized_expression", "init_declarator"):
        node = node.parent
    is_scalar = node.type == "init_declarator" and node.children[0].type == "identifier"
    return is_scalar and node.parent.child_by_field_name("type").text in (b"float", b"double")


def _parts(node, *fields):
    return [node.child_by_field_name(field) for field in fields]


def _items(node):
    return [child for child in node.named_children if child.type != "comment"]


def _callee(call):
    return call.child_by_field_name("function").text.decode(errors="replace")


def _replace(kind, node, text, causes=()):
    return Edit(kind, node.start_byte, node.end_byte, text, causes)


def _operation(node, source):
    left, sign, right = _parts(node, "left", "operator", "right")
    if _is_floating(node):
        return
    if sign.type in _OTHER_STRICTNESS:
        yield _replace("off-by-one", sign, _OTHER_STRICTNESS[sign.type].encode())
    if sign.type in ("+", "-"):
        yield _replace("off-by-one", node, left.text if right.text == b"1" else node.text + b" + 1")
    if sign.type in ("-", "/", "%"):
        yield swap("swapped-operands", source, left.byte_range, right.byte_range)
    if sign.type == "+" and left.type == "binary_expression" and left.children[1].type == "*":
        yield swap("swapped-operands", source, left.children[0].byte_range, right.byte_range)
    if sign.type in ("*", "/"):
        yield _replace("dropped-factor", node, left.text)
    if sign.type == "*":
        yield _replace("dropped-factor", node, right.text)
    if sign.type in ("%", "&"):
        yield _replace("dropped-modulo", node, left.text)
    if sign.type in ("&&", "||"):
        for kept, dropped in ((left, right), (right, left)):
            if causes_of_dropped_guard(dropped.text):
                yield _replace("dropped-guard", node, kept.text)


def _loop_bound(node, source):
    condition = node.child_by_field_name("condition")
    if condition and condition.type == "binary_expression" and condition.children[1].type == "<":
        yield _replace("off-by-one", condition.children[1], b"<=")


def _swapped_arguments(node, source):
    for left, right in pairwise(_items(node)):
        if {left.type, right.type} <= _NAMES:
            yield swap("swapped-arguments", source, left.byte_range, right.byte_range)


def _dropped_clamp(node, source):
    arguments = _items(node.child_by_field_name("arguments"))
    if re.fullmatch(r"(std)?(::)?(min|max)(<.*>)?", _callee(node)) and not _FLOATING.search(node.text):
        for kept in arguments:
            yield _replace("dropped-guard", node, b"(" + kept.text + b")")


def _dropped_if(node, source):
    condition, body, otherwise = _parts(node, "condition", "consequence", "alternative")
    causes = causes_of_dropped_guard(condition.text)
    if otherwise or not causes or re.search(rb"\b(break|throw|constexpr)\b", node.text):
        return
    if re.fullmatch(rb"{?\s*(return\b[^;]*|continue);\s*}?", body.text):
        yield _replace("deleted-guard", node, b";", causes)
    else:
        yield Edit("deleted-guard", node.start_byte, condition.end_byte, b"", causes)


def _wrong_sizeof(node, source):
    for other in (b"sizeof(short)", b"sizeof(int)", b"sizeof(void *)"):
        yield _replace("wrong-sizeof", node, other)


def _narrower_type(node, source):
    type, declarator = _parts(node, "type", "declarator")
    is_scalar = not declarator or declarator.type in ("identifier", "field_identifier")
    if declarator and declarator.type == "init_declarator":
        is_scalar = declarator.child_by_field_name("declarator").type == "identifier"
    for wide, narrow in _NARROWER:
        if type and is_scalar and wide.fullmatch(type.text):
            yield _replace("narrower-type", type, narrow)


def _calls(statement, pattern):
    """Whether the statement is a call with such a name, perhaps inside a macro that checks its result."""
    call = next(iter(_items(statement)), None) if statement.type == "expression_statement" else None
    while call and call.type == "call_expression":
        if pattern.search(_callee(call)):
            return True
        call = next(iter(_items(call.child_by_field_name("arguments"))), None)
    return False


def _statements(block, source):
    statements = _items(block)
    for position, statement in enumerate(statements):
        if _calls(statement, COPY):
            yield _replace("deleted-copy", statement, b";", NOT_COPIED)
        for kind in (kind for kind, pattern in ORDERING.items() if _calls(statement, pattern)):
            yield _replace(kind, statement, b";", RACES[kind])
        if _calls(statement, RELEASE):
            users = [earlier for earlier in statements[:position] if not _calls(earlier, RELEASE)]
            for earlier in users[-4:]:
                yield Edit("early-free", earlier.start_byte, earlier.start_byte, statement.text + b" ")


_EDITORS = {
    "binary_expression": [_operation],
    "for_statement": [_loop_bound],
    "argument_list": [_swapped_arguments],
    "initializer_list": [_swapped_arguments],
    "kernel_call_syntax": [_swapped_arguments],
    "call_expression": [_dropped_clamp],
    "if_statement": [_dropped_if],
    "sizeof_expression": [_wrong_sizeof],
    "declaration": [_narrower_type],
    "field_declaration": [_narrower_type],
    "parameter_declaration": [_narrower_type],
    "compound_statement": [_statements],
}
