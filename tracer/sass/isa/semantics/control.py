"""Branches, calls, convergence and barriers."""

from tracer.sass.isa import terms
from tracer.sass.isa.semantics.operands import Family, Reader, assign, integer, predicate
from tracer.sass.isa.terms import Control, Instruction, Term

_WHOLE_WARP = terms.constant(-1)
_CONVERGENCE_HINTS = ("RECONVERGENT", "RELIABLE")
# These order or delay work and change no register.
_WITHOUT_EFFECT = (
    *("NOP", "YIELD", "NANOSLEEP", "DEPBAR", "LDGDEPBAR", "MEMBAR", "FENCE", "ERRBAR", "CGAERRBAR"),
    *("CCTL", "CCTLL", "CCTLT", "ENDCOLLECTIVE", "ACQBULK", "PREEXIT", "PMTRIG", "WARPGROUP"),
    *("UCGABAR_ARV", "UCGABAR_WAIT", "ARRIVES", "USETMAXREG", "UTMACMDFLUSH", "UTMACCTL", "SETCTAID"),
    *("UTMAPF", "UBLKPF"),
)


def _condition(r: Reader) -> Term | None:
    flags = r.predicates()
    return predicate(flags[0]) if flags else None


def _branch(r: Reader) -> Instruction:
    r.has("U", "ANY")
    condition = _condition(r)
    if r.has("DIV", "CONV"):
        lanes = r.next() if len(r.operands) > 1 else None
        expected = Term("live", 32)
        if lanes is not None:
            expected = terms.logic("and", expected, integer(lanes))
        absent = terms.logic("and", expected, terms.invert(terms.apply("ballot", terms.TRUE, bits=32)))
        test = terms.compare("!=" if "DIV" in r.decoded.modifiers else "==", absent, terms.ZERO)
        condition = terms.logic("and", condition or terms.TRUE, test)
    return Instruction(guard=condition, control=Control("jump", (r.number(),)))


def _jump_table(r: Reader) -> Instruction:
    condition, entry = _condition(r), r.integer()
    offset = terms.add(entry, terms.constant(r.number())) if r.operands else entry
    return Instruction(guard=condition, control=Control("table", r.decoded.branch_targets, offset))


def _call(r: Reader) -> Instruction:
    r.has("ABS", "NOINC")
    relative, condition = r.has("REL"), _condition(r)
    if r.operands[0].name.startswith("0x"):
        return Instruction(guard=condition, control=Control("call", (r.number(),)))
    callee = r.integer(64)
    if relative and r.operands:
        callee = terms.add(callee, terms.constant(r.number(), 64))
    r.skip_rest()
    return Instruction(guard=condition, control=Control("call", operand=callee))


def _return(r: Reader) -> Instruction:
    r.has("ABS", "REL", "NODEC")
    condition = _condition(r)
    r.skip_rest()
    return Instruction(guard=condition, control=Control("return"))


def _exit(r: Reader) -> Instruction:
    r.has("KEEPREFCOUNT", "PREEMPTED", "NO_ATEXIT")
    return Instruction(guard=_condition(r), control=Control("exit"))


def _trap(r: Reader) -> Instruction:
    r.has("TRAP", "INT")
    r.skip_rest()
    return Instruction(control=Control("trap"))


def _convergence(r: Reader) -> Instruction:
    r.has(*_CONVERGENCE_HINTS)
    condition, barrier = _condition(r), r.next().name
    r.skip_rest()
    if r.decoded.opcode == "BSSY":
        return Instruction(guard=condition, control=Control("open", barrier=barrier))
    kind = Control("join" if r.decoded.opcode == "BSYNC" else "leave", barrier=barrier)
    return Instruction(guard=condition, control=kind)


def _warp_barrier(r: Reader) -> Instruction:
    apart, condition = r.has("COLLECTIVE", "EXCLUSIVE"), _condition(r)
    lanes = _WHOLE_WARP if r.has("ALL") else r.integer()
    r.skip_rest()
    return Instruction(guard=condition, control=Control("gather" if apart else "meet", operand=lanes))


def _block_barrier(r: Reader) -> Instruction:
    r.has("SYNC", "SYNCALL", "ARV", "RED", "DEFER_BLOCKING", "POPC", "AND", "OR")
    r.skip_rest()
    return Instruction(control=Control("meet", operand=_WHOLE_WARP, barrier=terms.BLOCK_BARRIER))


def _hardware_state(reason: str, bits: int = 32) -> Family:
    """Reads or writes state that is kept elsewhere, or that depends on other warps."""

    def family(r: Reader) -> Instruction:
        r.unread.clear()
        target, flags = r.next(), r.predicates()
        r.skip_rest()
        value = terms.unknown(reason)
        results = [(target, terms.pair(value, value) if bits == 64 else value)] if target.is_register else []
        flags += [target] if target.is_predicate else []
        return assign(*results, *((flag, terms.unknown(reason, 1)) for flag in flags))

    return family


def _return_address(r: Reader) -> Instruction:
    if len(r.operands) == 2:
        return assign((r.next(), terms.constant(r.number(), 64)))
    return _hardware_state("the address of an instruction", 64)(r)


def _without_effect(r: Reader) -> Instruction:
    r.unread.clear()
    r.skip_rest()
    return Instruction()


BRANCHING: dict[str, Family] = {
    "BRA": _branch,
    "JMP": _branch,
    "BRX": _jump_table,
    "BRXU": _jump_table,
    "CALL": _call,
    "RET": _return,
    "EXIT": _exit,
    "KILL": _exit,
    "BPT": _trap,
}
FAMILIES: dict[str, Family] = {
    **BRANCHING,
    "BSSY": _convergence,
    "BSYNC": _convergence,
    "BREAK": _convergence,
    "WARPSYNC": _warp_barrier,
    "BAR": _block_barrier,
    "BMOV": _hardware_state("a saved convergence barrier"),
    "B2R": _hardware_state("a vote across the whole block"),
    "SYNCS": _hardware_state("the state of a barrier in shared memory"),
    "LEPC": _return_address,
    **dict.fromkeys(_WITHOUT_EFFECT, _without_effect),
}
