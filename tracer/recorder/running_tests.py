"""Reads which test pytest was running at each call, as native/faults/running_tests.c noted it."""

from bisect import bisect_left
from pathlib import Path

from tracer.session.evidence import RunningTest
from tracer.session.ledger import GraphLaunch, Launch, Ledger


def running_tests(directory: Path, pid: int, ledger: Ledger) -> list[RunningTest]:
    """Only those that launched something which the ledger still holds."""
    try:
        records = (directory / f"{pid}.tests").read_bytes().decode(errors="backslashreplace").split("\0")[:-1]
    except OSError:
        return []
    changes = [record.partition(" ")[::2] for record in records]
    calls_before = [int(count) for count, _ in changes]
    launches: dict[int, list[int]] = {}
    for event in ledger.events:
        if isinstance(event, Launch | GraphLaunch):
            launches.setdefault(bisect_left(calls_before, event.number) - 1, []).append(event.number)
    tests = []
    for index, numbers in launches.items():
        node_id, _, phase = changes[index][1].rpartition(" (") if index >= 0 else ("", "", "")
        if node_id:
            tests.append(RunningTest(node_id, phase.removesuffix(")"), numbers[0], numbers[-1]))
    return tests
