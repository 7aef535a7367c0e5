"""Loads, stores, atomics and asynchronous copies."""

from tracer.sass.isa import terms
from tracer.sass.isa.decode import Operand
from tracer.sass.isa.semantics.operands import Family, Reader, UnmodelledError, address, assign, slot_of, word
from tracer.sass.isa.terms import Cell, Instruction, MemorySpace, Term, Transfer
from tracer.sass.results import AccessKind

_SIZES = {
    "U8": (1, False),
    "S8": (1, True),
    "U16": (2, False),
    "S16": (2, True),
    "32": (4, False),
    "64": (8, False),
    "128": (16, False),
    "256": (32, False),
}
_ATOMIC_SIZES = {"64": 8, "S64": 8, "U64": 8, "F64": 8, "128": 16, "F32x2": 8, "F32x4": 16}
# Caching, ordering and scope change neither the address nor the value.
_HINTS = (
    *("E", "U", "EF", "EL", "EN", "EU", "LU", "NA", "ENL2", "EFL2", "ELL2", "BYPASS", "ZFILL", "PRIVATE"),
    *("LTC64B", "LTC128B", "LTC256B", "CONSTANT", "STRONG", "WEAK", "MMIO", "CTA", "SM", "GPU", "SYS", "VC"),
)
# An atomic's result depends on other threads, so it is unknown whichever of these it applies.
_ATOMIC_OPERATIONS = (
    *("ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH", "CAS", "CAST", "SPIN", "POPC"),
    *("32", "S32", "U32", "F32", "F16x2", "BF16x2", "FTZ", "RN"),
)


def _address(r: Reader, space: MemorySpace) -> Term:
    r.has(*_HINTS)
    return address(r.next(), 64 if space in ("global", "generic") else 32)


def _words(size: int) -> range:
    return range((size + 3) // 4)


def _loaded(op: str, targets: list[Operand], at: Term, cells: list[Cell]) -> tuple[tuple[int, Term], ...]:
    """Each target takes up to four words."""
    slots = [slot_of(targets[index // 4], index % 4) for index in range(len(cells))]
    return tuple((s, Term(op, 32, (at,), c)) for s, c in zip(slots, cells, strict=True) if s is not None)


def _load(space: MemorySpace) -> Family:
    def family(r: Reader) -> Instruction:
        size, signed = r.choice(_SIZES, (4, False))
        targets = [r.next() for _ in range((size + 15) // 16)]
        at = _address(r, space)
        enabled = r.predicate() if r.operands else None
        cells = [Cell(4 * index, min(size, 4), signed) for index in _words(size)]
        loaded = _loaded("load", targets, at, cells)
        return Instruction(transfers=(Transfer("read", space, at, size, loaded, enabled=enabled),))

    return family


def _load_constant(r: Reader) -> Instruction:
    size, signed = r.choice(_SIZES, (4, False))
    target, source = r.next(), r.next()
    if not source.name.startswith("c["):
        raise UnmodelledError
    at, bank = address(source, 32), int(source.brackets[0], 0)
    start = at.detail if at.op == "constant" else 0
    cells = [Cell(start + 4 * index, min(size, 4), signed, bank) for index in _words(size)]
    loaded = _loaded("load", [target], at, cells)
    if at.op == "constant":
        return Instruction(assignments=tuple((s, Term("bank", 32, detail=t.detail)) for s, t in loaded))
    return Instruction(transfers=(Transfer("read", "constant", at, size, loaded),))


def _store(space: MemorySpace) -> Family:
    def family(r: Reader) -> Instruction:
        size, _ = r.choice(_SIZES, (4, False))
        at = _address(r, space)
        sources = [r.next() for _ in range((size + 15) // 16)]
        stored = tuple(word(sources[index // 4], index % 4) for index in _words(size))
        return Instruction(transfers=(Transfer("write", space, at, size, stored=stored),))

    return family


def _atomic(space: MemorySpace) -> Family:
    def family(r: Reader) -> Instruction:
        size = r.choice(_ATOMIC_SIZES, 4)
        r.has(*_ATOMIC_OPERATIONS)
        flags = r.predicates()
        targets = [r.next()] if r.operands[0].is_register else []
        at = _address(r, space)
        source = r.operands[-1] if r.operands else None  # the new value comes last in a compare-and-swap
        r.skip_rest()
        stored = tuple(word(source, index) if source else terms.constant(1) for index in _words(size))
        cells = [Cell(4 * index) for index in _words(size)] if targets else []
        transfer = Transfer("atomic", space, at, size, _loaded("atomic", targets, at, cells), stored)
        # A generic atomic says whether the address's space has the operation, and global memory has all.
        done = terms.unknown("whether an atomic succeeded", 1)
        done = terms.select(_is_in("global", at), terms.TRUE, done) if space == "generic" else done
        outcomes = assign(*((flag, done) for flag in flags))
        return Instruction(assignments=outcomes.assignments, transfers=(transfer,))

    return family


def _copy_to_shared(r: Reader) -> Instruction:
    size, _ = r.choice(_SIZES, (4, False))
    destination, source = _address(r, "shared"), _address(r, "global")
    enabled = r.predicate() if r.operands else None
    loaded = tuple(
        (terms.IN_FLIGHT + n, Term("load", 32, (source,), Cell(4 * n))) for n in _words(min(size, 16))
    )
    stored = tuple(
        terms.select(enabled or terms.TRUE, terms.register(slot), terms.ZERO) for slot, _ in loaded
    )
    if "ZFILL" in r.decoded.modifiers:  # the low bits of the address count the bytes that are not copied
        whole = terms.compare(
            "==", terms.logic("and", terms.low(source), terms.constant(size - 1)), terms.ZERO
        )
        stored = tuple(
            terms.select(whole, word, terms.unknown("a copy that was partly filled with zeros"))
            for word in stored
        )
    return Instruction(
        transfers=(
            Transfer("read", "global", source, size, loaded, enabled=enabled),
            Transfer("write", "shared", destination, size, stored=stored),
        )
    )


def _tensor_copy(kind: AccessKind) -> Family:
    """The copy engine works out the addresses and the size from a tensor map, which is not decoded."""

    def family(r: Reader) -> Instruction:
        r.unread.clear()
        r.skip_rest()
        at = terms.unknown("an address that the copy engine took from a tensor map", 64)
        return Instruction(transfers=(Transfer(kind, "global", at, size=0),))

    return family


def _matrix_rows(r: Reader) -> Instruction:
    """Each lane names a row of 16 bytes. The elements are dealt across the warp, and are not followed."""
    count = r.choice({"2": 2, "4": 4}, 1)
    r.has("16", "M88", "MT88")
    if r.decoded.opcode == "STSM":
        at = _address(r, "shared")
        r.skip_rest()
        return Instruction(transfers=(Transfer("write", "shared", at, 16, lanes=8 * count),))
    target, at = r.next(), _address(r, "shared")
    slots = [slot_of(target, index) for index in range(count)]
    fragments = tuple((s, terms.unknown("a fragment of a matrix")) for s in slots if s is not None)
    return Instruction(
        assignments=fragments, transfers=(Transfer("read", "shared", at, 16, lanes=8 * count),)
    )


def _query_space(r: Reader) -> Instruction:
    space = r.choice({"G": "global", "S": "shared", "D": "shared", "L": "local"})
    flags = r.predicates()
    if r.next().name != "RZ":
        raise UnmodelledError
    return assign((flags[0], _is_in(space, _address(r, "generic"))))


def _is_in(space: str, at: Term) -> Term:
    if space == "global":
        return terms.invert(terms.logic("or", _is_in("shared", at), _is_in("local", at)))
    start = terms.pair(*(Term("special", 32, detail=f"{space}.{word}") for word in ("low", "high")))
    return terms.compare("<", terms.add(at, terms.negate(start)), terms.constant(1 << 24, 64))


FAMILIES: dict[str, Family] = {
    "LD": _load("generic"),
    "LDG": _load("global"),
    "LDS": _load("shared"),
    "LDL": _load("local"),
    "LDC": _load_constant,
    "LDCU": _load_constant,
    "ST": _store("generic"),
    "STG": _store("global"),
    "STS": _store("shared"),
    "STL": _store("local"),
    "ATOM": _atomic("generic"),
    "ATOMG": _atomic("global"),
    "ATOMS": _atomic("shared"),
    "RED": _atomic("generic"),
    "REDG": _atomic("global"),
    "LDGSTS": _copy_to_shared,
    "UTMALDG": _tensor_copy("read"),
    "UTMASTG": _tensor_copy("write"),
    "UTMAREDG": _tensor_copy("atomic"),
    "LDSM": _matrix_rows,
    "STSM": _matrix_rows,
    "QSPC": _query_space,
}
