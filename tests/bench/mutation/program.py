"""A folder with a `commands.json`, and its mutants in a fixed order."""

import hashlib
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from mutation.cuda_edits import cuda_edits
from mutation.edit import ORDERING, Edit
from mutation.python_edits import python_edits

_LABEL = re.compile(r"(//|#) orders `.*")
_EDITORS = {
    ".py": python_edits,
    **dict.fromkeys((".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inl"), cuda_edits),
}


@dataclass(frozen=True)
class Mutant:
    file: str
    original: bytes
    edit: Edit

    @property
    def source(self):
        return self.edit.applied_to(self.original)

    @property
    def name(self):
        return hashlib.sha256(self.file.encode() + self.source).hexdigest()[:12]

    @property
    def answer(self):
        line = self.edit.line_in(self.original)
        before, after = (
            text.split(b"\n")[line - 1].strip().decode(errors="replace")
            for text in (self.original, self.source)
        )
        place = {"file": self.file, "line": line, "before": before, "after": after}
        sides = {"sides": self._sides(before)} if self.edit.kind in ORDERING else {}
        return {"kind": self.edit.kind, **place, "causes": list(self.edit.causes), **sides}

    def _sides(self, statement):
        """The lines that its comment names by parts of their text, as in "orders `a` `b` before `c`"."""
        label = re.search(r"orders (`.*`) before (`.*`)", statement)
        code = [_LABEL.sub("", line) for line in self.original.decode(errors="replace").split("\n")]
        parts = (re.findall(r"`([^`]+)`", side) for side in (label.groups() if label else ()))
        return [[n for n, line in enumerate(code, 1) if any(part in line for part in side)] for side in parts]


@dataclass(frozen=True)
class Program:
    folder: Path
    run: str
    build: str = ""
    mutate: tuple[str, ...] = ("**/*",)
    set_aside: bool = False

    @classmethod
    def load(cls, folder):
        path = folder / "commands.json"
        try:
            fields = json.loads(path.read_bytes())
            return cls(folder.resolve(), **{**fields, "mutate": tuple(fields.get("mutate", cls.mutate))})
        except (OSError, ValueError, TypeError) as error:
            raise SystemExit(
                f'{path}: {error}\nhelp: write {{"build": "make", "run": "./app"}} there'
            ) from None

    @property
    def name(self):
        return self.folder.name

    def mutants(self):
        """Shuffled, with the kinds taking turns, so that any first few are a fair sample."""
        paths = {path for glob in self.mutate for path in self.folder.glob(glob) if path.suffix in _EDITORS}
        by_name = {}
        for path in sorted(paths):
            source = path.read_bytes()
            for edit in _EDITORS[path.suffix](source):
                if edit.changes_one_line_of(source):
                    mutant = Mutant(path.relative_to(self.folder).as_posix(), source, edit)
                    by_name[mutant.name] = mutant
        by_kind = defaultdict(list)
        for _, mutant in sorted(by_name.items()):
            by_kind[mutant.edit.kind].append(mutant)
        return in_turns(by_kind.values())


def in_turns(lists):
    return [item for row in zip_longest(*lists) for item in row if item is not None]
