"""A rerun that follows PyTorch's operators. recorder/startup/tracer_guest/operators is its other half."""

import json
from collections import Counter
from pathlib import Path

import msgspec

from tracer.capture.host.notebooks import with_cell_names
from tracer.capture.host.sources import add_sources
from tracer.recorder.preload import OPERATORS_FOLDER
from tracer.session.evidence import Evidence
from tracer.session.operators import OperatorFault
from tracer.session.places import LIBRARY_FILE
from tracer.session.questions import Question, WhichOperators


class OperatorRerun:
    follows_host_bytes, follows_operators = False, True

    def __init__(self, evidence: Evidence, question: WhichOperators, kills: bool = False) -> None:
        self._evidence, self._question, self._kills = evidence, question, kills
        self.answered: Counter[type[Question]] = Counter()
        self.problems: list[str] = []

    def prepare(self, folder: Path) -> None:
        (folder / OPERATORS_FOLDER).mkdir()
        request = {"library_file": LIBRARY_FILE.pattern, "loads": self._question.loads, "kills": self._kills}
        (folder / OPERATORS_FOLDER / "request").write_text(json.dumps(request))

    def collect(self, folder: Path) -> None:
        faults = with_cell_names(read_faults(folder / OPERATORS_FOLDER), self._evidence)
        self._evidence.operators = next(filter(self._is_the_first_runs, faults), None)
        if self._evidence.operators:
            self.answered[WhichOperators] = len(self._evidence.operators.operands)
            add_sources(self._evidence)
        elif not (folder / OPERATORS_FOLDER / "started").exists():
            self.problems.append("Python did not load tracer's hook, as under `python -I`, `-E` or `-S`")
        elif any(fault.call for fault in faults):
            self.problems.append("another operator failed first, so the first run's evidence stands")
        else:
            self.problems.append("the fault did not come from an operator" if faults else "it met no fault")
        mistakes = {
            json.loads(path.read_bytes()).splitlines()[-1]
            for path in (folder / OPERATORS_FOLDER).glob("problem.*")
        }
        self.problems += [f"some operators could not be followed ({each})" for each in sorted(mistakes)]

    def _is_the_first_runs(self, fault: OperatorFault) -> bool:
        if fault.call is None:
            return fault.element is not None
        return any(map(fault.call.has_users_lines_of, self._question.stacks))


def read_faults(folder: Path) -> list[OperatorFault]:
    """One for each process that failed, the earliest first. `json` can spell a NaN."""
    paths = sorted(folder.glob("fault.*"), key=lambda path: path.stat().st_mtime_ns)
    return [msgspec.convert(json.loads(path.read_bytes()), OperatorFault) for path in paths]
