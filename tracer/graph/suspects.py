"""Which launches are worth following, when the GPU did not say which one faulted."""

from tracer.graph.pointers import classify
from tracer.graph.records import Records
from tracer.graph.scope import Scope
from tracer.graph.stopped import Stopped
from tracer.graph.stray_arguments import stray_arguments

_FEW = 3
_EXAMINED = 16


def telling_suspects(stopped: Stopped) -> list[Scope]:
    """Of many, the last are no likelier than the rest, so only one with a bad pointer stands out."""
    suspects = stopped.distinct_suspects
    if len(suspects) <= _FEW or stopped.slack_write:
        return suspects[-_FEW:]
    if stopped.is_assertion:
        return []
    return [scope for scope in suspects[-_EXAMINED:] if _has_bad_pointer(stopped.records, scope)][-_FEW:]


def _has_bad_pointer(records: Records, scope: Scope) -> bool:
    kinds = {classify(records, term.node.value, scope.moment).kind for term in scope.pointers()}
    if "freed" in kinds or (scope.signature and kinds & {"host", "null"}):
        return True
    return any(stray.is_declared for stray in stray_arguments(records, scope))
