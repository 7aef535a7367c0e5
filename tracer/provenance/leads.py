"""Lines worth reading for an argument, an allocation, an index or a loaded value, best first."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from tracer.graph.places import place_of, users_frames
from tracer.graph.pointers import passed_by_parent
from tracer.graph.scope import Scope
from tracer.graph.terms import heaviest_path, moved_from
from tracer.graph.writers import Writing
from tracer.provenance.case import Case, Term
from tracer.report import quantities
from tracer.report.finding import Place
from tracer.report.formulas import REMAINDER
from tracer.sass.expression import Argument, Expression, Load, Operation, Sum
from tracer.session.addresses import Buffer
from tracer.session.ledger import Copy, Event
from tracer.session.places import Stack
from tracer.source import Step

_THREAD_INDEX = re.compile(r"threadIdx|blockIdx|cuda\.grid|program_id")
_BARE_CALL = re.compile(r"\s*(sys\.exit\()?\w+\(\)\)?\s*")
_WHOLE_CALL = re.compile(r"[\w:.]+(<.*>)?\(.*\)", re.S)
_STEPS_KEPT = 3


@dataclass(frozen=True, eq=False)
class Lead:
    """`anchor` is what the line explains, so that the graph can attach it there."""

    place: Place
    role: str
    from_source: bool = False
    anchor: Expression | Event | None = None


def from_steps(steps: Iterable[Step], verb: str, anchor: Expression | Event | None) -> list[Lead]:
    return [
        Lead(
            Place(step.file, step.line), f"{verb} `{step.name}`" if step.name else f"{verb} it", True, anchor
        )
        for step in list(steps)[:_STEPS_KEPT]
    ]


def deciding(steps: list[Step]) -> list[Step]:
    """Without the lines that only hand a value into one of the program's functions, or out of it."""
    returns = {step.depth for step in steps if step.kind == "return"}
    return [
        step
        for step in steps
        if step.computes
        or step.literal
        or not (
            step.kind in ("argument", "return")
            or (step.depth + 1 in returns and _WHOLE_CALL.fullmatch(step.value))
        )
    ] or steps


def at_node(case: Case, node: Expression, role: str) -> list[Lead]:
    return [Lead(case.places.device(node.pcs[0]), role, anchor=node)] if node.pcs else []


def at_fault(case: Case, role: str) -> list[Lead]:
    if case.site:
        return [Lead(case.places.device(*case.site), role)]
    return [Lead(place_of(frame), role) for frame in case.frames]


def device_callers(case: Case, role: str) -> list[Lead]:
    return [Lead(place_of(frame), role) for frame in users_frames(case.frames)[1:2]]


def at_event(case: Case, event: Event, role: str) -> list[Lead]:
    return [Lead(case.places.host(event), role, anchor=event)]


def callers_of(case: Case, event: Event, role: str) -> list[Lead]:
    """The user's frames above a call, for when it stands in a wrapper."""
    frames = [
        frame
        for frame in users_frames(case.places.host_stack(event))[1:]
        if frame.function != "<module>" or not _BARE_CALL.fullmatch(case.places.line_text(frame))
    ]
    return [Lead(place_of(frame), role, anchor=event) for frame in reversed(frames[-2:])]


def at_launch(scope: Scope, role: str) -> list[Lead]:
    if scope.launch:
        return [Lead(scope.places.host(scope.launch), role, anchor=scope.launch)]
    made = scope.device_launch
    return [Lead(scope.places.device(made.pc, made.callers), role)] if made else []


def argument_steps(term: Term) -> list[Step]:
    """The source lines that fed a kernel's argument."""
    if not isinstance(term.node, Argument):
        return []
    slot = term.scope.slot(term.node.offset)
    operand = term.scope.operand(slot)
    return operand.flow(slot.member) if operand else []


def for_value_argument(case: Case, term: Term) -> list[Lead]:
    """Where a count or an offset got its value: a line that computed it, or else the launch."""
    if inner := passed_by_parent(term):
        return for_computation(case, [inner]) + at_launch(term.scope, f"passed `{case.text(term)}`")
    launch = at_launch(term.scope, f"passed `{case.text(term)}` = {quantities.number(term.node.value)}")
    steps = deciding(argument_steps(term))
    found = from_steps(steps, "set", term.node)
    # A constant is seldom wrong where it is defined, but is easily passed in the wrong place.
    return launch + found if steps and steps[0].literal else found[:1] + launch + found[1:]


def for_size(case: Case, buffer: Buffer, name: str) -> list[Lead]:
    """Where a buffer's size was decided, past the wrappers that only hand it on."""
    allocation = buffer.allocation
    stack = case.places.host_stack(allocation)
    site = case.sources.allocation(stack)
    role = f"allocated `{name}` with {quantities.counted(buffer.size, 'byte')}"
    sizing = users_frames(stack[case.sources.sizing_frame(stack) :])
    call = (
        [Lead(place_of(sizing[0]), role, anchor=allocation)] if sizing else at_event(case, allocation, role)
    )
    steps = deciding(site.size.flow()) if site and site.size else []
    computed = from_steps(
        [step for step in steps if step.computes or step.mentions_sizeof] or steps, "sized", allocation
    )
    is_plain_name = bool(
        site and site.size and site.size.text.isidentifier() and len(sizing) == len(users_frames(stack))
    )
    return computed[:1] + call + computed[1:] if is_plain_name else call + computed


def for_index(case: Case, stack: Stack, path: list[Expression], pointer: str = "") -> list[Lead]:
    """The lines that computed an index, with those that the optimiser folded away.

    A line that only numbers the thread is left out: nearly every kernel has one, and it is rarely wrong.
    """
    steps = [step for step in case.sources.feeding(stack, pointer) if step.computes and step.kind != "loop"]
    executed = {case.places.device(pc) for node in path for pc in node.pcs}
    lines = {(place.file, place.line) for place in executed}
    steps = [step for step in steps if not _only_numbers_thread(step)]
    blames_remainder = any(isinstance(node, Operation) and node.operator == "%" for node in path)
    steps.sort(
        key=lambda step: (
            bool(REMAINDER.search(step.value)) and not blames_remainder,
            (step.file, step.line) not in lines,
        )
    )
    return from_steps(steps, "computed", path[0] if path else None)


def for_thread_index(case: Case, stack: Stack, name: str) -> list[Lead]:
    steps = [step for step in case.sources.feeding(stack) if _THREAD_INDEX.search(step.value)]
    steps.sort(key=lambda step: step.name != name)
    return from_steps(steps, "numbered the threads in", None)


def for_computation(case: Case, terms: list[Term]) -> list[Lead]:
    """The lines whose instructions made the largest part of a value."""
    path = heaviest_path(tuple((1, term.node) for term in terms))
    return [
        lead
        for node in path
        if isinstance(node, Sum | Operation)
        for lead in at_node(case, node, "computed it")
    ]


def for_loaded(case: Case, term: Term, hops: int = 0) -> list[Lead]:
    """Where a loaded value was written, and where that writer got it."""
    load = term.node
    if not isinstance(load, Load):
        return []
    member = case.formulas(term.scope).field_of(load)
    return for_writing(case, case.writer_of(load, term.scope), load, member.path if member else "", hops)


def for_writing(case: Case, writing: Writing, load: Load, member: str = "", hops: int = 0) -> list[Lead]:
    earlier = for_writing(case, writing.earlier, load, member, hops) if writing.earlier else []
    event = writing.event
    if writing.operator and event:
        inputs = [lead for source in writing.inputs for lead in for_writing(case, source, load)]
        if writing.moved:
            return inputs[:2] + at_event(case, event, f"moved it, with `{writing.operator}`") + inputs[2:]
        return at_event(case, event, f"made it, with `{writing.operator}`") + [
            replace(lead, role=lead.role.replace("made it", "made its input")) for lead in inputs
        ]
    if writing.kind == "kernel" and writing.scope:
        return _for_kernel(case, writing, writing.scope, load, hops) + earlier
    if writing.kind == "memset" and event:
        return at_event(case, event, "filled the buffer with this value") + _skipping(case, writing)
    if isinstance(event, Copy):
        if writing.earlier:
            return earlier + at_event(case, event, "copied it from another buffer on the GPU")
        site = case.copy_site(event)
        steps = site.source.contents(member) if site and site.source else []
        writers = [step for step in steps if step.kind == "element"]
        exact = [step for step in steps if _spells(step, load.value)]
        # A constant that happens to have the value is as likely the bound that it broke.
        exact = [step for step in exact if step.kind != "constant" or not writers]
        # A struct has no elements: the lines that set it, or its member, wrote it.
        setters = [
            step
            for step in steps
            if step.kind in ("assignment", "initialiser", "argument") and not step.literal
        ]
        made = from_steps(exact[:1] or writers[:2] or setters[:1], "on the host, wrote", event)
        rest = from_steps([step for step in steps if step.computes or step in writers], "fed", event)
        copied = at_event(case, event, "copied it to the GPU")
        return made + copied + callers_of(case, event, "asked for that copy") + rest
    allocated = writing.buffer.allocation if writing.buffer and writing.kind == "nothing" else None
    declared = case.sources.declaration(writing.variable) if writing.variable else None
    initial = (
        [Lead(Place(*declared), f"gave `{writing.variable}` its initial value", True)] if declared else []
    )
    unwritten = for_unwritten(case, allocated) if allocated else []
    return _stopping_short(case, writing) + _skipping(case, writing) + initial + unwritten


def for_unwritten(case: Case, allocation: Event) -> list[Lead]:
    role = "allocated the buffer, and nothing cleared it"
    return at_event(case, allocation, role) + callers_of(case, allocation, role)


def _for_kernel(case: Case, writing: Writing, scope: Scope, load: Load, hops: int) -> list[Lead]:
    verb = "may have stored" if writing.candidate else "stored"
    if not writing.sites:
        operator = scope.launch and case.places.library_call(scope.launch)
        made = at_launch(scope, f"may have made it, with `{operator or scope.name}`")
        return made + [lead for source in writing.inputs for lead in for_writing(case, source, load)[:2]]
    store = writing.store
    stores = [(store.pc, store.callers)] if store else [(site.pc, ()) for site in writing.sites]
    leads = [Lead(case.places.device(*at), f"{verb} the value", anchor=scope.launch) for at in stores]
    steps = case.sources.stored_value(case.places.device_stack(*stores[0]))
    exact = [step for step in steps if _spells(step, load.value)]
    computed = [step for step in steps if step.computes and not _only_numbers_thread(step)]
    leads = list({lead.place: lead for lead in leads}.values())[:2]
    leads += from_steps(exact[:1], "gave this value to", scope.launch)
    if store and store.stored and hops < 3:
        source = moved_from(store.stored)
        if source and (onward := for_loaded(case, Term(source, scope), hops + 1)):
            return onward[:2] + leads + onward[2:]
    return (
        leads + from_steps(computed, "computed", scope.launch) + at_launch(scope, f"launched `{scope.name}`")
    )


def _stopping_short(case: Case, writing: Writing) -> list[Lead]:
    fill = writing.nearest_fill
    if fill is None:
        return []
    site = case.copy_site(fill)
    steps = [step for step in deciding(site.size.flow()) if step.computes] if site and site.size else []
    role = "filled only a part of the buffer"
    return (
        at_event(case, fill, role)
        + from_steps(steps, "sized that part with", fill)[:1]
        + callers_of(case, fill, "asked for that")
    )


def _skipping(case: Case, writing: Writing) -> list[Lead]:
    return [
        Lead(
            case.places.device(site.pc),
            "stores to the buffer, but left this element alone",
            anchor=kernel.event,
        )
        for kernel in writing.skipped
        for site in kernel.sites
    ][:2]


def _spells(step: Step, value: int | None) -> bool:
    """Whether the line writes this very value as a constant. 0 and 1 are everywhere, and prove nothing."""
    if value is None or value in (0, 1):
        return False
    named = quantities.number(value).partition(" ")[2].strip("()")
    same = step.number is not None and (step.number - value) % (1 << 32) == 0
    return same or value in step.literals or bool(named and named in step.value)


def _only_numbers_thread(step: Step) -> bool:
    rest = re.sub(r"(thread|block|grid)(Idx|Dim)\.[xyz]|static_cast<[^>]*>|\(\w+\)|[\s*+()]", "", step.value)
    return bool(_THREAD_INDEX.search(step.value)) and (not rest or "cuda.grid" in step.value)
