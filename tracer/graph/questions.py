"""The open ends of a graph, nearest the fault first."""

from collections.abc import Collection

from tracer.graph.model import Provenance, Value
from tracer.graph.places import users_frames
from tracer.graph.pointers import follow
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.graph.terms import read_by, signed
from tracer.session.ledger import Allocation, Copy, Launch, Memset
from tracer.session.operators import OperatorFault
from tracer.session.places import is_from_python
from tracer.session.questions import Question, WasItAVictim, WhatVariables, WhichOperators, WhoFilled


def open_questions(stopped: Stopped, provenance: Provenance, bad: Collection[Value]) -> tuple[Question, ...]:
    """`bad` values lead to a bad read. A host store costs two reruns, so only theirs is sought."""
    if (operators := stopped.evidence.operators) and _reaches_the_births(operators):
        return ()
    asked, observed = stopped.records.observations.questions, stopped.evidence.observed
    questions: list[Question] = [question for question in asked if not isinstance(question, WhoFilled)]
    fills = [q for q in asked if isinstance(q, WhoFilled) and provenance.by_key.get(q.copy) in bad]
    questions += [] if observed.host_watches else fills[:1]
    seen = {state.event for state in observed.states}
    questions += [
        WhatVariables(call.number)
        for value in provenance.graph
        if isinstance(call := value.subject, Allocation | Copy | Memset | Launch)
        and users_frames(value.stack)
        and call.number not in seen
    ]
    return (*_about_operators(stopped, provenance), *questions, *_about_overruns(stopped, provenance))


def _reaches_the_births(fault: OperatorFault) -> bool:
    """Whether operators account for the element, so that no other writer or overrun need be sought."""
    is_followed = fault.is_explained or (fault.element is not None and fault.element.history is not None)
    return is_followed and not any(step.act == "changed unseen" for step in fault.steps())


def _about_operators(stopped: Stopped, provenance: Provenance) -> list[WhichOperators]:
    records, scopes = stopped.records, stopped.distinct_suspects
    has_tensors = any(isinstance(event, Allocation) and event.kind == "tensor" for event in records.events)
    is_torchs = has_tensors or any("/torch/lib/" in region.name for region in stopped.evidence.host_map)
    calls = [call for scope in scopes for call in (scope.replay, scope.launch) if call]
    stacks = [stack for call in calls if is_from_python(stack := records.places.host_stack(call))]
    if stopped.evidence.operators or not (is_torchs and stacks):
        return []
    loads = []
    for term in (read.subject for read in provenance.writings):
        load = read_by(term.node) if isinstance(term, Term) and term.scope is stopped.scope else None
        if load and load.value is not None and (address := load.address.value) is not None:
            buffer = stopped.addresses.live_at(address)
            loads += [(address - buffer.start, signed(load.value, load.bits))] if buffer else []
    return [WhichOperators(tuple(stacks), tuple(loads))]


def _about_overruns(stopped: Stopped, provenance: Provenance) -> list[WasItAVictim]:
    places, root = stopped.records.places, stopped.root
    launches = [launch for value in provenance.graph if isinstance(launch := value.subject, Launch)]
    buffer = follow(stopped.records, root).target.buffer if root else None
    is_pooled = buffer is not None and places.is_pool_block(buffer.allocation)
    # PyTorch's operators check their own indices.
    has_own = not all((places.library_call(launch) or "").startswith("aten::") for launch in launches)
    is_open = has_own and stopped.evidence.has_own_memory and (provenance.writings or is_pooled)
    return [WasItAVictim(frozenset(launch.number for launch in launches), is_pooled)] if is_open else []
