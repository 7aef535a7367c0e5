"""What the tests for anomalies look at."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.host_trials import HostTrials, Trial
from tracer.diagnosis.interventions import Interventions
from tracer.diagnosis.requirements import Requirement
from tracer.graph.device import key_of
from tracer.graph.model import Provenance, Value
from tracer.graph.scope import Term
from tracer.graph.stopped import Stopped
from tracer.graph.terms import heaviest_path
from tracer.sass.expression import Expression
from tracer.source import Step

_Subject = TypeVar("_Subject")


class Scene:
    def __init__(self, stopped: Stopped, provenance: Provenance, requirement: Requirement) -> None:
        self.stopped = stopped
        self.provenance = provenance
        self.requirement = requirement
        self.interventions = Interventions(requirement, provenance)
        self.trials = HostTrials(requirement, provenance, stopped.scope, self.interventions)

    def all(self, kind: type[_Subject]) -> Iterator[tuple[Value, _Subject]]:
        return ((v, v.subject) for v in self.provenance.graph if isinstance(v.subject, kind))

    def value_of(self, term: Term) -> Value | None:
        return self.provenance.by_key.get(key_of(term))

    @cached_property
    def is_in_an_arena(self) -> bool:
        """Whether the launch has pointers to several places in the buffer."""
        base, buffer = self.requirement.base, self.requirement.buffer
        words = base.scope.words(8).values() if base else ()
        return buffer is not None and len({word for word in words if buffer.holds(word)}) > 1

    @cached_property
    def heaviest(self) -> list[Expression]:
        """From the term that moves the address furthest down to the leaf that makes it so large."""
        pointer = self.requirement.pointer
        return heaviest_path(tuple((c, part.node) for c, part in pointer.parts)) if pointer else []

    @cached_property
    def unnarrowed(self) -> list[tuple[Anomaly, Trial]]:
        """A hash is narrowed on purpose, so it counts only if the exact value would repair the access."""
        found = []
        for value, step in self.all(Step):
            number = value.number
            if number and number.exact is not None and isinstance(number.value, int):
                trial = self.trials.with_value(step.identity, number.exact, may_wrap=False)
                if trial and trial.repairs:
                    found.append((Anomaly("narrowed", value, (number.exact, number.value)), trial))
        return found
