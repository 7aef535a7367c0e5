"""The buffers that `--watch` names by the line that allocated them."""

from pathlib import Path

from tracer import recorder
from tracer.capture.host import calls
from tracer.capture.host.recording import add_recording
from tracer.capture.host.sources import add_sources
from tracer.capture.options import Line, WatchRequest
from tracer.errors import UsageError
from tracer.session.evidence import Evidence
from tracer.session.ledger import Allocation
from tracer.session.places import is_pool, is_users
from tracer.session.questions import WhoWrote

MAX_WATCHED_BYTES = 16 << 20
_MAX_BUFFERS = 16
_LINES_SUGGESTED = 8


def add_ledger_with(line: Line, evidence: Evidence, folder: Path) -> None:
    """Of the first process that allocated there, or else of the last."""
    for pid, path in recorder.ledgers(folder).items():
        evidence.process.pid = pid
        add_recording(evidence, path)
        calls.add_names(evidence)
        if _allocated_at(line, evidence):
            break
    add_sources(evidence)


def requested_watches(request: WatchRequest, evidence: Evidence) -> list[WhoWrote]:
    """One for each of the line's last buffers that has the bytes."""
    where, made = f"{request.line.file}:{request.line.line}", _allocated_at(request.line, evidence)
    if not made:
        raise UsageError(
            f"no GPU buffer was allocated at {where}, or in a call made there", _suggestion(evidence)
        )
    fitting = [each for each in made if each.size >= request.offset + (request.size or 1)][-_MAX_BUFFERS:]
    if not fitting:
        largest = max(each.size for each in made)
        raise UsageError(
            f"the largest buffer from {where} has {largest:,} bytes",
            "give --watch an OFFSET and BYTES inside it",
        )
    watches = [
        WhoWrote(each.number, each.address + request.offset, request.size or each.size - request.offset, None)
        for each in fitting
    ]
    if (most := max(watch.size for watch in watches)) > MAX_WATCHED_BYTES:
        raise UsageError(
            f"{most:,} bytes of a buffer from {where} are over the limit of {MAX_WATCHED_BYTES >> 20} MB",
            f"name a part of it, such as --watch {where}+0:4096",
        )
    return watches


def _allocated_at(line: Line, evidence: Evidence) -> list[Allocation]:
    """A tensor that made its framework's pool grow is meant, and not the pool's new block."""
    ledger = evidence.ledger
    if ledger is None:
        return []
    made = [
        e for e in ledger.events if isinstance(e, Allocation) and e.address and line.is_in(ledger.stack_of(e))
    ]
    has_tensors = any(each.kind == "tensor" for each in made)
    return [
        e for e in made if e.kind == "tensor" or not (has_tensors and any(map(is_pool, ledger.stack_of(e))))
    ]


def _suggestion(evidence: Evidence) -> str:
    ledger = evidence.ledger
    stacks = [ledger.stack_of(e) for e in ledger.events if isinstance(e, Allocation)] if ledger else []
    lines = dict.fromkeys(
        f"{Path(frame.file or '').name}:{frame.line}"
        for stack in stacks
        for frame in stack
        if frame.line and is_users(frame.file)
    )
    if not lines:
        return "build with -g, so that the host's lines are known" if stacks else "the program allocated none"
    return "these lines did: " + ", ".join(list(lines)[:_LINES_SUGGESTED])
