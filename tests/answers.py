"""The samples, their model-labelled answers, and what it takes for a report to match one."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "samples"
SESSIONS = SAMPLES / "sessions"
CPU_SESSIONS = SESSIONS / "cpu"
ON_CPU = ("frameworks", "sequences", "spatial", "set_aside")  # the folders whose sessions are those


@dataclass(frozen=True)
class Sample:
    source: Path
    answer: dict

    @property
    def name(self):
        return self.source.stem

    @property
    def is_faulty(self):
        return self.answer["detect"] != "none"

    @property
    def needs_whole_gpu(self):
        return self.answer.get("needs_whole_gpu", False)

    def line_of(self, place):
        """In a notebook it is `CELL:LINE`."""
        if cell := re.fullmatch(r"Cell In\[(\d+)\]", place.get("file") or ""):
            return f"{cell[1]}:{place.get('line')}"
        return place.get("line") if Path(place.get("file") or "").name == self.source.name else None

    def origin_rank(self, report):
        """1 when the first origin is one of the answer's lines; None when none of the first three is."""
        origins = (report.get("verdict") or {}).get("origins", [])[:3]
        right = (rank for rank, o in enumerate(origins, 1) if self.line_of(o) in self.answer["origin_lines"])
        return next(right, None)

    def misses(self, report, has_lines=True):
        """What is wrong with a JSON report; empty when the sample is solved."""
        if not self.is_faulty:
            return [] if report.get("outcome") == "no-fault-seen" else ["false alarm"]
        fault, verdict, answer = report.get("fault"), report.get("verdict"), self.answer
        if not fault:
            return ["not detected"]
        checks = {
            "kernel": (answer["kernel"] or "") in (fault["kernel"] or ""),
            "line": not has_lines or answer["fault_line"] in (None, self.line_of(fault)),
            "access": answer["access"] in (None, fault["access"]),
            "cause": verdict["cause"] in answer["causes"],
            "origin": not has_lines or self.origin_rank(report) is not None,
        }
        return [name for name, held in checks.items() if not held]


def all_samples():
    return {
        sample.name: sample
        for truth in sorted(SAMPLES.glob("**/truth.json"))
        for file, answer in json.loads(truth.read_text()).items()
        for sample in [Sample(truth.parent / file, answer)]
    }
