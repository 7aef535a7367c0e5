"""The edits of Python, with Triton kernels, and CUDA C++ that is held in strings."""

import ast
import re
from dataclasses import replace
from itertools import accumulate, pairwise

from mutation.cuda_edits import cuda_edits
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

_OTHER_STRICTNESS = {ast.Lt: b"<=", ast.LtE: b"<", ast.Gt: b">=", ast.GtE: b">"}
_NARROWER = {"int64": b"int32", "int32": b"int16", "float64": b"float32", "float32": b"float16"}
_CLAMPS = {"min", "max", "minimum", "maximum"}
_DROPPED_METHODS = {
    **dict.fromkeys(("clamp", "clamp_", "clamp_min", "clamp_max", "clip"), "dropped-guard"),
    **dict.fromkeys(("contiguous", "clone", "copy"), "dropped-copy"),
}


def python_edits(source):
    editor = _Editor(source)
    editor.visit(ast.parse(source))
    return editor.edits


def _callee(node):
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _calls(statement, pattern):
    return isinstance(statement, ast.Expr) and pattern.search(_callee(statement.value))


def _has_floats_or_text(node):
    return any(isinstance(n, ast.Constant) and isinstance(n.value, float | str) for n in ast.walk(node))


class _Editor(ast.NodeVisitor):
    def __init__(self, source):
        self.source, self.edits = source, []
        self.line_starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]

    def span(self, node):
        return (
            self.line_starts[node.lineno - 1] + node.col_offset,
            self.line_starts[node.end_lineno - 1] + node.end_col_offset,
        )

    def text(self, node):
        return self.source[slice(*self.span(node))]

    def operand(self, node):
        """A node's span leaves out the brackets around it."""
        is_operation = isinstance(node, ast.BinOp | ast.BoolOp | ast.Compare | ast.IfExp)
        return b"(" + self.text(node) + b")" if is_operation else self.text(node)

    def replace(self, kind, node, text, causes=()):
        self.edits.append(Edit(kind, *self.span(node), text, causes))

    def generic_visit(self, node):
        if isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr):
            return
        if isinstance(getattr(node, "body", None), list):
            self.early_frees(node.body)
        super().generic_visit(node)

    def early_frees(self, statements):
        for position, statement in enumerate(statements):
            if _calls(statement, RELEASE):
                simple = [s for s in statements[:position] if isinstance(s, ast.Expr | ast.Assign)]
                for earlier in [s for s in simple if not _calls(s, RELEASE)][-4:]:
                    start = self.span(earlier)[0]
                    self.edits.append(Edit("early-free", start, start, self.text(statement) + b"; "))

    def visit_While(self, node):
        """Most changes to the test make the loop endless."""
        for statement in node.body:
            self.visit(statement)

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if _has_floats_or_text(node):
            return
        left, right = self.operand(node.left), self.operand(node.right)
        sign = {ast.Sub: b" - ", ast.FloorDiv: b" // ", ast.Mod: b" % "}.get(type(node.op))
        if sign:
            self.replace("swapped-operands", node, right + sign + left)
        match node.op:
            case ast.Add() | ast.Sub():
                self.replace("off-by-one", node, left if right == b"1" else self.text(node) + b" + 1")
            case ast.Mult():
                self.replace("dropped-factor", node, left)
                self.replace("dropped-factor", node, right)
            case ast.FloorDiv():
                self.replace("dropped-factor", node, left)
            case ast.Mod():
                self.replace("dropped-modulo", node, left)
            case ast.BitAnd():
                self.replace("dropped-guard", node, left)
                self.replace("dropped-guard", node, right)

    def visit_Compare(self, node):
        self.generic_visit(node)
        sign = _OTHER_STRICTNESS.get(type(node.ops[0]))
        if sign and len(node.ops) == 1 and not _has_floats_or_text(node):
            sides = self.operand(node.left), sign, self.operand(node.comparators[0])
            self.replace("off-by-one", node, b" ".join(sides))

    def visit_Call(self, node):
        name = _callee(node)
        if REPORTING.search(name):
            return
        self.generic_visit(node)
        for left, right in pairwise(node.args):
            if all(isinstance(argument, ast.Name | ast.Attribute) for argument in (left, right)):
                self.edits.append(swap("swapped-arguments", self.source, self.span(left), self.span(right)))
        if name in _CLAMPS and len(node.args) == 2 and not _has_floats_or_text(node):
            for kept in node.args:
                self.replace("dropped-guard", node, self.operand(kept))
        if name in _DROPPED_METHODS and isinstance(node.func, ast.Attribute):
            self.replace(_DROPPED_METHODS[name], node, self.operand(node.func.value))
        if name in ("range", "arange", "randint", "empty", "zeros") and node.args:
            change = b" - 1" if name in ("empty", "zeros") else b" + 1"
            for bound in node.args[:2]:
                if isinstance(bound, ast.Name | ast.Attribute):
                    self.replace("off-by-one", bound, self.text(bound) + change)
        if name in ("load", "store"):
            for keyword in node.keywords:
                if keyword.arg == "mask":
                    self.replace("dropped-guard", keyword.value, b"True")

    def visit_Attribute(self, node):
        self.generic_visit(node)
        if node.attr in _NARROWER:
            self.replace("narrower-type", node, self.text(node.value) + b"." + _NARROWER[node.attr])

    def visit_If(self, node):
        if not node.orelse and (isinstance(node.body[0], ast.Raise) or _calls(node.body[0], REPORTING)):
            return
        self.generic_visit(node)
        causes = causes_of_dropped_guard(self.text(node.test))
        if causes and not node.orelse and not isinstance(node.body[-1], ast.Break):
            leaves = isinstance(node.body[-1], ast.Return | ast.Continue)
            self.replace("deleted-guard", node.test, b"False" if leaves else b"True", causes)

    def visit_Expr(self, node):
        self.generic_visit(node)
        if _calls(node, COPY):
            self.replace("deleted-copy", node, b"pass", NOT_COPIED)
        for kind in (kind for kind, pattern in ORDERING.items() if _calls(node, pattern)):
            self.replace(kind, node, b"pass", RACES[kind])

    def visit_Constant(self, node):
        string = re.fullmatch(rb"r?(\"\"\"|''')(.*__(global|device)__.*)\1", self.text(node), re.DOTALL)
        if string:
            start = self.span(node)[0] + string.start(2)
            self.edits += [
                replace(e, start=start + e.start, end=start + e.end) for e in cuda_edits(string[2])
            ]
