"""Floating point. It matters to addresses through conversions, branches and integer division."""

from functools import partial, reduce

from tracer.sass.isa import terms
from tracer.sass.isa.semantics.integer import CONNECTIVES, RELATIONS, set_predicates
from tracer.sass.isa.semantics.operands import Family, Reader, assign, float_bits, half, plain, real
from tracer.sass.isa.terms import Instruction, Term

_ROUNDINGS = {"RN": "nearest", "RZ": "zero", "RM": "down", "RP": "up"}
_WHOLE = {"TRUNC": "zero", "FLOOR": "down", "CEIL": "up"}
_FORMATS = {"F16": 16, "F32": 32, "F64": 64}
_INTEGERS = {f"{sign}{width}": (width, sign == "S") for sign in "SU" for width in (8, 16, 32, 64)}
_SCALES = {"M2": 2.0, "M4": 4.0, "M8": 8.0, "D2": 0.5, "D4": 0.25, "D8": 0.125}
_FUNCTIONS = {
    "RCP": "rcp",
    "RSQ": "rsqrt",
    "SQRT": "sqrt",
    "EX2": "exp2",
    "LG2": "log2",
    "SIN": "sin",
    "COS": "cos",
    "TANH": "tanh",
}
_ONE = terms.constant(0x3F800000)


def compute(
    name: str,
    *args: Term,
    source: int,
    result: int | None = None,
    rounding: str = "nearest",
    flush: bool = False,
) -> Term:
    result = result or source
    return terms.apply("float", *args, bits=max(result, 32), detail=(name, source, result, rounding, flush))


def _arithmetic(name: str, count: int, bits: int) -> Family:
    def family(r: Reader) -> Instruction:
        target, args = r.next(), [r.real(bits) for _ in range(count)]
        if scale := r.choice(_SCALES, 0.0):
            args[0] = compute("*", args[0], terms.constant(float_bits(str(scale), 32)), source=32)
        rounding, flush = r.choice(_ROUNDINGS, "nearest"), r.has("FTZ")
        result = compute(name, *args, source=bits, rounding=rounding, flush=flush)
        return assign((target, compute("saturate", result, source=bits) if r.has("SAT") else result))

    return family


def _extreme(r: Reader) -> Instruction:
    r.has("FTZ")
    names = ("minimum", "maximum") if r.has("NAN") else ("min", "max")
    target, values = r.next(), [r.real() for _ in range(3 if r.decoded.opcode.endswith("3") else 2)]
    least, most = (reduce(partial(compute, name, source=32), values) for name in names)
    return assign((target, terms.select(r.predicate(), least, most)))


def _select(r: Reader) -> Instruction:
    r.has("FTZ")
    target, a, b = r.next(), r.real(), r.real()
    return assign((target, terms.select(r.predicate(), a, b)))


def _comparison(r: Reader, bits: int) -> Term:
    r.has("FTZ")
    a, b = r.real(bits), r.real(bits)
    if r.has("NAN", "NUM"):
        a_missing, b_missing = (terms.apply("fcompare", x, x, bits=1, detail=("!=", True)) for x in (a, b))
        either = terms.logic("or", a_missing, b_missing)
        return either if "NAN" in r.decoded.modifiers else terms.invert(either)
    options = {name + u: (relation, u == "U") for name, relation in RELATIONS.items() for u in ("", "U")}
    return terms.apply("fcompare", a, b, bits=1, detail=r.choice(options))


def _compare(bits: int) -> Family:
    return lambda r: set_predicates(r, r.predicates(), _comparison(r, bits), r.predicate())


def _compare_to_register(r: Reader) -> Instruction:
    target = r.next()
    outcome = terms.logic(r.choice(CONNECTIVES), _comparison(r, 32), r.predicate())
    return assign((target, terms.select(outcome, _ONE if r.has("BF") else terms.constant(-1), terms.ZERO)))


def _special_function(r: Reader) -> Instruction:
    """The hardware approximates these, so a real register may differ in its last bits."""
    target = r.next()
    if name := r.choice({"RCP64H": "rcp", "RSQ64H": "rsqrt"}, ""):
        source = r.next()
        upper = real(source) if source.is_register or "[" in source.name else terms.high(real(source, 64))
        return assign((target, terms.high(compute(name, terms.pair(terms.ZERO, upper), source=64))))
    return assign((target, compute(r.choice(_FUNCTIONS), r.real(), source=32, flush=True)))


def _check_division(r: Reader) -> Instruction:
    return assign((r.next(), terms.apply("extreme_quotient", r.real(), r.real(), bits=1)))


def _source(r: Reader, bits: int) -> Term:
    return half(r.next()) if bits == 16 else r.real(bits)


def _to_float(r: Reader) -> Instruction:
    bits, (width, signed) = r.choice(_FORMATS, 32), r.choice(_INTEGERS, (32, True))
    target, source = r.next(), r.next()
    value = terms.negate(plain(source)) if source.negated else plain(source, max(width, 32))
    if width < 32:
        part = source.suffixes[0] if source.suffixes else "B0"
        value = terms.extract(value, int(part[1]) * (16 if part[0] == "H" else 8), width, signed=signed)
    detail = (signed, bits, r.choice(_ROUNDINGS, "nearest"))
    return assign((target, terms.apply("to_float", value, bits=max(bits, 32), detail=detail)))


def _to_integer(r: Reader) -> Instruction:
    r.has("FTZ", "NTZ")
    bits, (width, signed) = r.choice(_FORMATS, 32), r.choice(_INTEGERS, (32, True))
    detail = (bits, signed, width, r.choice(_WHOLE, "nearest"))
    return assign((r.next(), terms.apply("to_integer", _source(r, bits), bits=max(width, 32), detail=detail)))


def _convert(r: Reader) -> Instruction:
    r.has("FTZ")
    result, source, rounding = r.choice(_FORMATS), r.choice(_FORMATS), r.choice(_ROUNDINGS, "nearest")
    target = r.next()
    return assign(
        (target, compute("convert", _source(r, source), source=source, result=result, rounding=rounding))
    )


def _round_to_whole(r: Reader) -> Instruction:
    r.has("FTZ")
    bits = r.choice({"F32": 32, "F64": 64}, 32)
    name = r.choice({"TRUNC": "trunc", "FLOOR": "floor", "CEIL": "ceil"}, "rint")
    return assign((r.next(), compute(name, r.real(bits), source=bits)))


FAMILIES: dict[str, Family] = {
    "FADD": _arithmetic("+", 2, 32),
    "FMUL": _arithmetic("*", 2, 32),
    "FFMA": _arithmetic("fma", 3, 32),
    "DADD": _arithmetic("+", 2, 64),
    "DMUL": _arithmetic("*", 2, 64),
    "DFMA": _arithmetic("fma", 3, 64),
    "FMNMX": _extreme,
    "FMNMX3": _extreme,
    "FSEL": _select,
    "FSETP": _compare(32),
    "DSETP": _compare(64),
    "FSET": _compare_to_register,
    "MUFU": _special_function,
    "FCHK": _check_division,
    "I2F": _to_float,
    "I2FP": _to_float,
    "F2I": _to_integer,
    "F2F": _convert,
    "FRND": _round_to_whole,
}
