"""The test that launched the faulting kernel."""

from itertools import pairwise

from tracer.graph.stopped import Stopped
from tracer.session.ledger import Event

_PYTEST_CALLS_TESTS_IN = "pytest_pyfunc_call"


def faulting_test(stopped: Stopped) -> tuple[str, str] | None:
    """Its name and phase, unless the launches that may have faulted belong to several."""
    events = [scope.replay or (scope.parent or scope).launch for scope in stopped.suspects]
    tests = {_test_of(stopped, event) if event else None for event in events}
    return tests.pop() if len(tests) == 1 else None


def _test_of(stopped: Stopped, event: Event) -> tuple[str, str] | None:
    for test in stopped.evidence.tests:
        if test.first <= event.number <= test.last:
            return test.node_id, test.phase
    # A forked child has no note of its own, but its stack shows the test's function.
    frames = pairwise(stopped.records.places.host_stack(event))
    names = (frame.function for frame, caller in frames if caller.function == _PYTEST_CALLS_TESTS_IN)
    return next(((name, "call") for name in names if name and name.startswith("test")), None)
