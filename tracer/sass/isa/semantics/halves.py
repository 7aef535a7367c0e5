"""Floats of 16 bits, two to a word."""

from tracer.sass.isa import terms
from tracer.sass.isa.semantics.floats import compute
from tracer.sass.isa.semantics.operands import Family, Reader, assign, float_bits, half
from tracer.sass.isa.terms import Instruction, Term


def _halves(r: Reader) -> tuple[Term, Term]:
    """Low, then high. A literal is two operands, the high one first."""
    operand = r.next()
    if operand.is_register or "[" in operand.name:
        return half(operand, 0), half(operand, 1)
    upper, lower = (terms.constant(float_bits(o.name, 16) | o.negated << 15) for o in (operand, r.next()))
    return lower, upper


def _packed(lower: Term, upper: Term) -> Term:
    if lower.op == upper.op == "constant":
        return terms.constant(upper.detail << 16 | lower.detail)
    return terms.halves(lower, upper)


def _arithmetic(name: str, count: int) -> Family:
    def family(r: Reader) -> Instruction:
        r.has("MMA")
        target = r.next()
        zeros = [operand.name == "RZ" for operand in r.operands[:2]]
        operands = [_halves(r) for _ in range(count)]
        if name == "fma" and all(zeros):  # how compilers load a constant on an idle unit
            return assign((target, _packed(*operands[2])))
        if r.has("F32"):
            lows = [low for low, _ in operands]
            rounded = lows[zeros[0]] if name == "+" and any(zeros) else compute(name, *lows, source=16)
            return assign((target, compute("convert", rounded, source=16, result=32)))
        return assign(
            (target, _packed(*(compute(name, *args, source=16) for args in zip(*operands, strict=True))))
        )

    return family


def _pack_floats(r: Reader) -> Instruction:
    r.has("F16", "F32", "PACK_AB")
    target, upper, lower = r.next(), r.real(), r.real()
    return assign((target, _packed(*(compute("convert", x, source=32, result=16) for x in (lower, upper)))))


FAMILIES: dict[str, Family] = {
    "HADD2": _arithmetic("+", 2),
    "HMUL2": _arithmetic("*", 2),
    "HFMA2": _arithmetic("fma", 3),
    "F2FP": _pack_floats,
}
