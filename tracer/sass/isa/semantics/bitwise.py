"""Logic, shifts and bit fields, on words and on predicates."""

from tracer.sass.isa import terms
from tracer.sass.isa.decode import Operand
from tracer.sass.isa.semantics.operands import Family, Reader, UnmodelledError, assign, predicate, word
from tracer.sass.isa.terms import Instruction, Term

_ONES = terms.constant(-1)


def _formula(table: int, inputs: list[Term], bits: int) -> Term:
    """A short formula for a truth table, in which the first input is the highest bit of the row number."""
    if not inputs:
        return terms.constant(-(table & 1), bits)
    half = 1 << len(inputs) - 1
    everywhere = (1 << half) - 1
    if_clear, if_set = table & everywhere, table >> half & everywhere
    first, rest = inputs[0], inputs[1:]
    if if_clear == if_set or first.equals(0):
        return _formula(if_clear, rest, bits)
    if if_clear == if_set ^ everywhere:
        return terms.logic("xor", first, _formula(if_clear, rest, bits))
    when_set, when_clear = _formula(if_set, rest, bits), _formula(if_clear, rest, bits)
    with_first = terms.logic("and", first, when_set)
    without_first = terms.logic("and", terms.invert(first), when_clear)
    if if_clear & ~if_set == 0:
        return terms.logic("or", with_first, when_clear)
    return terms.logic("or", when_set if if_set & ~if_clear == 0 else with_first, without_first)


def _lookup(r: Reader) -> Instruction:
    r.has("LUT")
    connective = "and" if r.has("PAND") else "or"
    flags, target = r.predicates(), r.next()
    inputs = [r.integer() for _ in range(3)]
    result = _formula(r.number(), inputs, 32)
    other = r.predicate() if r.operands else terms.FALSE
    nonzero = terms.logic(connective, terms.compare("!=", result, terms.ZERO), other)
    return assign((target, result), *((flag, nonzero) for flag in flags))


def _predicate_lookup(r: Reader) -> Instruction:
    r.has("LUT")
    targets = [r.next(), r.next()]
    inputs = [r.predicate() for _ in range(3)]
    return assign(*((target, _formula(r.number(), inputs, 1)) for target in targets))


def _funnel_shift(r: Reader) -> Instruction:
    width, signed = r.choice({"U32": (32, False), "S32": (32, True), "U64": (64, False), "S64": (64, True)})
    op = r.choice({"L": "shl", "R": "sar" if signed else "shr"})
    upper = r.has("HI")
    target, low_word, count, high_word = r.next(), r.integer(), r.integer(), r.integer()
    if r.has("W"):
        count = _limit("and", count, width - 1)
    if upper != (op == "shl"):  # no bits cross between the words
        return assign((target, terms.shift(op, high_word if upper else low_word, count)))
    count = _limit("min", count, 32) if width == 32 else count
    shifted = terms.shift(op, terms.pair(low_word, high_word), count)
    return assign((target, terms.high(shifted) if upper else terms.low(shifted)))


def _limit(op: str, count: Term, bound: int) -> Term:
    if count.op == "constant":
        return terms.constant(count.detail & bound if op == "and" else min(count.detail, bound))
    return terms.apply(op, count, terms.constant(bound), detail=False)


def _permute(r: Reader) -> Instruction:
    return assign((r.next(), terms.apply("permute", r.integer(), r.integer(), r.integer())))


def _low_bits(count: Term) -> Term:
    return terms.invert(terms.shift("shl", _ONES, count))


def _bit_mask(r: Reader) -> Instruction:
    target, position, width = r.next(), r.integer(), r.integer()
    if r.has("W"):
        position, width = _limit("and", position, 31), _limit("and", width, 31)
    return assign((target, terms.shift("shl", _low_bits(width), position)))


def _sign_extend(r: Reader) -> Instruction:
    signed = not r.has("U32")
    target, value, width = r.next(), r.integer(), r.integer()
    width = _limit("and", width, 31) if r.has("W") else _limit("min", width, 32)
    if width.op == "constant" and width.detail:
        return assign((target, terms.extract(value, 0, width.detail, signed=signed)))
    spare = terms.add(terms.constant(32), terms.negate(width))
    return assign((target, terms.shift("sar" if signed else "shr", terms.shift("shl", value, spare), spare)))


def _find_leading_one(r: Reader) -> Instruction:
    target, flags, value = r.next(), r.predicates(), r.integer()
    if not r.has("U32"):
        value = terms.logic("xor", value, terms.shift("sar", value, terms.constant(31)))
    found = terms.compare("!=", value, terms.ZERO)
    position = terms.apply("highest_bit", value)
    if r.has("SH"):
        position = terms.select(found, terms.add(terms.constant(31), terms.negate(position)), _ONES)
    return assign((target, position), *((flag, found) for flag in flags))


def _unary(op: str) -> Family:
    return lambda r: assign((r.next(), terms.apply(op, r.integer())))


def _predicates_in(file: Operand, mask: int) -> list[tuple[int, Operand]]:
    if file.name not in ("PR", "UPR"):
        raise UnmodelledError
    return [(n, Operand(f"{file.name[:-1]}{n}")) for n in range(7) if mask >> n & 1]


def _pack_predicates(r: Reader) -> Instruction:
    first_bit = r.choice({"B0": 0, "B1": 8, "B2": 16, "B3": 24}, 0)
    target, file, others, mask = r.next(), r.next(), r.integer(), r.number()
    result = terms.logic("and", others, terms.constant(~(mask << first_bit)))
    for n, source in _predicates_in(file, mask):
        bit = terms.shift("shl", terms.as_word(predicate(source)), terms.constant(first_bit + n))
        result = terms.logic("or", result, bit)
    return assign((target, result))


def _unpack_predicates(r: Reader) -> Instruction:
    file, source = r.next(), r.next()
    first_bit = 8 * int(source.suffixes[0][1:]) if source.suffixes else 0
    return assign(
        *(
            (target, terms.compare("!=", terms.extract(word(source), first_bit + n, 1), terms.ZERO))
            for n, target in _predicates_in(file, r.number() if r.operands else 0x7F)
        )
    )


FAMILIES: dict[str, Family] = {
    "LOP3": _lookup,
    "PLOP3": _predicate_lookup,
    "SHF": _funnel_shift,
    "PRMT": _permute,
    "BMSK": _bit_mask,
    "SGXT": _sign_extend,
    "FLO": _find_leading_one,
    "POPC": _unary("popcount"),
    "BREV": _unary("reverse_bits"),
    "P2R": _pack_predicates,
    "UP2UR": _pack_predicates,
    "R2P": _unpack_predicates,
    "UR2UP": _unpack_predicates,
}
