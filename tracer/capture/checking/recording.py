"""The recorded calls behind a computed fault. Like the host's recording, this imports no analysis."""

from pathlib import Path

from tracer import recorder
from tracer.capture.checking.results import Result
from tracer.capture.host.recording import add_recording
from tracer.recorder.feed import Entry, Feed
from tracer.recorder.running_tests import running_tests
from tracer.session.bounds import BoundsCheck, ComputedFault
from tracer.session.evidence import Evidence
from tracer.session.ledger import GraphLaunch, Launch


def entry_of(result: Result, folder: Path) -> Entry:
    return next(entry for entry in Feed(folder, result.pid).fresh() if entry.index == result.entry)


def add_recording_until(entry: Entry, result: Result, evidence: Evidence, folder: Path) -> None:
    """As it stood at the launch in which a fault was computed."""
    assert result.stray
    # The ledger may have let go of the launch and its buffers since.
    add_recording(evidence, recorder.ledgers(folder).get(result.pid), entry.events)
    evidence.crash = evidence.assertion = None
    evidence.device.architecture = entry.architecture
    if ledger := evidence.ledger:
        evidence.bounds = BoundsCheck(fault=ComputedFault(result.stray.breach, entry.launch, entry.replay))
        evidence.tests = running_tests(folder, result.pid, ledger)
        later = [event for event in ledger.events if event.number > (entry.replay or entry.launch)]
        ledger.launches -= sum(isinstance(e, Launch | GraphLaunch) and e.graph is None for e in later)
        del ledger.events[len(ledger.events) - len(later) :]
