"""Special registers, and operations across the lanes of a warp."""

from tracer.sass.isa import terms
from tracer.sass.isa.semantics.operands import Family, Reader, assign
from tracer.sass.isa.terms import Instruction, Term

_LANE = Term("special", 32, detail="laneid")
_SPECIALS = {
    **{f"SR_TID.{axis}": f"threadIdx.{axis.lower()}" for axis in "XYZ"},
    **{f"SR_CTAID.{axis}": f"blockIdx.{axis.lower()}" for axis in "XYZ"},
    **{f"SR_{relation}MASK": f"lanemask_{relation.lower()}" for relation in ("EQ", "LT", "LE", "GT", "GE")},
    "SR_LANEID": "laneid",
    "SR_SWINLO": "shared.low",
    "SR_SWINHI": "shared.high",
    "SR_LWINLO": "local.low",
    "SR_LWINHI": "local.high",
    "SR_LMEMHIOFF": "stack.limit",
}
# The block's rank in its cluster selects its shared memory. Addresses are kept relative to the block.
_ALWAYS_ZERO = ("SRZ", "SR_CgaCtaId")


def _special(r: Reader) -> Instruction:
    bits = 64 if r.decoded.opcode.startswith("CS") and not r.has("32") else 32
    target, name = r.next(), r.next().name
    if name in _ALWAYS_ZERO:
        return assign((target, terms.constant(0, bits)))
    if name in _SPECIALS and bits == 32:
        return assign((target, Term("special", 32, detail=_SPECIALS[name])))
    value = terms.unknown(f"the hardware's {name.removeprefix('SR_').lower()} register")
    return assign((target, terms.pair(value, value) if bits == 64 else value))


def _to_uniform(r: Reader) -> Instruction:
    """Uniform registers are kept lane by lane too, as compilers move only uniform values into them."""
    r.has("BROADCAST")
    flags, target, value = r.predicates(), r.next(), r.integer()
    lanes_differ = terms.compare("!=", terms.apply("match", value), _ballot(terms.TRUE))
    return assign((target, value), *((flag, lanes_differ) for flag in flags))


def _ballot(condition: Term) -> Term:
    return terms.apply("ballot", condition, bits=32)


def _vote(r: Reader) -> Instruction:
    targets = [] if r.operands[0].is_predicate else [r.next()]
    flag, condition = r.next(), r.predicate()
    some = terms.compare("!=", _ballot(condition), terms.ZERO)
    every = terms.compare("==", _ballot(terms.invert(condition)), terms.ZERO)
    outcome = r.choice({"ANY": some, "ALL": every, "EQ": terms.logic("or", every, terms.invert(some))})
    return assign((flag, outcome), *((target, _ballot(condition)) for target in targets))


def _shuffle(r: Reader) -> Instruction:
    flag, target, value = r.next(), r.next(), r.integer()
    lane_bits = terms.constant(31)
    operand, layout = terms.logic("and", r.integer(), lane_bits), r.integer()
    segment = terms.logic("and", terms.shift("shr", layout, terms.constant(8)), lane_bits)
    within = terms.logic("xor", segment, lane_bits)
    first = terms.logic("and", _LANE, segment)
    bound = terms.logic("or", first, terms.logic("and", layout, within))
    source, relation = r.choice(
        {
            "IDX": (terms.logic("or", first, terms.logic("and", operand, within)), "<="),
            "UP": (terms.add(_LANE, terms.negate(operand)), ">="),
            "DOWN": (terms.add(_LANE, operand), "<="),
            "BFLY": (terms.logic("xor", _LANE, operand), "<="),
        }
    )
    valid = terms.compare(relation, source, bound, signed=True)
    return assign((target, terms.apply("shuffle", value, terms.select(valid, source, _LANE))), (flag, valid))


def _match(r: Reader) -> Instruction:
    bits = 64 if r.has("U64") else 32
    flags, target = r.predicates(), r.next()
    peers = terms.apply("match", r.integer(bits), bits=32)
    if r.choice({"ANY": True, "ALL": False}):
        return assign((target, peers))
    same = terms.compare("==", peers, _ballot(terms.TRUE))
    return assign((target, terms.select(same, peers, terms.ZERO)), *((flag, same) for flag in flags))


def _reduce(r: Reader) -> Instruction:
    operation = r.choice({name.upper(): name for name in ("sum", "min", "max", "or", "xor")}, "and")
    return assign((r.next(), terms.apply("reduce", r.integer(), detail=(operation, r.has("S32")))))


def _elect(r: Reader) -> Instruction:
    flag, target = r.next(), r.next()
    r.skip_rest()
    leader = terms.apply("reduce", _LANE, detail=("min", False))
    return assign((flag, terms.compare("==", _LANE, leader)), (target, leader))


FAMILIES: dict[str, Family] = {
    "S2R": _special,
    "S2UR": _special,
    "CS2R": _special,
    "CS2UR": _special,
    "R2UR": _to_uniform,
    "VOTE": _vote,
    "VOTEU": _vote,
    "SHFL": _shuffle,
    "MATCH": _match,
    "REDUX": _reduce,
    "CREDUX": _reduce,
    "ELECT": _elect,
}
