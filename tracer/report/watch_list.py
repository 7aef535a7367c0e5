"""The changes to watched bytes, on a terminal."""

from itertools import groupby
from typing import TextIO

from tracer.report.diagnostic import print_story
from tracer.report.finding import Finding, WatchedBytes, WatchedChange
from tracer.report.quantities import counted
from tracer.report.screen import Screen, plain, prose

_FRAMES_SHOWN = 4
_RUN_SHOWN = 3  # of changes from one place, one after another


def print_watches(finding: Finding, stream: TextIO, *, verbose: bool) -> None:
    screen = Screen(stream)
    for watch in finding.watches:
        screen.labelled("watch", prose(_title(watch), "heading"))
        for _, same in groupby(watch.changes, key=lambda change: (change.what, change.places)):
            _print_run(screen, list(same), verbose)
        if watch.story:
            screen.blank()
            print_story(screen, watch.story, finding.sources, verbose=verbose)
        screen.blank()


def _title(watch: WatchedBytes) -> str:
    part = (
        "all"
        if watch.size == watch.buffer_size
        else f"bytes {watch.offset:,} to {watch.offset + watch.size:,}"
    )
    kept = f"; these are the last {len(watch.changes):,}" if len(watch.changes) < watch.count else ""
    changed = f"changed {counted(watch.count, 'time')}{kept}" if watch.count else "never changed"
    return f"{part} of the {counted(watch.buffer_size, 'byte')} allocated at {watch.allocated} {changed}"


def _print_run(screen: Screen, run: list[WatchedChange], verbose: bool) -> None:
    places = (f"{place} in `{place.function}`" if place.function else str(place) for place in run[0].places)
    at = ", from ".join(list(places)[: None if verbose else _FRAMES_SHOWN])
    screen.wrapped("  ", prose(run[0].what + (f" at {at}" if at else "")))
    hidden = range(0) if verbose or len(run) <= _RUN_SHOWN else range(1, len(run) - 1)
    for index, change in enumerate(run):
        if index not in hidden:
            more = f" ({counted(change.changed_bytes, 'byte')} changed)"
            screen.whole(
                plain(f"    byte {change.offset:,}: {change.before} -> {change.after}"), plain(more, "aside")
            )
        elif index == hidden.start:
            screen.whole(plain(f"    {counted(len(hidden), 'more change')}, which -v shows", "aside"))
