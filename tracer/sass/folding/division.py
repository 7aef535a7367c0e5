"""Finds integer division in a slice. The GPU has no instruction for it, so compilers use idioms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

from tracer.sass.arithmetic import divide
from tracer.sass.emulate.history import Call
from tracer.sass.emulate.slicing import Node, walk
from tracer.sass.folding.forms import value_of
from tracer.sass.isa.primitives import evaluate, primitive
from tracer.sass.isa.terms import to_signed

_RECIPROCAL_BIAS = 0xFFFFFFE  # added to a float's bits, it scales by 2**32 and rounds down a little
_SMALLEST_MAGIC = 37
_MAX_CONE = 70
_PROBED_MULTIPLES = (2, 3, 7, 10)


@dataclass(frozen=True)
class Division:
    """Operands are one word, or a low and a high word."""

    dividend: tuple[Node, ...]
    divisor: tuple[Node, ...] | int
    signed: bool | None  # None when the values do not tell
    remainder: bool = False
    scale: int = 1  # the node holds this multiple of the quotient
    magic: Node | None = None  # the multiplier, when the host worked it out and passed it in


def by_reciprocal(node: Node) -> Division | None:
    """The first estimate of a quotient: the dividend times a refined reciprocal. Corrections follow it."""
    if node.op != "high" or node.args[0].op not in ("mul", "add"):
        return None
    product, *addends = node.args[0].args if node.args[0].op == "add" else node.args
    if product.op != "mul" or any(addend.value != 0 for addend in addends):
        return None
    factors = [factor.args[0] if factor.op == "zext" else factor for factor in product.args]
    for reciprocal, dividend in (factors, factors[::-1]):
        if divisor := _refined(reciprocal):
            return Division((dividend,), (divisor,), signed=False)
    return None


def _refined(node: Node) -> Node | None:
    """The divisor, if `node` is its reciprocal after the Newton step: seed + high(seed * error)."""
    total = node.args[0] if node.op == "high" else node
    if total.op != "add":
        return None
    return next(filter(None, (_seed(arg.args[1] if arg.op == "pair" else arg) for arg in total.args)), None)


def _seed(node: Node) -> Node | None:
    if node.op != "to_integer" or node.args[0].op != "add":
        return None
    reciprocal, bias = sorted(node.args[0].args, key=lambda arg: arg.op == "constant")[:2]
    if bias.fixed != _RECIPROCAL_BIAS or reciprocal.op != "float" or reciprocal.args[0].op != "to_float":
        return None
    return reciprocal.args[0].args[0]


def by_constant(node: Node) -> Division | None:
    """Multiplication by a magic number, or a biased shift. The variants are many, so none is matched by
    shape: the code between a likely dividend and `node` is tried on other inputs, to see if it divides."""
    if not _may_end_division(node):
        return None
    for dividend in _likely_dividends(node):
        cone = _cone(node, dividend)
        if cone and (division := _probe(cone, dividend)):
            return division
    return None


def by_passed_magic(node: Node) -> Division | None:
    """The same, with the multiplier and the shift among the arguments, as PyTorch and CUTLASS divide."""
    if node.op not in ("shr", "sar") or node.bits != 32 or not _is_passed(node.args[1]):
        return None
    nearby = walk(node.args[:1], lambda n: n.args if n.op in ("add", "high") else (), 8)
    for product in (n for n in nearby if n.op == "mul" and n.bits == 64):
        factors = [arg.args[0] if arg.op in ("zext", "sext") else arg for arg in product.args]
        for magic, dividend in (factors, factors[::-1]):
            cone = _cone(node, (dividend, magic, node.args[1])) if _is_passed(magic) else None
            if cone and (division := _probe(cone, (dividend,))):
                return replace(division, magic=magic)
    return None


def _is_passed(node: Node) -> bool:
    return node.value is not None and (node.op == "bank" or (node.op == "load" and node.space == "constant"))


def _may_end_division(node: Node) -> bool:
    shifts = ("shr", "sar", "high")
    if node.op == "low":
        return node.args[0].op in ("shr", "sar", "add")
    return node.op in (*shifts, "and") or (
        node.op == "add" and any(arg.op in (*shifts, "low") for arg in node.args)
    )


def _is_magic(node: Node) -> bool:
    return node.op == "mul" and any(
        (_literal(arg) or 0) >= _SMALLEST_MAGIC and (_literal(arg) or 0).bit_count() > 1 for arg in node.args
    )


def _literal(node: Node) -> int | None:
    return node.args[0].fixed if node.op in ("zext", "sext") else node.fixed


def _likely_dividends(node: Node) -> Iterator[tuple[Node, ...]]:
    if node.op in ("sar", "and") and node.args[0].op == "add":
        yield from ((arg,) for arg in node.args[0].args)
    nearby = walk([node], lambda n: n.args if primitive(n.term) and not _is_magic(n) else (), _MAX_CONE)
    factors = [
        arg for product in nearby if _is_magic(product) for arg in product.args if _literal(arg) is None
    ]
    words = list(dict.fromkeys(arg.args[0] if arg.op in ("zext", "sext") else arg for arg in factors))[:3]
    yield from ((word,) for word in words if word.bits == 32)
    yield from permutations([word for word in words if word.bits == 32], 2)


def _cone(root: Node, inputs: tuple[Node, ...]) -> list[Node] | None:
    """The steps from `inputs` to `root` in an order to run them, if they read nothing else."""
    nodes = list(walk([root], lambda node: () if node in inputs else node.args, _MAX_CONE + 1))
    steps = [node for node in nodes if node not in inputs and node.op != "constant"]
    if len(nodes) > _MAX_CONE or not set(inputs) <= set(nodes) or not all(primitive(n.term) for n in steps):
        return None
    return sorted(steps, key=lambda node: node.order)


def _probe(cone: list[Node], dividend: tuple[Node, ...]) -> Division | None:
    bits = 32 * len(dividend)

    def result(value: int) -> int:
        values = {word: value >> 32 * n & 0xFFFFFFFF for n, word in enumerate(dividend)}
        for step in cone:
            values[step] = evaluate(step.term, [values.get(arg, arg.value or 0) for arg in step.args]) or 0
        return values[cone[-1]]

    if result(0) or result(1):
        return None
    above = next((1 << n for n in range(1, bits - 1) if result(1 << n)), None)
    if above is None:
        return None
    below = above // 2
    while above - below > 1:
        middle = (above + below) // 2
        below, above = (below, middle) if result(middle) else (middle, above)
    divisor, scale = above, result(above)
    probes = [k * divisor - less for k in _PROBED_MULTIPLES for less in (0, 1) if k * divisor < 1 << bits - 1]
    if scale not in (1, divisor) or any(result(n) != n // divisor * scale for n in probes):
        return None
    actual, got = value_of(dividend), cone[-1].value
    if actual is None or got is None:
        return Division(dividend, divisor, None, scale=scale)
    for signed in (True, False):
        quotient = divide(to_signed(actual, bits) if signed else actual, divisor)[0] * scale
        # The last correction of a negative quotient may be fused with a later sum.
        if to_signed(quotient - got, 32) in ((0, 1) if signed and actual >> bits - 1 else (0,)):
            return Division(dividend, divisor, signed, scale=scale)
    return None


def by_helper(node: Node, call: Call) -> Division | None:
    """The low word that a library routine for 64-bit division returns. Its registers vary from one
    kernel to the next, so the operands are those inputs that explain the result."""
    nodes = list(walk([node], lambda n: n.args if n.time > call.time else (), 600))
    inputs = [n for n in nodes if n.bits == 32 and (n.time <= call.time or n.op == "bank")]
    words = list({(n.detail if n.op == "bank" else n): n for n in inputs}.values())[:6]
    conversions = [n for n in nodes if n.op == "to_float" and n.time > call.time]
    in_divisor = {
        n.detail if n.op == "bank" else n
        for n in walk(conversions, lambda n: n.args if n.time > call.time else (), 60)
    }
    signed, remainder = "_s" in call.callee[-5:], "_rem_" in call.callee
    in_both = [word for word in words if (word.detail if word.op == "bank" else word) in in_divisor]
    for divisor in sorted(
        permutations(in_both, 2), key=lambda words: abs(to_signed(value_of(words) or 0, 64))
    ):
        for dividend in permutations(sorted(words, key=in_both.__contains__), 2):
            n, d = value_of(dividend), value_of(divisor)
            if n is None or not d or node.value is None:
                continue
            results = divide(to_signed(n, 64), to_signed(d, 64)) if signed else divide(n, d)
            if results[remainder] & 0xFFFFFFFF == node.value & 0xFFFFFFFF:
                return Division(dividend, divisor, signed, remainder)
    return None


def is_helper(callee: str) -> bool:
    return callee.endswith(("div_s64", "div_u64", "rem_s64", "rem_u64"))
