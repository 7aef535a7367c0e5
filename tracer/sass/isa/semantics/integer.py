"""Integer arithmetic, moves and comparisons."""

from functools import reduce

from tracer.sass.isa import terms
from tracer.sass.isa.decode import Operand
from tracer.sass.isa.semantics.operands import Family, Reader, assign, integer, plain, predicate
from tracer.sass.isa.terms import Instruction, Term

RELATIONS = {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NE": "!="}
CONNECTIVES = {"AND": "and", "OR": "or", "XOR": "xor"}
_TYPES = {"S32": (32, True), "U32": (32, False), "S64": (64, True), "U64": (64, False)}


def _move(r: Reader) -> Instruction:
    bits = 64 if r.has("64") else 32
    return assign((r.next(), r.integer(bits)))


def _carries_in(r: Reader) -> list[Term]:
    return [terms.as_word(predicate(operand)) for operand in r.predicates()] if r.has("X") else []


def _sum(target: Operand, carries: list[Operand], addends: list[Term], negated: list[bool]) -> Instruction:
    """The adder subtracts by adding the complement and one, which decides what it carries."""
    signed = [terms.negate(term) if minus else term for term, minus in zip(addends, negated, strict=False)]
    unsigned = [terms.invert(term) if minus else term for term, minus in zip(addends, negated, strict=False)]
    extra = addends[len(negated) :]
    total = terms.add(*map(terms.extend, unsigned + extra), terms.constant(sum(negated), 64))
    outputs = [(p, terms.apply("carry", total, bits=1, detail=n)) for n, p in enumerate(carries, start=1)]
    return assign((target, terms.add(*signed, *extra)), *outputs)


def _addend(operand: Operand) -> tuple[Term, bool]:
    """A negative literal is only a way to print its bits."""
    if operand.negated and not operand.name[:1].isdigit():
        return plain(operand), True
    return integer(operand), False


def _add(r: Reader) -> Instruction:
    target, carries = r.next(), r.predicates()
    operands = [r.next() for _ in range(3 if r.decoded.opcode.endswith("3") else 2)]
    r.has("U32", "S32", "32")
    if r.has("64") and all(carry.name.endswith("T") for carry in carries):
        return assign((target, terms.add(*(integer(operand, 64) for operand in operands))))
    addends, negated = zip(*map(_addend, operands), strict=True)
    if "64" in r.decoded.modifiers:
        a, b = (integer(operand, 64) for operand in operands)
        total = terms.add(a, b, *map(terms.extend, _carries_in(r)))
        return assign((target, total), (carries[0], terms.compare("<", total, a)))
    return _sum(target, carries, [*addends, *_carries_in(r)], list(negated))


def _multiply_add(r: Reader) -> Instruction:
    r.has("MOV", "SHL", "IADD")  # the disassembler's hints at a special case
    signed = not r.has("U32")
    target, carries, a, b = r.next(), r.predicates(), r.integer(), r.integer()
    upper = r.has("HI")
    if not (upper or r.has("WIDE")):
        addend, negated = _addend(r.next()) if r.operands else (terms.ZERO, False)
        return _sum(target, carries, [terms.multiply(a, b), addend, *_carries_in(r)], [False, negated])
    product = terms.multiply(terms.extend(a, signed=signed), terms.extend(b, signed=signed))
    addend = r.integer(64) if r.operands else terms.constant(0, 64)
    total = terms.add(product, addend, *map(terms.extend, _carries_in(r)))
    overflows = [(carry, terms.compare("<", total, addend)) for carry in carries]
    return assign((target, terms.high(total) if upper else total), *overflows)


def _shift_add(r: Reader) -> Instruction:
    """The first operand's sign or complement applies after the shift."""
    target, carries, first = r.next(), r.predicates(), r.next()
    addend, subtracted = _addend(r.next())
    if r.has("HI"):
        source = plain(first)
        whole = terms.extend(source, signed=True) if r.has("SX32") else terms.pair(source, plain(r.next()))
        shifted = terms.high(terms.shift("shl", whole, r.integer()))
    else:
        shifted = terms.shift("shl", plain(first), r.integer())
    shifted = terms.invert(shifted) if first.inverted else shifted
    return _sum(target, carries, [shifted, addend, *_carries_in(r)], [first.negated, subtracted])


def _absolute(r: Reader) -> Instruction:
    return assign((r.next(), terms.apply("abs", r.integer())))


def _absolute_difference(r: Reader) -> Instruction:
    signed = not r.has("U32")
    target, a, b = r.next(), r.integer(), r.integer()
    larger, smaller = (terms.apply(op, a, b, detail=signed) for op in ("max", "min"))
    return assign((target, terms.add(larger, terms.negate(smaller), r.integer())))


def _extreme(r: Reader) -> Instruction:
    """The minimum if the predicate holds, else the maximum; of two values, three, or a sum and a value."""
    bits, signed = r.choice(_TYPES, (32, True))
    outputs = r.predicates()
    target = r.next()
    outputs += r.predicates()
    values = [r.integer(bits), r.integer(bits)]
    if r.decoded.opcode.endswith("ADDMNMX"):
        values = [terms.add(*values), r.integer(bits)]
    elif r.decoded.opcode.endswith("3"):
        values.append(r.integer(bits))
    smallest = predicate(r.predicates()[0])

    def extreme(a: Term, b: Term) -> Term:
        return terms.select(smallest, *(terms.apply(op, a, b, detail=signed) for op in ("min", "max")))

    if r.decoded.opcode == "VIMNMX" and r.has("S16x2", "U16x2"):
        signed = "S16x2" in r.decoded.modifiers
        lower, upper = (extreme(*(terms.extract(v, at, 16, signed=signed) for v in values)) for at in (0, 16))
        result = terms.halves(lower, upper)
    else:
        result = reduce(extreme, values)
    if "16x2" not in "".join(r.decoded.modifiers) and r.has("RELU"):
        result = terms.apply("max", result, terms.ZERO, detail=True)
    return assign(
        (target, result), *((p, terms.unknown("which operand a minimum chose", 1)) for p in outputs)
    )


def _select(r: Reader) -> Instruction:
    bits = 64 if r.has("64") else 32
    target, a, b = r.next(), r.integer(bits), r.integer(bits)
    return assign((target, terms.select(r.predicate(), a, b)))


def set_predicates(r: Reader, targets: list[Operand], outcome: Term, other: Term) -> Instruction:
    connective = r.choice(CONNECTIVES)
    outcomes = (outcome, terms.invert(outcome))
    return assign(*((p, terms.logic(connective, t, other)) for p, t in zip(targets, outcomes, strict=False)))


def _compare(r: Reader) -> Instruction:
    bits, signed = r.choice(_TYPES, (32, True))
    targets, a, b, other = r.predicates(), r.integer(bits), r.integer(bits), r.predicate()
    outcome = terms.compare(r.choice(RELATIONS), a, b, signed=signed)
    if r.has("EX"):  # these are high words, and the low words' outcome breaks a tie
        outcome = terms.select(terms.compare("==", a, b), r.predicate(), outcome)
    return set_predicates(r, targets, outcome, other)


def _dot_product(r: Reader) -> Instruction:
    kinds = {"U8": (8, False), "S8": (8, True), "U16": (16, False), "S16": (16, True)}
    r.has("4A", "2A", "LO")
    first_byte = 16 if r.has("HI") else 0
    (width, a_signed), (_, b_signed) = r.choice(kinds), r.choice(kinds)
    target, a, b = r.next(), r.integer(), r.integer()
    products = (
        terms.multiply(
            terms.extract(a, width * n, width, signed=a_signed),
            terms.extract(b, first_byte + 8 * n, 8, signed=b_signed),
        )
        for n in range(32 // width)
    )
    return assign((target, terms.add(*products, r.integer())))


def _saturate(r: Reader) -> Instruction:
    least, most = r.choice({"U8": (0, 255), "S8": (-128, 127), "U16": (0, 65535), "S16": (-32768, 32767)})
    r.has("S32", "SAT")
    target, raised = r.next(), terms.apply("max", r.integer(), terms.constant(least), detail=True)
    return assign((target, terms.apply("min", raised, terms.constant(most), detail=True)))


FAMILIES: dict[str, Family] = {
    "MOV": _move,
    "IADD": _add,
    "IADD3": _add,
    "VIADD": _add,
    "IMAD": _multiply_add,
    "IMUL": _multiply_add,
    "LEA": _shift_add,
    "IABS": _absolute,
    "VABSDIFF": _absolute_difference,
    "IMNMX": _extreme,
    "VIMNMX": _extreme,
    "VIMNMX3": _extreme,
    "VIADDMNMX": _extreme,
    "SEL": _select,
    "ISETP": _compare,
    "IDP": _dot_product,
    "I2I": _saturate,
}
