"""Numbers and names as a report words them."""

from typing import TYPE_CHECKING

from tracer.session.floats import float_of
from tracer.session.places import Dim3

if TYPE_CHECKING:
    from tracer.graph.model import HostNumber

_WELL_KNOWN = {
    2**31 - 1: "INT_MAX",
    -(2**31): "INT_MIN",
    2**32 - 1: "UINT_MAX",
    2**63 - 1: "LLONG_MAX",
    -(2**63): "LLONG_MIN",
    2**64 - 1: "SIZE_MAX",
}


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("ch", "ss")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def amount(size: int) -> str:
    """A size to compare at a glance; MB are 2^20 bytes, as in CUDA's documentation."""
    for shift, unit in ((40, "TB"), (30, "GB"), (20, "MB"), (10, "KB")):
        if size >= 1 << shift:
            return f"{size / (1 << shift):.1f}".removesuffix(".0") + f" {unit}"
    return counted(size, "byte")


def exact_amount(size: int) -> str:
    return counted(size, "byte") + (f" ({amount(size)})" if size >= 1 << 20 else "")


def number(value: int | None) -> str:
    if value is None:
        return "unknown"
    if value in _WELL_KNOWN:
        return f"{value} ({_WELL_KNOWN[value]})"
    return hex(value) if value >= 1 << 36 else str(value)


def host_number(number: "HostNumber") -> str:
    if number.value is None:
        return "optimised out"
    text = f"{number.value:g}" if isinstance(number.value, float) else f"{number.value:,}"
    text += " (worked out)" if number.is_worked_out else ""
    return text if number.exact is None else f"{text}, narrowed from {number.operands or f'{number.exact:,}'}"


def pointer(value: int | None) -> str:
    return "unknown" if value is None else hex(value % (1 << 64)) if value else "null"


def real(bits: int | None, width: int) -> str:
    return "unknown" if bits is None else f"{float_of(bits, width):g}"


def coordinates(index: Dim3) -> str:
    return "({},{},{})".format(*index)


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
