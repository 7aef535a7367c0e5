"""The lines of installed packages from which the suspect launches came. Their files are not kept."""

import linecache

from tracer.session.evidence import Evidence
from tracer.session.history import suspect_launches
from tracer.session.library_frames import library_frame


def add_library_lines(evidence: Evidence) -> None:
    if ledger := evidence.ledger:
        launches = {launch.stack: launch for launch, _ in suspect_launches(evidence)}
        for frame in filter(None, (library_frame(ledger.stack_of(launch)) for launch in launches.values())):
            if text := linecache.getline(frame.file or "", frame.line or 0).strip():
                evidence.library_lines[f"{frame.file}:{frame.line}"] = text
