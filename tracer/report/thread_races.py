"""A missing barrier between the threads of one launch."""

import re
from collections.abc import Iterator

from tracer.diagnosis.races import JudgedRace
from tracer.graph.places import place_of, users_frames
from tracer.graph.race import Part, ThreadRace
from tracer.report import quantities
from tracer.report.finding import RaceSide
from tracer.report.phrases import Phrases
from tracer.report.races import RaceWords
from tracer.sass.results import Touch

_SHARED = re.compile(r"__shared__(?:[^;{]|\{[^}]*\})*;")
_NESTED = re.compile(r"\{[^}]*\}|\[[^\]]*\]|<[^>]*>")


class ThreadRaceWords(RaceWords):
    def __init__(self, phrases: Phrases, judged: JudgedRace, race: ThreadRace) -> None:
        super().__init__(phrases, judged)
        self._race, self._conflict = race, race.conflict

    @property
    def kind(self) -> str:
        return "early-read" if self._conflict.is_write_first else "early-write"

    def sentence(self) -> str:
        first, second = (f"{self._thread(self._touch(p))} at {self._where(p)}" for p in ("first", "second"))
        scope, data = self._race.scope, self._data()
        kernel = "" if scope is self._phrases.stopped.scope else f"in `{scope.name}`, "
        if self._conflict.is_write_first:
            return f"{kernel}{second} can read {data} before {first} has written it: no barrier lies between"
        return f"{kernel}{second} can overwrite {data} before {first} has read it: no barrier lies between"

    def facts(self) -> Iterator[str]:
        if self._judged.standing == "confirmed":
            yield "racecheck reported a hazard between these two lines (observed)"
        elif self._judged.experiments:
            yield "racecheck did not report these two lines"
        if not self._race.is_certain:
            yield "that this read led to the fault is not shown"

    def remedy(self) -> str:
        if self._race.is_between_blocks:
            return "no barrier spans blocks: write to a second buffer, or split the kernel in two"
        stacks = (users_frames(self._lines[part].stack)[::-1] for part in ("first", "second"))
        apart = ((a, b) for a, b in zip(*stacks, strict=False) if (a.file, a.line) != (b.file, b.line))
        first, second = self._where("first"), self._where("second")
        if frames := next(apart, None):  # in the function that holds both
            first, second = (self._phrases.where(place_of(frame)) for frame in frames)
        if first == second:
            return f"at {first}, read into a variable, call `__syncthreads()`, and write only then"
        return f"put `__syncthreads()` after {first} and before {second}, where all threads reach it"

    def deed(self, part: Part) -> str:
        touch = self._touch(part)
        return f"{self._thread(touch)} {self._act(touch)} it"

    def side(self, part: Part) -> RaceSide:
        touch, places = self._touch(part), tuple(map(place_of, users_frames(self._lines[part].stack)))
        what = f"`{self._race.scope.name}`"
        return RaceSide(
            what=what, act=self._act(touch), places=places, block=touch.block, thread=touch.thread
        )

    def _act(self, touch: Touch) -> str:
        return "writes" if touch is self._conflict.write else "reads"

    def _touch(self, part: Part) -> Touch:
        return (
            self._conflict.write
            if (part == "first") == self._conflict.is_write_first
            else self._conflict.read
        )

    def _thread(self, touch: Touch) -> str:
        block = f" of block {quantities.coordinates(touch.block)}" * self._race.is_between_blocks
        return f"thread {quantities.coordinates(touch.thread)}{block}"

    def _data(self) -> str:
        scope, conflict, records = self._race.scope, self._conflict, self._phrases.stopped.records
        if conflict.space == "global":
            buffer = records.addresses_at(scope.moment).live_at(conflict.address)
            given = (scope.slot(at) for at, word in scope.words(8).items() if buffer and buffer.holds(word))
            return next((f"`{slot.name}`" for slot in given if slot.is_named), "global memory")
        stacks = [self._lines[part].stack for part in ("first", "second")]
        words = [
            {w for frame in stack for w in re.findall(r"\w+", records.places.line_text(frame))}
            for stack in stacks
        ]
        texts = {records.evidence.sources.get(frame.file or "", "") for stack in stacks for frame in stack}
        names = {name for text in texts for name in _shared_names(text)}.intersection(*words)
        return f"the shared `{names.pop()}`" if len(names) == 1 else "shared memory"


def _shared_names(source: str) -> Iterator[str]:
    for declaration in _SHARED.findall(source):
        yield from re.findall(r"(\w+)\s*[,;]", _NESTED.sub("", declaration))
