"""The small form that C++ and Python are both reduced to, so that one analysis serves the two."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Language = Literal["cpp", "python"]

StepKind = Literal[
    "assignment",
    "initialiser",
    "argument",  # passed at a call
    "return",
    "constant",  # a global, an enumerator or a macro
    "loop",
    "element",  # makes or stores the elements of a buffer
    "allocation",
    "constructor",
    "cast",  # reinterprets a pointer
    "condition",  # decides whether another step runs
    "declaration",  # of a type too narrow for most counts
]

ExprKind = Literal[
    "name",
    "number",  # an integer, in decimal in `name`
    "literal",  # any other; the parts are an f-string's fields
    "member",  # parts[0].name
    "index",  # parts[0][parts[1:]]; a dereference has no subscripts
    "slice",  # the same, giving a view and not an element
    "address",
    "cast",  # to the type `name`
    "sizeof",
    "operation",  # `name` is the operator
    "choice",  # parts[0] ? parts[1] : parts[2]
    "call",  # of a function, a method or a constructor
    "list",  # braces, a tuple or a list; `name` is the type, if written
    "comprehension",  # of parts[0]; its filters and its key follow
    "lambda",
    "pack",  # args... or *args
]


@dataclass(eq=False, repr=False)
class Block:
    """Statements that run together: a function's body, one arm of a branch, or a loop's body."""

    parent: Block | None = None
    line: int = 0
    end_line: int = 0
    condition: Expr | None = None  # of the branch or loop
    is_else: bool = False
    is_loop: bool = False
    counter: Variable | None = None
    leaves_by: str = ""  # "return", "break" or "continue", if it ends that way
    other_arm: Block | None = None
    end: int = 0  # the order of the last thing in it

    def outwards(self) -> list[Block]:
        """This block and those around it."""
        blocks = [self]
        while parent := blocks[-1].parent:
            blocks.append(parent)
        return blocks


@dataclass(eq=False, repr=False)
class Statement:
    """A simple statement, or the head of a branch or loop."""

    function: Function
    block: Block
    line: int
    end_line: int
    expressions: list[Expr] = field(default_factory=list)  # all of them, operands first
    discarded: Expr | None = None  # the expression whose value nothing receives


@dataclass(eq=False, repr=False)
class Expr:
    kind: ExprKind
    name: str
    parts: tuple[Expr, ...]
    text: str
    line: int
    end_line: int
    order: int  # of evaluation, within its file
    statement: Statement
    height: int = 1
    variable: Variable | None = None  # the local that a name, or a call of one, stands for
    body: Function | None = None  # of a lambda
    receiver: Expr | None = None  # of a method call
    labels: tuple[str | None, ...] = ()  # the keyword or designator of each part
    configuration: tuple[Expr, ...] | None = None  # what stands in <<< >>>, or in kernel[ ]

    @property
    def function(self) -> Function:
        return self.statement.function

    @property
    def positional(self) -> list[Expr]:
        return [part for i, part in enumerate(self.parts) if not (self.labels and self.labels[i])]

    def argument(self, position: int | None, *keywords: str) -> Expr | None:
        for label, part in zip(self.labels, self.parts, strict=False):
            if label in keywords:
                return part
        positional = self.positional
        return positional[position] if position is not None and position < len(positional) else None

    def walk(self) -> list[Expr]:
        """This expression and all within it."""
        found = [self]
        for expr in found:
            found += [expr.receiver, *expr.parts] if expr.receiver else expr.parts
        return found

    def uncast(self) -> Expr:
        return self.parts[0].uncast() if self.kind == "cast" else self


@dataclass(eq=False, repr=False)
class Variable:
    name: str
    function: Function
    line: int
    type: str = ""  # of an element, for an array
    extents: tuple[Expr | None, ...] = ()
    is_constant: bool = False
    is_shared: bool = False
    is_extern: bool = False
    is_static: bool = False
    is_pack: bool = False
    default: Expr | None = None  # of a parameter or a field
    writes: list[Write] = field(default_factory=list)  # those that name it as a whole

    @property
    def only_value(self) -> Expr | None:
        return self.writes[0].value if len(self.writes) == 1 else None

    @property
    def is_reference(self) -> bool:
        return self.type.endswith("&")

    @property
    def is_pointer(self) -> bool:
        return self.type.endswith("*")


@dataclass(eq=False, repr=False)
class Write:
    target: Expr
    value: Expr | None
    kind: StepKind
    order: int
    replaces: bool = True  # not so for +=
    operator: str = ""  # the + of +=

    @property
    def statement(self) -> Statement:
        return self.target.statement


@dataclass(eq=False, repr=False)
class Function:
    """A function, a method, a lambda, a macro, or the top level of a file."""

    name: str
    unit: Unit
    line: int
    end_line: int
    parent: Function | None = None
    owner: str | None = None  # the class
    this: Variable | None = None
    is_kernel: bool = False
    is_constructor: bool = False
    result_type: str = ""  # as declared
    template_parameters: tuple[str, ...] = ()
    made_by: Expr | None = None  # of a lambda
    body: Block = field(default_factory=Block)
    parameters: list[Variable] = field(default_factory=list)  # without `this`
    variables: dict[str, Variable] = field(default_factory=dict)  # those of its outermost scope
    statements: list[Statement] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    calls: list[Expr] = field(default_factory=list)
    returns: list[Expr] = field(default_factory=list)

    @property
    def all_variables(self) -> list[Variable]:
        """Its parameters, and the variables that it sets."""
        written = (write.target.variable for write in self.writes)
        return list(dict.fromkeys([*self.parameters, *filter(None, written)]))


@dataclass(eq=False, repr=False)
class Record:
    """A struct or a class."""

    name: str
    unit: Unit
    bases: list[str] = field(default_factory=list)
    fields: list[Variable] = field(default_factory=list)
    template_parameters: tuple[str, ...] = ()
    is_plain: bool = False  # its fields alone decide its layout


class Unit:
    """A file, or the CUDA code in one Python string."""

    def __init__(self, file: str, language: Language, first_line: int = 1) -> None:
        self.file = file
        self.language = language
        self.first_line = first_line
        self.top = Function("", self, first_line, first_line)
        self.functions: list[Function] = []
        self.records: dict[str, Record] = {}
        self.aliases: dict[str, str] = {}
        # Globals declared twice, as under #if, and macros whose value depends on where they are put.
        self.ambiguous_names: set[str] = set()
        self.embedded: list[Unit] = []
        self.earlier_cells: list[Unit] | None = None  # latest first, if it is a notebook's cell
        self.is_embedded = False
        self.has_true_lines = True  # not so for a string whose line ends are escapes
