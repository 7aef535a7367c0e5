"""The user's lines behind the calls that torch.compile generated."""

from msgspec import Struct

from tracer.session.places import Stack


class Check(Struct, frozen=True):
    """An assertion in a generated kernel."""

    line: int  # in the kernel's own file
    message: str
    stacks: tuple[Stack, ...]  # of the operators that it may belong to


class CompiledCall(Struct, frozen=True, omit_defaults=True):
    """Each stack holds the frames inside the compiled function, innermost first."""

    stacks: tuple[Stack, ...]  # of the operators that were fused into the call; the last gave its result
    kernel: str | None = None  # a generated one
    checks: tuple[Check, ...] = ()
