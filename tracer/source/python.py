"""Reads a Python file, and the CUDA code in its strings. Nothing is executed."""

import ast
import re
import warnings

from tracer.source import library
from tracer.source.builder import Builder, Span
from tracer.source.model import Block, Expr, Record, StepKind, Unit, Variable

MAX_SYNTAX_ERRORS = 5

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.USub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.And: "&&",
    ast.Or: "||",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_EXITS = {ast.Return: "return", ast.Raise: "return", ast.Break: "break", ast.Continue: "continue"}
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def read_python(unit: Unit, text: str) -> None:
    """Fills `unit`."""
    lines = text.split("\n")
    if module := _parse(lines):
        _Reader(unit, lines, _properties(module)).read(module.body)


def _properties(module: ast.Module) -> set[str]:
    """The names that stand for a call wherever they are read, as nothing in the file assigns them."""
    computed, assigned = set(), set()
    for node in ast.walk(module):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            assigned.add(node.attr)
        elif isinstance(node, ast.FunctionDef) and any(
            ast.unparse(decorator).endswith("property") for decorator in node.decorator_list
        ):
            computed.add(node.name)
    return computed - assigned - library.LIBRARY_METHODS


def _parse(lines: list[str]) -> ast.Module | None:
    """Drops the lines that do not parse, as the program's Python may be newer than tracer's."""
    for _ in range(MAX_SYNTAX_ERRORS + 1):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse("\n".join(lines))
        except SyntaxError as error:
            if not error.lineno or error.lineno > len(lines):
                break
            line = lines[error.lineno - 1]
            indent = line[: len(line) - len(line.lstrip())]
            lines[error.lineno - 1] = indent + ("if _:" if line.rstrip().endswith(":") else "pass")
        except (ValueError, MemoryError):
            break
    return None


class _Reader(Builder):
    def __init__(self, unit: Unit, lines: list[str], properties: set[str]) -> None:
        super().__init__(unit)
        self.properties = properties
        self.lines = [line.encode(errors="replace") for line in lines]  # ast counts columns in bytes
        self.record: Record | None = None

    def read(self, body: list[ast.stmt]) -> None:
        for node in body:
            self.begin(node.lineno, _head_end(node))
            self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node)
            case ast.ClassDef():
                bases = [self._span(base).text.rpartition(".")[2] for base in node.bases]
                outer, self.record = self.record, Record(node.name, self.unit, bases)
                self.unit.records[node.name] = self.record
                self.read(node.body)
                self.record = outer
            case ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]) if self.record:
                default = self._expression(node.value) if node.value else None
                self.record.fields.append(Variable(name, self.function, node.lineno, default=default))
            case ast.Assign(targets=[ast.Name(name)], value=ast.Lambda() as function):
                self._lambda(function, name)
            case ast.Assign(targets, value):
                assigned = self._expression(value)
                for target in targets:
                    self._assign(target, assigned, "assignment")
            case ast.AnnAssign(target=single, value=ast.expr() as value):
                self._assign(single, self._expression(value), "assignment")
            case ast.AugAssign():
                change = self._expression(node.value)
                operator = _OPERATORS.get(type(node.op), "")
                self.write(self._expression(node.target), change, "assignment", False, operator)
            case ast.Global(names):
                top = self.unit.top
                for name in names:
                    self.scopes[-1][name] = top.variables.setdefault(name, Variable(name, top, node.lineno))
            case ast.If():
                condition = self._expression(node.test)
                self._arm(node.body, Block(condition=condition))
                self._arm(node.orelse, Block(condition=condition, is_else=True))
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    manager = self._expression(item.context_expr)
                    if item.optional_vars:
                        self._assign(item.optional_vars, manager, "assignment")
                self.read(node.body)
            case ast.Try():
                self.read(node.body + node.orelse)
                for handler in node.handlers:
                    self._arm(handler.body, Block())
                self.read(node.finalbody)
            case ast.Match():
                self._expression(node.subject)
                for case in node.cases:
                    self._arm(case.body, Block())
            case ast.Return(ast.expr() as value):
                self.function.returns.append(self._expression(value))
            case ast.Expr(value):
                self.statement.discarded = self._expression(value)
            case _:
                self._operands(node)
        self.block.leaves_by = _EXITS.get(type(node), self.block.leaves_by)

    def _arm(self, body: list[ast.stmt], block: Block) -> None:
        if body:
            block.line, block.end_line = body[0].lineno, body[-1].end_lineno or 0
            with self.inside(block):
                self.read(body)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        head = self._expression(node.test if isinstance(node, ast.While) else node.iter)
        with self.inside(Block(None, node.lineno, node.end_lineno or 0, head, is_loop=True)) as loop:
            if not isinstance(node, ast.While):
                self.begin(node.lineno, head.end_line)
                before = len(self.function.writes)
                self._assign(node.target, self._item_of(head), "loop")
                loop.counter = next((write.target.variable for write in self.function.writes[before:]), None)
            self.read(node.body)
        self._arm(node.orelse, Block())

    def _item_of(self, items: Expr) -> Expr:
        span = Span(items.text, items.line, items.end_line)
        if items.kind == "call" and items.name == "zip":
            return self.make("list", span, parts=[self._item_of(part) for part in items.positional])
        if items.kind == "call" and items.name == "enumerate" and items.parts:
            return self.make(
                "list", span, parts=[self.make("operation", span), self._item_of(items.parts[0])]
            )
        return self.make("index", span, "unpack", [items])

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        decorators = " ".join(self._span(decorator).text for decorator in node.decorator_list)
        first_line = min(each.lineno for each in (node, *node.decorator_list))
        record, self.record = self.record, None
        with self.defining(node.name, Span(node.name, first_line, node.end_lineno or 0)) as function:
            function.is_kernel = bool(re.search(r"jit\b", decorators)) and "device=True" not in decorators
            function.owner = record.name if record else None
            function.is_constructor = node.name == "__init__"
            self._parameters(node.args)
            if record and function.parameters and "staticmethod" not in decorators:
                function.this = function.parameters.pop(0)
                function.this.type = record.name
            self.read(node.body)
        self.record = record

    def _lambda(self, node: ast.Lambda, name: str) -> Expr:
        span = self._span(node)
        with self.defining(name, span) as function:
            self._parameters(node.args)
            self.begin(span.line, span.end_line)
            function.returns.append(self._expression(node.body))
        return self.closure(function, span)

    def _parameters(self, node: ast.arguments) -> None:
        positional = node.posonlyargs + node.args
        defaults = dict(zip(reversed(positional), reversed(node.defaults), strict=False))
        defaults |= {
            name: value for name, value in zip(node.kwonlyargs, node.kw_defaults, strict=True) if value
        }
        for argument in filter(None, [*positional, node.vararg, *node.kwonlyargs]):
            default = self._expression(defaults[argument]) if argument in defaults else None
            type = self._span(argument.annotation).text if argument.annotation else ""
            parameter = self.declare(argument.arg, argument.lineno, type)
            parameter.default, parameter.is_pack = default, argument is node.vararg
            parameter.is_constant = "constexpr" in type
            self.function.parameters.append(parameter)

    def _assign(self, target: ast.expr, value: Expr, kind: StepKind) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            is_starred = any(isinstance(item, ast.Starred) for item in target.elts)
            for index, item in enumerate(target.elts):
                self._assign(item, self._item_of(value) if is_starred else self.position(value, index), kind)
        elif isinstance(target, ast.Name):
            variable = self.scopes[-1].get(target.id) or self.declare(target.id, target.lineno)
            _note_device_array(variable, value)
            is_constant = variable.function.parent is None and kind == "assignment" and target.id.isupper()
            self.write(self.mention(variable, target.lineno), value, "constant" if is_constant else kind)
        else:
            self.write(self._expression(target), value, kind)

    def _span(self, node: ast.expr) -> Span:
        last = node.end_lineno or node.lineno
        lines = self.lines[node.lineno - 1 : last] or [b""]
        if len(lines) == 1:
            text = lines[0][node.col_offset : node.end_col_offset]
        else:
            text = b" ".join([lines[0][node.col_offset :], *lines[1:-1], lines[-1][: node.end_col_offset]])
        return Span(" ".join(text.decode(errors="replace").split()), node.lineno, last)

    def _operands(self, node: ast.AST) -> list[Expr]:
        return [self._expression(c) for c in ast.iter_child_nodes(node) if isinstance(c, ast.expr)]

    def _expression(self, node: ast.expr) -> Expr:
        span = self._span(node)
        match node:
            case ast.Name(name):
                return self.make("name", span, name)
            case ast.Constant(int(value)) if value.bit_length() <= 128:
                return self.make("number", span, str(int(value)))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))) if value.bit_length() <= 128:
                return self.make("number", span, str(-value))
            case ast.Constant() | ast.JoinedStr():
                self._embedded_cuda(node)
                fields = (
                    piece.value
                    for piece in ast.iter_child_nodes(node)
                    if isinstance(piece, ast.FormattedValue)
                )
                return self.make("literal", span, parts=[self._expression(field) for field in fields])
            case ast.Attribute(base, name) if name in self.properties:
                return self.make("call", span, name, [], self._expression(base))
            case ast.Attribute(base, name):
                return self.make("member", span, name, [self._expression(base)])
            case ast.Subscript(base, subscript):
                items = subscript.elts if isinstance(subscript, ast.Tuple) else [subscript]
                parts = [self._expression(part) for part in (base, *items)]
                is_view = any(isinstance(item, ast.Slice) for item in items)
                return self.make("slice" if is_view else "index", span, parts=parts)
            case ast.IfExp():
                return self.make("choice", span, parts=self._operands(node))
            case ast.Tuple() | ast.List() | ast.Set():
                return self.make("list", span, parts=self._operands(node))
            case ast.Dict(keys, values):
                labels = [str(key.value) if isinstance(key, ast.Constant) else "?" for key in keys]
                return self.make("list", span, parts=[self._expression(v) for v in values], labels=labels)
            case ast.Starred():
                return self.make("pack", span, parts=self._operands(node))
            case ast.NamedExpr():
                named = self._expression(node.value)
                self._assign(node.target, named, "assignment")
                return named
            case ast.Yield(ast.expr() as item):
                self.function.returns.append(self.make("comprehension", span, parts=[self._expression(item)]))
                return self.make("operation", span)
            case ast.Lambda():
                return self._lambda(node, "")
            case ast.Call():
                return self._call(node, span)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, span)
        operator = _OPERATORS.get(
            type(node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", node)), ""
        )
        return self.make("operation", span, operator, self._operands(node))

    def _call(self, node: ast.Call, span: Span) -> Expr:
        callee, configuration, receiver, name = node.func, None, None, ""
        if isinstance(callee, ast.Subscript):
            items = callee.slice.elts if isinstance(callee.slice, ast.Tuple) else [callee.slice]
            callee, configuration = callee.value, tuple(map(self._expression, items))
        if isinstance(callee, ast.Attribute):
            name, receiver = callee.attr, self._expression(callee.value)
        elif isinstance(callee, ast.Name):
            name = callee.id
        else:
            receiver = self._expression(callee)
        parts = [self._expression(value) for value in (*node.args, *(k.value for k in node.keywords))]
        labels = [*(None for _ in node.args), *(keyword.arg or "**" for keyword in node.keywords)]
        call = self.make("call", span, name, parts, receiver, labels)
        call.configuration = configuration
        return call

    def _comprehension(self, node: _Comprehension, span: Span) -> Expr:
        others: list[Expr] = []
        with self.scope():
            for clause in node.generators:
                self._assign(clause.target, self._item_of(self._expression(clause.iter)), "loop")
                others += map(self._expression, clause.ifs)
            others += [self._expression(node.key)] if isinstance(node, ast.DictComp) else []
            item = self._expression(node.value if isinstance(node, ast.DictComp) else node.elt)
        return self.make("comprehension", span, parts=[item, *others])

    def _embedded_cuda(self, node: ast.Constant | ast.JoinedStr) -> None:
        pieces = node.values if isinstance(node, ast.JoinedStr) else [node]
        values = [piece.value if isinstance(piece, ast.Constant) else "_formatted" for piece in pieces]
        code = "".join(value for value in values if isinstance(value, str))
        if "__global__" not in code and "__device__" not in code:
            return
        from tracer.source.cpp import read_cpp

        # Counted from the end, since a backslash after the opening quotes hides a line.
        first_line = (node.end_lineno or node.lineno) - code.count("\n")
        unit = Unit(self.unit.file, "cpp", first_line)
        unit.is_embedded, unit.has_true_lines = True, first_line - node.lineno in (0, 1)
        read_cpp(unit, code)
        self.unit.embedded.append(unit)


def _head_end(node: ast.stmt) -> int:
    """The last line of a statement, not counting the statements within it."""
    body: list[ast.stmt] = getattr(node, "body", [])
    return max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or node.lineno


def _note_device_array(variable: Variable, value: Expr) -> None:
    """Numba and CuPy kernels declare their arrays by a call."""
    space = value.receiver.name if value.receiver and value.name == "array" else ""
    if space in ("shared", "local") and (shape := value.argument(0, "shape")):
        type = value.argument(1, "dtype")
        variable.type = type.text if type else ""
        variable.is_shared, variable.is_extern = space == "shared", shape.text == "0"
        variable.extents = (
            (None,) if variable.is_extern else shape.parts if shape.kind == "list" else (shape,)
        )
