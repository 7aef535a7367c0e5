"""The open ends of a graph, nearest the fault first."""

from collections.abc import Collection

from tracer.graph.model import Provenance, Value
from tracer.graph.places import users_frames
from tracer.graph.pointers import follow
from tracer.graph.stopped import Stopped
from tracer.session.ledger import Allocation, Copy, Launch, Memset
from tracer.session.questions import Question, WasItAVictim, WhatVariables, WhoFilled


def open_questions(stopped: Stopped, provenance: Provenance, bad: Collection[Value]) -> tuple[Question, ...]:
    """`bad` values lead to a bad read. A host store costs two reruns, so only theirs is sought."""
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
    return (*questions, *_about_overruns(stopped, provenance))


def _about_overruns(stopped: Stopped, provenance: Provenance) -> list[WasItAVictim]:
    places, root = stopped.records.places, stopped.root
    launches = [launch for value in provenance.graph if isinstance(launch := value.subject, Launch)]
    buffer = follow(stopped.records, root).target.buffer if root else None
    is_pooled = buffer is not None and places.is_pool_block(buffer.allocation)
    # PyTorch's operators check their own indices.
    has_own = not all((places.library_call(launch) or "").startswith("aten::") for launch in launches)
    is_open = has_own and stopped.evidence.memcheck == "off" and (provenance.writings or is_pooled)
    return [WasItAVictim(frozenset(launch.number for launch in launches), is_pooled)] if is_open else []
