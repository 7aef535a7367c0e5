"""The launches, allocations and copies that recorded stacks stand at."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile

from tracer.source import library
from tracer.source.activations import Activation, single
from tracer.source.constants import constant_value
from tracer.source.flow import Query, Step, own_step, trace
from tracer.source.mentions import captured_name, captures
from tracer.source.model import Expr
from tracer.source.program import Program
from tracer.source.reaching import Definition, Point, Reaching
from tracer.source.storage import ELEMENT, Path, parse_path, storage_of
from tracer.source.type_names import scalar_size

MAX_SIZE_HOPS = 32

# The positions of the grid, the block, the shared bytes and the array of arguments.
_LAUNCH_FUNCTIONS = {
    "cudaLaunchKernel": (1, 2, 4, 3),
    "cudaLaunchCooperativeKernel": (1, 2, 4, 3),
    "cuLaunchKernel": (1, 4, 7, 9),
    "cuLaunchCooperativeKernel": (1, 4, 7, 9),
}


@dataclass(frozen=True)
class Operand:
    """An expression at a call."""

    text: str
    file: str
    line: int
    keyword: str | None  # under which Python passed it
    _program: Program = field(repr=False, compare=False)
    _query: Query = field(repr=False, compare=False)

    def flow(self, member: str = "") -> list[Step]:
        """The lines that fed its value, or that of a member such as "plane.rows[2]"; nearest first."""
        return trace(self._program, [self._query._replace(path=parse_path(member))])

    def contents(self, member: str = "") -> list[Step]:
        """The lines that wrote the elements it points to (of kind "element"), and those that fed them."""
        path = (ELEMENT, *parse_path(member))
        return trace(self._program, [self._query._replace(path=path)], writers_only=True)

    def elements(self) -> list[Step]:
        """The lines that fed the elements of its value, wherever those were made."""
        return trace(self._program, [self._query._replace(path=(ELEMENT,))])

    def definition(self, path: Path = ()) -> Definition:
        """Of the parameter that it is passed for."""
        return Definition(self._query.expr, None, "argument", self._query.expr, path, self._query.activation)

    def step(self, member: str = "") -> Step:
        return own_step(self._program, self._query._replace(path=parse_path(member)))

    def captures(self) -> list[str]:
        """The names of what it captured, in the order of their bytes, if it is a lambda."""
        values = (self._query.expr, *(step.expr for step in self.flow()))
        closure = next((value for value in values if value and value.body), None)
        return [captured_name(mention) for mention in captures(self._program, closure)] if closure else []

    @property
    def number(self) -> int | None:
        """Its value, if the source alone fixes it."""
        return constant_value(Reaching(self._program), self._query.expr, self._query.activation)

    @property
    def is_in_bytes(self) -> bool:
        """Whether it is passed to a function of the runtime whose size the driver is given unchanged."""
        expr = self._query.expr
        return any(expr in call.parts and library.counts_bytes(call) for call in expr.statement.expressions)

    @property
    def mentions_sizeof(self) -> bool:
        return any(term.kind == "sizeof" for term in self._query.expr.walk())


@dataclass(frozen=True)
class LaunchSite:
    file: str
    line: int
    arguments: list[Operand]  # in the order of the kernel's parameters; cut short where that is not known
    grid: Operand | None
    block: Operand | None
    shared: Operand | None


@dataclass(frozen=True)
class AllocationSite:
    file: str
    line: int
    pointer: Operand | None
    size: Operand | None
    checked: bool | None  # whether anything looks at the status, or at the pointer that malloc returned


@dataclass(frozen=True)
class CopySite:
    file: str
    line: int
    destination: Operand | None
    source: Operand | None  # of a memset, the value
    size: Operand | None


class HostSites:
    """Reads the call at which one activation stands."""

    def __init__(self, program: Program, activation: Activation, entered: str = "") -> None:
        """`entered` names the function that the stack shows it calling, which can tell two calls apart."""
        self.program = program
        self.activation = activation
        self.entered = entered
        self.file = activation.function.unit.file

    def launch(self, kernel: str, parameters: list[str]) -> LaunchSite | None:
        launches = [call for call in self.activation.calls() if self._is_launch(call)]
        named = [
            call for call in launches if kernel in (call.name, *(part.name for part in call.walk()[1:2]))
        ]
        # A launch under another name may go through a pointer to the kernel, unless that name is a kernel's.
        unnamed = [call for call in launches if not ((f := self.program.callee(call)) and f.is_kernel)]
        call = single(named or unnamed, self.activation.line)
        if call is None:
            return None
        is_python = call.function.unit.language == "python"
        if call.configuration is not None:
            grid, block, third, fourth = (*call.configuration, None, None, None, None)[:4]
            shared, arguments = fourth if is_python else third, self._arguments(call, parameters)
        elif is_python:
            grid, block = call.argument(0, "grid"), call.argument(1, "block")
            shared, arguments = call.argument(None, "shared_mem"), self._listed(call.argument(2, "args"))
        elif call.name in _LAUNCH_FUNCTIONS:
            grid, block, shared, array = (call.argument(i) for i in _LAUNCH_FUNCTIONS[call.name])
            arguments = self._listed(array)
        else:
            grid, block, shared, arguments = call.parts[0], call.parts[0], None, self._arguments(call, [])[2:]
        return LaunchSite(self.file, call.line, arguments, *map(self._optional, (grid, block, shared)))

    def allocation(self) -> AllocationSite | None:
        call = self._allocating_call()
        if call is None:
            return None
        if library.allocates_by_status(call):
            pointer: Expr | None = _pointee(call.parts[0])
        else:
            pointer = call.receiver if call.name == "resize" else _receiver_of(call)
        size = library.allocated_size(call)
        return AllocationSite(
            self.file, call.line, self._optional(pointer), self._optional(size), _is_checked(call)
        )

    def arguments(self) -> list[Operand]:
        """Of every call on the line."""
        return [self.operand(part) for call in self.activation.calls() for part in call.parts]

    def operands(self, text: str = "") -> list[Operand]:
        """Of everything on the line, for a call that is understood no better; or the one with that text."""
        expressions = [expr for statement in self.activation.statements() for expr in statement.expressions]
        stored = {write.target for write in self.activation.function.writes}
        if running := [e for e in expressions if e.text == text and e.kind != "name" and e not in stored]:
            return [self.operand(running[0])]
        inner = {part for expr in expressions for part in (*expr.parts, expr.receiver)}
        inner |= {write.target for write in self.activation.function.writes if write.target.kind == "name"}
        return [self.operand(expr) for expr in expressions if expr not in inner]

    def sizing_frame(self) -> int | None:
        call, activation = self._allocating_call(), self.activation
        size = library.allocated_size(call) if call else None
        frame, reaching = activation.frame, Reaching(self.program)
        for _ in range(MAX_SIZE_HOPS):
            if size is None:
                break
            size = _unscaled(size)
            if size.kind == "call" and (callee := self.program.callee(size)) and len(callee.returns) == 1:
                size, activation = callee.returns[0], Activation(callee, size, activation)
                continue
            storage = storage_of(self.program, size)
            found = reaching.definitions(storage, Point.at(size), activation) if storage else []
            if len(found) != 1 or not found[0].replaces:
                break
            size, activation = found[0].value, found[0].activation
            if found[0].kind == "argument" and activation.frame is not None:
                frame = activation.frame
        return frame

    def copies(self) -> list[CopySite]:
        calls = self._outermost(lambda call: library.transfer(call) is not None)
        only = single(calls, self.activation.line)
        sites = []
        for call in [only] if only else calls:
            if moved := library.transfer(call):
                operands = moved.destination or _receiver_of(call), moved.source, moved.size
                sites.append(CopySite(self.file, call.line, *map(self._optional, operands)))
        return sites

    def call(self) -> list[Operand]:
        """A line such as `losses.append(cross_entropy(a, b))` has several calls: all their operands count."""
        calls = self.activation.calls()
        if entered := [call for call in calls if call.name == self.entered.removesuffix("_v2")]:
            calls = entered
        elif self.activation.function.unit.language == "cpp":
            calls = [call for call in calls if call.name.startswith(("cu", "nccl"))] or calls
        calls = [call for call in calls if not self.program.callee(call)]
        operands = []
        for call in calls:
            receiver = call.receiver
            if receiver and receiver not in calls and storage_of(self.program, receiver):
                operands += [] if call.name in ("append", "push_back") else [self.operand(receiver)]
            labels = call.labels or [None] * len(call.parts)
            passed = zip(call.parts, labels, strict=True)
            operands += [
                self.operand(part, label) for part, label in passed if len(calls) == 1 or part not in calls
            ]
        if calls:
            return operands
        statements = self.activation.statements()  # an operator, such as `table[ids]` or `a @ b`
        operators = [
            e for s in statements for e in s.expressions if e.kind in ("index", "slice", "operation")
        ]
        return [self.operand(part) for e in operators for part in e.parts if part not in operators]

    def stored(self) -> list[tuple[Operand, bool]]:
        """What the statement puts in a container, and whether that is the elements of another."""
        statements, found = self.activation.statements(), list[tuple[Expr, bool]]()
        for write in self.activation.function.writes:
            if write.statement in statements and write.value and write.kind != "loop":
                is_whole = write.target.kind == "name" and not scalar_size(self.program.type_of(write.target))
                found.append((write.value, is_whole or write.kind == "constructor"))
        for call in (call for call in self.activation.calls() if not self.program.callee(call)):
            found += [(e.value, e.is_elementwise) for e in library.effects(call) if e.value]
        found = found or [(e, True) for e in self.activation.function.returns if e.statement in statements]
        return [(self.operand(expr), is_container) for expr, is_container in found]

    def _allocating_call(self) -> Expr | None:
        calls = self._outermost(library.allocates) or self._outermost(library.sizes_container)
        return single(calls, self.activation.line)

    def _outermost(self, is_wanted: Callable[[Expr], bool]) -> list[Expr]:
        calls = [call for call in self.activation.calls() if is_wanted(call)]
        calls = [call for call in calls if call.name == self.entered] or calls
        nested = {inner for call in calls for inner in call.walk()[1:]}
        return [call for call in calls if call not in nested]

    def _arguments(self, call: Expr, parameters: list[str]) -> list[Operand]:
        """Positional arguments, a forwarded pack taken from the caller, then keywords in their places."""
        operands, activation = [], self.activation
        packs = [i for i, parameter in enumerate(activation.function.parameters) if parameter.is_pack]
        for part in call.positional:
            if part.kind != "pack":
                operands.append(self.operand(part))
            elif packs and activation.call and activation.caller:
                operands += HostSites(self.program, activation.caller)._arguments(activation.call, [])[
                    packs[0] :
                ]
            else:
                return operands
        for name in parameters[len(operands) :]:
            if (keyword := call.argument(None, name)) is None:
                break
            operands.append(self.operand(keyword, name))
        return operands

    def _is_launch(self, call: Expr) -> bool:
        if call.configuration is not None or call.name in _LAUNCH_FUNCTIONS:
            return True
        if call.function.unit.language == "python":  # CuPy's kernel(grid, block, arguments)
            return bool(call.argument(1, "block") and self._list(call.argument(2, "args")))
        return call.name == "cudaLaunchKernelEx" and len(call.parts) > 1

    def _list(self, expr: Expr | None) -> Expr | None:
        """The tuple or array that an expression is, or names."""
        if expr and expr.uncast().kind == "name" and (variable := self.program.variable(expr.uncast())):
            expr = variable.only_value
        return expr if expr and expr.kind == "list" else None

    def _listed(self, array: Expr | None) -> list[Operand]:
        """The arguments in a tuple, or in an array of their addresses."""
        items = self._list(array)
        known = takewhile(lambda part: part.kind != "pack", items.parts if items else ())
        return [self.operand(_pointee(part)) for part in known]

    def operand(self, expr: Expr, keyword: str | None = None) -> Operand:
        return Operand(
            expr.text, self.file, expr.line, keyword, self.program, Query(expr, (), self.activation)
        )

    def _optional(self, expr: Expr | None) -> Operand | None:
        return self.operand(expr) if expr else None


def _pointee(pointer: Expr) -> Expr:
    """`p` for `(void**)&p`."""
    return pointer.uncast().parts[0] if pointer.uncast().kind == "address" else pointer


def _receiver_of(call: Expr) -> Expr | None:
    """What the result of a call is assigned to."""
    return next((w.target for w in call.function.writes if w.value and w.value.uncast() is call), None)


def _is_checked(call: Expr) -> bool | None:
    function, holder = call.function, _receiver_of(call)
    if function.unit.language == "python" or library.sizes_container(call):  # these throw
        return None
    if call.statement.discarded is call:
        return False
    later = [
        e for s in function.statements for e in s.expressions if e.order > call.order and e is not holder
    ]
    if library.allocates_by_status(call):
        if any(e.name in ("cudaGetLastError", "cudaPeekAtLastError") for e in later[:8]):
            return True
        written = {write.target for write in function.writes if write.replaces}
        mentions = [e for e in later if holder and e.text == holder.text]
        return holder is None or (bool(mentions) and mentions[0] not in written)
    if holder is None:
        return None
    tests = [block.condition for block in function.blocks if block.condition]
    tests += [e.parts[0] for e in later if e.parts and (e.kind == "choice" or e.name == "assert")]
    compared = [p for t in tests for e in t.walk() if e.kind == "operation" for p in e.parts]
    return any(e.text == holder.text or e.uncast() is call for e in (*tests, *compared))


def _unscaled(size: Expr) -> Expr:
    """`n` for `n * sizeof(T)`, and `v` for `v.size() * sizeof(T)`."""
    size = size.uncast()
    if size.kind == "operation" and size.name == "*":
        factors = [part for part in size.parts if part.uncast().kind != "sizeof"]
        return _unscaled(factors[0]) if len(factors) == 1 else size
    return library.measured(size) or size
