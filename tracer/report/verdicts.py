"""A diagnosis in words."""

from collections.abc import Iterator

from tracer.diagnosis.anomaly import BAD_READS, Anomaly
from tracer.diagnosis.operator_hypotheses import PREFIX
from tracer.diagnosis.ranking import Hypothesis, fitted_weights
from tracer.diagnosis.reads import first_writing
from tracer.diagnosis.verdict import Diagnosis
from tracer.graph.model import Provenance
from tracer.graph.scope import Term
from tracer.graph.terms import nodes_of
from tracer.report import bad_pointers, descriptors, exhaustion, overruns, quantities, tensors
from tracer.report.clues import REMEDIES, clue, slip_sentence
from tracer.report.finding import Verdict
from tracer.report.origins import origin_of
from tracer.report.phrases import Phrases
from tracer.report.races import RaceWords
from tracer.report.summary import Summary
from tracer.report.tensor_history import breach, history_facts
from tracer.report.tensor_views import with_mismatch
from tracer.sass.expression import Argument, CallResult, Load
from tracer.source.type_names import short_name

_MAX_CLUES = 3
_TELLING_WEIGHT = 3  # slips below it are common in correct code, and not worth a sentence


def verdict_of(
    phrases: Phrases, provenance: Provenance, diagnosis: Diagnosis, origins: list[Hypothesis]
) -> Verdict:
    requirement, first = diagnosis.requirement, origins[0] if origins else None
    own = [a for a in diagnosis.anomalies if first and diagnosis.bears_on(a, first)]
    anomalies = own + [anomaly for anomaly in diagnosis.anomalies if anomaly not in own]
    summary = _summary(phrases, provenance, diagnosis, anomalies, first)
    if diagnosis.mismatch:
        summary = with_mismatch(summary, diagnosis.mismatch)
    untold = [
        a
        for a in anomalies
        if not (diagnosis.cause in ("bad-index-data", "uninitialized-data") and a.kind in BAD_READS)
    ]
    clues = list(dict.fromkeys(filter(None, (clue(phrases, requirement, anomaly) for anomaly in untold))))
    clues = [sentence for sentence in clues if not summary.text.startswith(sentence)]
    if first:
        slips = diagnosis.slips.get((first.place.file, first.place.line), [])
        telling = [
            s
            for s in slips
            for name in {s.kind, PREFIX + s.kind}.intersection(first.features)
            if fitted_weights().get(name, 0) >= _TELLING_WEIGHT
        ]
        summary.evidence += [slip_sentence(slip, phrases.where(first.place)) for slip in telling[:1]]
    parents = [
        part.scope
        for _, part in (requirement.pointer.parts if requirement.pointer else ())
        if part.scope is not phrases.stopped.scope
    ]
    if parents:
        summary.evidence.append(
            f"the pointer was computed in the parent kernel `{parents[0].name}` (inferred)"
        )
    if requirement.pointer and not requirement.access:
        summary.evidence.append("the access itself was not seen, so this rests on the arguments alone")
    # Turning threads away would only hide a bad value in the data.
    hiding = ("unchecked index", "partial check") if diagnosis.cause == "bad-index-data" else ()
    implied = next((REMEDIES[a.kind] for a in own if a.kind in REMEDIES and a.kind not in hiding), None)
    return Verdict(
        diagnosis.cause,
        diagnosis.confidence,
        summary.text,
        tuple(origin_of(phrases, diagnosis, origin) for origin in origins),
        (
            *dict.fromkeys(_observations(phrases, provenance, diagnosis)),
            *clues[:_MAX_CLUES],
            *summary.evidence,
        ),
        summary.remedy or implied,
    )


def race_verdict(
    phrases: Phrases,
    provenance: Provenance,
    diagnosis: Diagnosis,
    origins: list[Hypothesis],
    words: RaceWords,
) -> Verdict:
    """No clue is given about the values, which may all have been right in their turn."""
    is_told = diagnosis.effect != "unknown"
    effect = _summary(phrases, provenance, diagnosis, diagnosis.anomalies, None).text if is_told else None
    summary = words.summary(effect)
    lines = tuple(words.origin(origin.place) for origin in origins)
    return Verdict(
        diagnosis.cause, diagnosis.confidence, summary.text, lines, tuple(summary.evidence), summary.remedy
    )


def _observations(phrases: Phrases, provenance: Provenance, diagnosis: Diagnosis) -> Iterator[str]:
    """What further runs saw of the bad value, and of the first run's fault."""
    if victim := phrases.stopped.evidence.observed.victim:
        how = (
            f"it overwrote `{victim.overwritten}` (observed)"
            if victim.overwritten
            else "it may have caused it"
        )
        yield f"this overrun comes before the first run's fault at {phrases.where(victim.place)}; {how}"
    if operators := phrases.stopped.evidence.operators:
        yield from history_facts(operators, phrases.stopped.records.modules, diagnosis.anomalies)
    odd = {anomaly.at for anomaly in diagnosis.anomalies}
    reads = sorted(provenance.writings, key=lambda read: read not in odd)
    writings = ((read.subject, first_writing(provenance.writings[read])) for read in reads)
    for read, writing in [pair for pair in writings if pair[1].is_observed or pair[1].host_watch][:1]:
        name, watch = f"`{phrases.text(read)}`" if isinstance(read, Term) else "the value", writing.host_watch
        if watch and watch.stores:
            earliest = watch.stores[-1]
            where = phrases.where(phrases.host_store(earliest))
            yield f"{name} was {'copied' if earliest.is_copy else 'stored'} on the host at {where} (observed)"
        elif writing.is_observed:
            yield f"{name} was {phrases.writer(writing)} (observed)"
        if watch and watch.problem:
            yield f"{name} could not be followed further on the host: {watch.problem}"


def _summary(
    phrases: Phrases,
    provenance: Provenance,
    diagnosis: Diagnosis,
    anomalies: list[Anomaly],
    first: Hypothesis | None,
) -> Summary:
    requirement, cause, stopped = diagnosis.requirement, diagnosis.effect, phrases.stopped
    room, base, buffer, pointer = requirement.room, requirement.base, requirement.buffer, requirement.pointer
    if requirement.descriptor:
        return descriptors.unsound(phrases, requirement.descriptor)
    for anomaly in anomalies:
        term, writing = anomaly.at.subject, provenance.writings.get(anomaly.at)
        if not isinstance(term, Term):
            continue
        if cause == "index-overflow" and anomaly.kind in ("wrap", "possible wrap"):
            return overruns.overflow(phrases, requirement, anomaly, term)
        if cause == "bad-index-data" and anomaly.kind in BAD_READS:
            return overruns.bad_index(phrases, requirement, anomaly, term, writing)
        is_blamed = first is not None and diagnosis.bears_on(anomaly, first)
        if anomaly.kind == "stray read" and is_blamed and requirement.need == "bounds":
            return overruns.stray_read(phrases, anomaly, term)
        if cause == "uninitialized-data" and anomaly.kind == "unwritten":
            return overruns.unwritten(phrases, term, writing, "index" if room else "pointer")
    match requirement.need:
        case "bounds" if room:
            tell = overruns.too_small if cause == "allocation-too-small" else overruns.out_of_range
            return tell(phrases, requirement, room)
        case "shared bounds":
            return overruns.in_shared_memory(phrases, room, first is not None and first.side == "size")
        case "local bounds" if room:
            return overruns.in_local_memory(phrases, room)
        case "aligned" if requirement.access:
            return bad_pointers.misaligned(requirement.access)
        case "not null":
            return bad_pointers.null(phrases, requirement)
        case "on the device" if base and pointer:
            return bad_pointers.on_the_host(phrases, base, pointer.target)
        case "live" if base and buffer and buffer.freed:
            return bad_pointers.freed(phrases, base, buffer, buffer.freed)
        case "allocated" if base and buffer:
            return bad_pointers.never_allocated(phrases, base, buffer.allocation)
        case "mapped" if base:
            return bad_pointers.stray(phrases, base)
        case "heap" if base and isinstance(base.node, CallResult):
            return exhaustion.heap(stopped, base.node, base.scope)
        case "stack":
            return exhaustion.stack(stopped)
        case "assertion":
            return _assertion(phrases)
    return _unknown(phrases)


def _assertion(phrases: Phrases) -> Summary:
    stopped, lookup = phrases.stopped, phrases.lookup
    failed, printed = stopped.trace.assertion if stopped.trace else None, stopped.evidence.assertion
    condition = (failed and failed.message) or (printed and printed.condition)
    text = f"the assertion `{condition}` failed" if condition else "the assertion failed"
    operators = stopped.evidence.operators
    if operators and (seen := breach(operators, stopped.records.modules)):
        return Summary(seen, [text] if condition else [])
    if lookup and lookup.table and stopped.scope:
        formulas, table = phrases.formulas(stopped.scope), lookup.table.tensor
        module = stopped.module and stopped.records.modules.shortened(stopped.module)
        index, value = formulas.element(lookup.index), formulas.value(lookup.index)
        return Summary(tensors.indexes(index, value, table, lookup.axis, module), [text] if condition else [])
    if failed and stopped.root and (operands := _operands(phrases, stopped.root)):
        return Summary(f"{text}: {quantities.listed(operands)}")
    evidence = ["its operands could not be recovered"]
    if printed and not stopped.frames:
        evidence.append(
            f"the driver placed it in `{short_name(printed.function)}`, at {printed.file}:{printed.line}"
        )
    return Summary(text, evidence)


def _operands(phrases: Phrases, condition: Term) -> list[str]:
    formulas, lookup = phrases.formulas(condition.scope), phrases.lookup
    loads = [lookup.index] if lookup else nodes_of(condition.node, Load)
    operands = [f"`{formulas.element(load)}` is {formulas.value(load)}" for load in loads[:2]]
    if lookup and lookup.bound and not isinstance(lookup.bound, Argument):
        return [*operands, f"the bound is {formulas.value(lookup.bound)}"]
    arguments = nodes_of(condition.node, Argument)
    for node in arguments[:2]:
        is_bound = loads and len(arguments) == 1 and not condition.scope.slot(node.offset).is_named
        name = "the bound" if is_bound else f"`{formulas.text(node)}`"
        operands.append(f"{name} is {formulas.value(node)}")
    return operands


def _unknown(phrases: Phrases) -> Summary:
    trace = phrases.stopped.trace
    access = trace.access if trace else None
    if access and not access.size:
        return descriptors.unexplained_copy(phrases)
    if access and access.address.value is not None:
        if phrases.stopped.addresses.has_ledger:
            return Summary("the address lies in no unmapped range that the evidence shows")
        return Summary(
            "with no record of allocations, the size of the buffer and who wrote to it are unknown"
        )
    if trace and trace.obstacles:
        return Summary(f"the address could not be recovered: {trace.obstacles[0]}")
    return Summary("the faulting instruction's operands were not captured")
