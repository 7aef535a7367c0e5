"""One thread's computation in source-like form. No opcode or register is visible at this level."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Certainty = Literal["observed", "confirmed", "inferred", "unknown"]
SpaceName = Literal["global", "shared", "local", "constant"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Expression:
    """A node of a DAG. Nodes compare by identity, and a value used twice is one node."""

    value: int | None  # as its user reads it: negative when it is sign-extended or compared as signed
    bits: int
    certainty: Certainty
    pcs: tuple[int, ...] = ()  # the instructions folded into this node, the one that finished it first

    @property
    def operands(self) -> tuple[Expression, ...]:
        return ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Constant(Expression):
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class Builtin(Expression):
    # threadIdx.x, blockIdx.y, blockDim.z, gridDim.x, laneid; "stack" is the thread's first stack
    # pointer, "shared" the start of the block's shared memory.
    name: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Argument(Expression):
    offset: int  # from the first argument; a pointer is one node of 64 bits


@dataclass(frozen=True, eq=False, kw_only=True)
class Load(Expression):
    """A value from memory that this warp had not stored; its own stores are looked through."""

    space: SpaceName
    address: Expression
    bank: int = 0

    @property
    def operands(self) -> tuple[Expression, ...]:
        return (self.address,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Turn(Expression):
    """How many turns of a loop were complete. `pcs` are the instructions that step with it."""

    condition: Expression | None = None  # the comparison that last kept the loop going


@dataclass(frozen=True, eq=False, kw_only=True)
class Sum(Expression):
    """constant + coefficient*term + ..., with each term a leaf, an Operation or a narrower Sum.

    A 32-bit sum that was widened stays a node of its own when it wrapped, so that `exact`,
    the result in unbounded integers, differs from `value`.
    """

    terms: tuple[tuple[int, Expression], ...]
    constant: int = 0
    exact: int | None = None

    @property
    def operands(self) -> tuple[Expression, ...]:
        return tuple(term for _, term in self.terms)


@dataclass(frozen=True, eq=False, kw_only=True)
class Operation(Expression):
    # * / % & | ^ << >> < <= > >= == != && || as in C; min, max, abs; "select" (condition, chosen);
    # "int" (from a float); "atomic" (address); "shuffle" (the other lane's value); else a short name.
    operator: str
    inputs: tuple[Expression, ...]
    is_float: bool = False  # `value` then holds the float's bits
    float_inputs: bool = False  # so do the values of `inputs`

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.inputs


@dataclass(frozen=True, eq=False, kw_only=True)
class CallResult(Expression):
    function: str  # malloc, operator new, ...
    inputs: tuple[Expression, ...] = ()

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.inputs


@dataclass(frozen=True, eq=False, kw_only=True)
class Opaque(Expression):
    """Where the walk ends. The value may still be known, from a register that survived."""

    reason: str
