"""A race in words: its two sides, what would order them, and what experiments showed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from tracer.diagnosis.races import JudgedRace
from tracer.diagnosis.ranking import line_of
from tracer.graph.race import Part
from tracer.report.finding import Link, Origin, RaceSide, RaceView
from tracer.report.phrases import Phrases
from tracer.report.summary import Summary
from tracer.report.wording import statement
from tracer.session.places import Place

# In the order that they ran. Each part is on the leg of the earlier side or of the later.
_CHAIN: tuple[tuple[Part, str], ...] = (
    ("allocation", "earlier"),
    ("first", "earlier"),
    ("free", "earlier"),
    ("idle wait", "later"),
    ("host access", "later"),
    ("second", "later"),
)
_FROM_SOURCE: tuple[Part, ...] = ("idle wait", "host access")
_EXPERIMENTS = {
    ("wait", "clean"): "with a wait added after {}, the fault went away",
    ("wait", "faulted"): "a wait after {} alone did not end the fault",
    ("control", "faulted"): "without the wait, it came back",
    ("control", "clean"): "it also stayed away without the wait, so it comes and goes",
    ("serial", "clean"): "a wait after every call did, so more order is missing",
    ("serial", "faulted"): "nor did a wait after every call",
}


class RaceWords(ABC):
    def __init__(self, phrases: Phrases, judged: JudgedRace) -> None:
        self._phrases, self._judged, self._lines = phrases, judged, judged.values.lines

    @property
    @abstractmethod
    def kind(self) -> str: ...

    @abstractmethod
    def sentence(self) -> str: ...

    @abstractmethod
    def remedy(self) -> str: ...

    @abstractmethod
    def deed(self, part: Part) -> str:
        """What the line of that part does."""

    @abstractmethod
    def side(self, part: Part) -> RaceSide: ...

    def facts(self) -> Iterator[str]:
        judged = self._judged
        told = (_EXPERIMENTS.get((each.kind, each.outcome)) for each in judged.experiments)
        if text := "; ".join(filter(None, told)):
            yield f"{text.format(self._where('first'))} (observed)"

    def summary(self, effect: str | None) -> Summary:
        return Summary(
            self.sentence(), [*self.facts(), *[f"as a result, {effect}"] * bool(effect)], self.remedy()
        )

    def note(self) -> str:
        """For a race that is not the cause."""
        is_refuted = self._judged.standing == "refuted"
        why = (
            "the fault stayed when every call was waited for"
            if is_refuted
            else "it does not seem to be the cause"
        )
        verb = "is" if self._judged.race.is_certain else "may be"
        return f"there {verb} a race, though {why}: {self.sentence()}"

    def origin(self, place: Place) -> Origin:
        part = next(part for part, value in self._lines.items() if value.place == place)
        return Origin(
            place.file, place.line, self.deed(part), place.function, place.offset, part in _FROM_SOURCE
        )

    def chain(self, origins: Sequence[Origin]) -> Iterator[Link]:
        ranks = {line_of(origin.place): rank for rank, origin in enumerate(origins, 1)}
        for part, leg in _CHAIN:
            is_only_evidence = part == "second" and self.kind == "refill" and "host access" in self._lines
            if (value := self._lines.get(part)) and value.place and not is_only_evidence:
                yield Link(
                    place=value.place,
                    text=statement(self._phrases.stopped.evidence.sources, value.place) or self.deed(part),
                    value=self.deed(part).replace("`", ""),
                    certainty=value.certainty,
                    from_source=part in _FROM_SOURCE,
                    leg=leg,
                    rank=ranks.get(line_of(value.place)),
                )

    def view(self) -> RaceView:
        return RaceView(self.kind, self._judged.is_cause, self.side("first"), self.side("second"))

    def _where(self, part: Part) -> str:
        place = self._lines[part].place
        return self._phrases.where(place) if place else "an unknown place"
