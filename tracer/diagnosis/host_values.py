"""What the numbers on the host's lines say against them, and for them."""

from collections import defaultdict
from collections.abc import Iterator

from tracer.diagnosis.anomaly import Anomaly
from tracer.diagnosis.scene import Scene
from tracer.graph.model import Value
from tracer.source import Step
from tracer.source.model import Function

_LINES_TRIED = 40
_RIVALS_TRIED = 12
_FAR_LARGER = 1000


def narrowings(scene: Scene) -> Iterator[Anomaly]:
    """At the line where each happened, and at the arguments that it made wrong."""
    for anomaly, trial in scene.unnarrowed:
        yield anomaly
        for node, exact in trial.changes.items() if scene.stopped.scope else ():
            argument = scene.provenance.by_key.get((scene.stopped.scope, node.offset))
            if argument and node.value is not None and (exact - node.value) % (1 << 32) == 0:
                yield Anomaly("wrap", argument, (exact, node.value))


def wrong_counts(scene: Scene) -> Iterator[Value]:
    """The lines where a count that was at hand would make the size equal the reach, or the bound the room."""
    trials, values = scene.trials, scene.provenance.solution.values
    in_function: dict[Function, set[int]] = defaultdict(set)
    for quantity, count in values.items():
        if quantity.step and isinstance(count, int) and count > 1:
            in_function[quantity.step.site.function].add(count)
    for value, step, number in _numbered(scene):
        if step.expr is None or step.kind == "return":
            continue
        # A difference of one fits every line on the way, and any `<=` too, so it points to none.
        by_one = {number - 1, number + 1}
        rivals = sorted(in_function[step.expr.function] - by_one)[:_RIVALS_TRIED]
        tried = (trials.with_value(step.identity, rival) for rival in rivals)
        if any(trial and trial.is_just_right for trial in tried):
            yield value


def repairing_alone(scene: Scene) -> Iterator[Value]:
    """The lines that a far smaller or larger value would cure. One that moves size and work alike is none."""
    for value, step, number in _numbered(scene):
        tried = (scene.trials.with_value(step.identity, other) for other in (1, number * _FAR_LARGER))
        if any(trial and trial.repairs for trial in tried):
            yield value


def _numbered(scene: Scene) -> Iterator[tuple[Value, Step, int]]:
    """The host lines that the size or the launch follow from, with their integers."""
    runs, values = scene.trials.runs, scene.provenance.solution.values
    lines = [(v, step) for v, step in scene.all(Step) if step.identity in runs and not v.is_on_device]
    for value, step in lines[:_LINES_TRIED]:
        if isinstance(number := values.get(runs[step.identity][0]), int):
            yield value, step, number
