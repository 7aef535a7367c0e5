"""One sentence for each anomaly and each slip, and a remedy where one follows from it."""

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.requirements import Requirement
from tracer.diagnosis.slips import Slip, SlipKind
from tracer.graph.scope import Term
from tracer.graph.terms import nodes_of
from tracer.report import quantities
from tracer.report.phrases import Phrases
from tracer.sass.expression import Builtin
from tracer.session.ledger import Allocation
from tracer.source import Step

REMEDIES = {
    "negative remainder": "add the divisor before taking the remainder: in C it keeps the dividend's sign",
    "pitch as elements": "step a `char*` by the pitch, then cast the row to the element's type",
    "inclusive check": "make the comparison strict",
    "unchecked index": "return early from the threads whose index is past the end: "
    "a grid is rounded up to whole blocks",
    "partial check": "check every index of the thread: a grid is rounded up to whole blocks on each axis",
    "wrapped size": "keep the size in `size_t` all the way, from its first factor to the allocation",
    "narrowed": "keep the value in a type that holds it, from its first factor to its last use",
    "bytes for elements": "give the size in bytes: the count times the element's size",
    "narrower elements": "allocate by the type that the kernel reads, and not a pointer or a narrower type",
    "width in elements": "give the width in bytes: multiply it by the element's size",
    "short fill": "check the size of the call that fills it",
    "counter set by bytes": "set the counter with a copy, as a memset repeats one byte",
}
_SLIPS: dict[SlipKind, str] = {
    "crossed names": "passes `{0}` for `{1}` and `{2}` for `{3}`",
    "unusual order": "has `{0}` before `{1}`, and other lines have them the other way round",
    "mixed order": "has `{0}` before `{1}`, and another line has them the other way round",
    "uneven axes": "does not limit `{0}` as it does the other axes",
    "inclusive test": "admits its bound in `{0}`",
    "narrow sizeof": "takes `{0}`, and no pointer nearby is declared with that type",
    "fixed first": "has what is fixed first, and what varies second, in `{0}`",
    "backward difference": "seems to take an end from a start in `{0}`",
    "offset past the stride": "adds more than the stride in `{0}`",
    "mere copy": "only copies `{0}` into `{1}`",
    "clamp to the length": "clamps with `{0}`, and takes nothing off the upper bound",
    "own extent": "scales an index by what is named like its own extent: `{0}`",
    "odd thread number": "numbers the threads with `{0}`, which is not the usual form",
    "odd rounding": "divides `{0}`, which is not the usual way to round up",
    "plus one": "adds one: `{0}`",
    "half a clamp": "has only a lower bound in `{0}`",
    "foreign sizeof": "takes `{0}`, and no pointer nearby is declared with that type",
    "bytes without sizeof": "counts bytes as `{0}`, with no `sizeof`",
    "sizeof alone": "counts bytes as `{0}`, with no count",
    "unused input": "is in a function that never reads `{0}`",
}


def slip_sentence(slip: Slip, where: str) -> str:
    return f"{where} {_SLIPS[slip.kind].format(*slip.texts)} (read from source)"


def clue(phrases: Phrases, requirement: Requirement, anomaly: Anomaly) -> str | None:
    """None for what the summary already says."""
    subject, numbers, names = anomaly.at.subject, anomaly.numbers, anomaly.names
    name = phrases.text(subject) if isinstance(subject, Term) else ""
    element = requirement.room.element if requirement.room else 1
    match anomaly.kind:
        case "negative remainder" if isinstance(subject, Term):
            return f"`{phrases.formulas(subject.scope).definition(subject.node)}` is {numbers[0]:,}"
        case "misaligned base" if isinstance(subject, Term):
            return f"`{name}` = {quantities.pointer(subject.node.value)} was already misaligned"
        case "misaligning term" if requirement.access:
            scaled = name if numbers[0] == 1 else f"{numbers[0]}*{name}"
            return f"`{scaled}` adds {numbers[1]:,} bytes, which is no multiple of {requirement.access.size}"
        case "pitch as elements":
            return (
                f"`{phrases.text(anomaly.terms[0])}` is the pitch, in bytes, but it steps a pointer to "
                f"{element}-byte elements, so rows lie {element} times too far apart"
            )
        case "offset past the buffer" if isinstance(subject, Term):
            return (
                f"`{name}` = {quantities.number(subject.node.value)} moves the address furthest, "
                "and no thread is inside"
            )
        case "moved pointer":
            return f"`{name}` was already at byte {numbers[0]:,} of its allocation when it was passed"
        case "wild index" | "index past the end" | "index past its row" if isinstance(subject, Term):
            value = phrases.formulas(subject.scope).value(subject.node)
            return f"the index depends on `{name}`, which is {value}"
        case "index within a bound":
            return (
                f"`{name}` = {numbers[0]:,} is below `{names[0]}` = {numbers[1]:,}, so "
                "it may be a valid index"
            )
        case "unmasked range":
            return f"no mask on this access mentions the range `{names[0]}` (read from source)"
        case "stray read":
            return stray_place(anomaly, name)
        case "counter":
            return f"the index is a slot from `{name}`"
        case "counter not reset":
            return f"`{name}` was not reset after the previous launch of this kernel (inferred)"
        case "counter set by bytes":
            return f"a memset sets each byte, so the counter started at {numbers[0]:,}"
        case "inclusive check":
            return f"the check `{names[0]}` lets a thread through when its sides are equal (read from source)"
        case "unchecked index":
            return f"nothing compares `{_thread_name(phrases, anomaly.terms[0])}` with a length"
        case "swapped bounds":
            return (
                f"the index runs up to `{name}` = {numbers[0]:,}, but there is room for {numbers[1]:,}, "
                f"which is `{names[0]}`: the two may be swapped"
            )
        case "wrapped size" if requirement.room:
            return f"{numbers[0]:,} bytes wrap to {requirement.room.size:,} in 32-bit arithmetic"
        case "narrowed":
            what = f"`{subject.name}`" if isinstance(subject, Step) and subject.name else "the value"
            where = f" at {phrases.where(anomaly.at.place)}" if anomaly.at.place else ""
            operands = anomaly.at.number.operands if anomaly.at.number else ""
            exact = f"{operands} = {numbers[0]:,}" if operands else f"{numbers[0]:,}"
            return f"{what}{where} is {numbers[1]:,}, narrowed from {exact}"
        case "bytes for elements":
            count = f" `{names[0]}`" if names else ""
            return (
                f"its size in bytes equals the element count{count}, and each element takes {element} bytes"
            )
        case "narrower elements":
            return f"it holds `{names[0]}` elements of {numbers[0]} bytes, and the kernel's take {element}"
        case "sized for less" if requirement.room:
            had = f"`{names[1]}`" if names[1:] else f"{requirement.room.size // element:,}"
            return f"the kernel covers exactly `{names[0]}` elements, and there is room for {had}"
        case "width in elements":
            return f"its rows were asked for as {numbers[0]:,} bytes wide, and hold that many elements"
        case "lost buffer" if isinstance(subject, Allocation):
            return (
                f"the buffer from {anomaly.at.place} is passed to no kernel: its pointer may have been lost"
            )
    return None


def stray_place(read: Anomaly, name: str) -> str:
    position, size = read.numbers
    return f"`{name}` was read from byte {position:,} of a buffer of {quantities.counted(size, 'byte')}"


def _thread_name(phrases: Phrases, index: Term) -> str:
    """The variable that numbers the threads on that axis, if the address has one."""
    formulas, root = phrases.formulas(index.scope), phrases.stopped.root
    named = (node for node in (formulas.parts(root.node) if root else ()) if formulas.variable_name(node))
    builtin = formulas.text(index.node)
    return next(
        (formulas.text(n) for n in named if builtin in {b.name for b in nodes_of(n, Builtin)}), builtin
    )
