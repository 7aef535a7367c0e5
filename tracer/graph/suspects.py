"""Which launches are worth following, when the GPU did not say which one faulted."""

from collections.abc import Iterator

from tracer.graph.pointers import Target, classify
from tracer.graph.records import Records
from tracer.graph.scope import Scope, Term
from tracer.graph.stopped import SUSPECTS_EXAMINED, Stopped
from tracer.graph.stray_arguments import stray_arguments

_FEW = 3


def telling_suspects(stopped: Stopped) -> list[Scope]:
    """Of many, the last are no likelier than the rest, so only one with a bad pointer stands out."""
    suspects = stopped.distinct_suspects
    if len(suspects) <= _FEW or stopped.slack_write:
        return suspects[-_FEW:]
    if stopped.is_assertion:
        return []
    examined = suspects[-SUSPECTS_EXAMINED:]
    return [scope for scope in examined if _has_bad_pointer(stopped.records, scope)][-_FEW:]


def telling_pointers(records: Records, scope: Scope) -> Iterator[tuple[Term, Target]]:
    """Without a signature, a host address may be stale padding and a zero any number."""
    for term in scope.pointers():
        target = classify(records, term.node.value, scope.moment)
        if target.kind == "freed" or (scope.signature and target.kind in ("host", "null")):
            yield term, target


def _has_bad_pointer(records: Records, scope: Scope) -> bool:
    if any(telling_pointers(records, scope)):
        return True
    return any(stray.is_declared for stray in stray_arguments(records, scope))
