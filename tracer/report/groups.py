"""The result of triage, as text and as JSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from itertools import groupby
from typing import TextIO

from tracer.report.cases import Case, Triage
from tracer.report.document import SCHEMA, Json
from tracer.report.screen import Screen, plain, prose
from tracer.report.wording import counted, shell_word
from tracer.session.evidence import printable

_HOSTS_SHOWN = 4


def print_triage(triage: Triage, stream: TextIO) -> None:
    screen = Screen(stream)
    sessions = counted(sum(map(len, triage.groups)), "session")
    screen.whole(plain(f"{sessions} in {counted(len(triage.groups), 'group')}", "heading"))
    _print_first(screen, triage)
    for number, group in enumerate(triage.groups, 1):
        screen.blank()
        _print_group(screen, number, group)
    if triage.skipped:
        screen.blank()
    for skipped in triage.skipped:
        screen.labelled("skipped", plain(skipped.problem), "warning")
    stream.flush()


def render(triage: Triage) -> str:
    report = {
        "schema": SCHEMA,
        "first": _case(triage.first) if triage.first else None,
        "groups": [
            {
                "outcome": group[0].outcome,
                "cause": group[0].verdict.cause if group[0].verdict else None,
                "kernel": group[0].kernel,
                **asdict(group[0].place),
                "ranks": sorted(_ranks(group)),
                "sessions": [_case(case) for case in group],
            }
            for group in triage.groups
        ],
        "skipped": [
            {"path": printable(str(s.path)), "problem": printable(s.problem)} for s in triage.skipped
        ],
    }
    return json.dumps(report, indent=2) + "\n"


def _case(case: Case) -> Json:
    return {
        "path": printable(str(case.path)),
        "host": case.process.host,
        "pid": case.process.pid,
        "rank": case.process.rank,
        "time": case.time,
        "headline": case.headline,
        "verdict": asdict(case.verdict) if case.verdict else None,
    }


def _print_first(screen: Screen, triage: Triage) -> None:
    failures = triage.failures
    timed = [(case.time, case) for case in failures if case.time is not None]
    if not timed:
        if len(failures) > 1:
            screen.labelled("note", plain("no session has the time of its fault, so their order is unknown"))
        return
    start, first = timed[0]
    text = f"{_who(first)}, at {_moment(start)}"
    if later := [(time, case) for time, case in timed if _who(case) != _who(first)]:
        text += f", {later[0][0] - start:,.3f} s before {_who(later[0][1])}"
    screen.labelled("first to fail", plain(text), "error")
    if len({case.process.host for _, case in timed}) > 1:
        screen.labelled("note", plain("each time is from its own host's clock, and clocks differ"))
    if untimed := len(failures) - len(timed):
        screen.labelled("note", plain(f"{counted(untimed, 'session')} with no time may have been earlier"))


def _print_group(screen: Screen, number: int, group: Sequence[Case]) -> None:
    case, lead = group[0], plain(f"{number}. ", "gutter")
    indent = " " * len(lead)
    title = case.cause + (f" in `{case.kernel}`" if case.kernel else "")
    title += f" at {case.place}" if case.place.line or case.place.function else ""
    screen.wrapped(lead, prose(title, "heading") + plain(f"  ({counted(len(group), 'session')})", "aside"))
    if members := _members(group):
        screen.wrapped(indent, plain(members))
    if case.verdict:
        confidence = plain(f" [{case.verdict.confidence}]", case.verdict.confidence)
        screen.wrapped(indent, prose(case.verdict.summary) + confidence)
        for origin in case.verdict.origins[:1]:
            screen.wrapped(indent, plain(f"look at {origin.place}: ") + prose(origin.role))
    else:
        screen.wrapped(indent, prose(case.headline))
    screen.whole(indent, plain("next: ", "heading"), plain(f"tracer replay {shell_word(case.path)}"))


def _moment(time: float) -> str:
    return datetime.fromtimestamp(time, timezone.utc).strftime("%Y-%m-%d %H:%M:%S.%f")[:-3] + " UTC"


def _who(case: Case) -> str:
    process = case.process
    name = f"pid {process.pid}" if process.pid else case.path.name
    name = name if process.rank is None else f"rank {process.rank}"
    return f"{name} on {process.host}" if process.host else name


def _ranks(group: Iterable[Case]) -> set[int]:
    return {case.process.rank for case in group if case.process.rank is not None}


def _members(group: Sequence[Case]) -> str:
    """Such as "ranks 0-3, 6 on node1, node2"."""
    ranks = sorted(_ranks(group))
    runs = ([rank for _, rank in run] for _, run in groupby(enumerate(ranks), lambda pair: pair[1] - pair[0]))
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    hosts = sorted({case.process.host for case in group if case.process.host})
    if len(hosts) > _HOSTS_SHOWN:
        hosts[_HOSTS_SHOWN - 1 :] = [f"and {len(hosts) - _HOSTS_SHOWN + 1} more hosts"]
    parts = [
        spans and f"rank{'s' if len(ranks) > 1 else ''} {spans}",
        "on " + ", ".join(hosts) if hosts else "",
    ]
    return " ".join(filter(None, parts))
