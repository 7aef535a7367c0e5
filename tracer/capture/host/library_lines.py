"""The lines of installed packages from which the suspect launches came. Their files are not kept."""

import linecache

from tracer.session.evidence import Evidence
from tracer.session.history import suspect_launches
from tracer.session.library_frames import library_frame


def add_library_lines(evidence: Evidence) -> None:
    if ledger := evidence.ledger:
        launches = {launch.stack: launch for launch, _ in suspect_launches(evidence)}
        compiled = (call for key, call in evidence.compiled.items() if key in launches)
        stacks = [*map(ledger.stack_of, launches.values()), *(s for call in compiled for s in call.stacks)]
        for frame in filter(None, map(library_frame, stacks)):
            if text := linecache.getline(frame.file or "", frame.line or 0).strip():
                evidence.library_lines[f"{frame.file}:{frame.line}"] = text
