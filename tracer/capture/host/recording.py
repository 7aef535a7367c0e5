"""A process's recorded calls. This imports no analysis, so it serves when there is time for nothing else."""

from collections.abc import Sequence
from pathlib import Path

from tracer import recorder
from tracer.capture.host.driver_errors import printed_assertion
from tracer.errors import LedgerError
from tracer.session.evidence import Evidence, printable
from tracer.system.scratch import lack_of_room


def add_recording(evidence: Evidence, path: Path | None, kept: Sequence[bytes] = ()) -> None:
    if path is None:
        evidence.gaps.append(f"the ledger: {lack_of_room() or 'the process had no call recorded'}")
        return
    try:
        recording = recorder.read_ledger(path, kept)
    except LedgerError as error:
        evidence.gaps.append(f"the ledger: {error.problem}")
        return
    evidence.ledger, evidence.crash = recording.ledger, recording.crash
    evidence.process.rank = recording.rank
    evidence.process.command = [printable(word) for word in recording.command] or evidence.process.command
    evidence.device.index = recording.device or 0
    evidence.uses_pool = recording.uses_pool
    evidence.assertion = printed_assertion(recording.driver_errors)
