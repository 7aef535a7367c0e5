"""A fault as a compiler would report it: in full under -v, and for a run that has no chain."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from rich.text import Text

from tracer.report import brief, stacks, workings
from tracer.report.chain_view import print_chain
from tracer.report.finding import Branch, Finding, Verdict
from tracer.report.screen import Screen, plain, prose
from tracer.report.wording import full_place, source_line, stopping_place
from tracer.session.places import Place

_FRAMES_SHOWN = 10
_DETAIL_GAP = 3


def print_diagnostic(finding: Finding, stream: TextIO, *, verbose: bool, session: Path | None) -> None:
    screen = Screen(stream)
    if finding.chain and finding.verdict and not verbose:
        brief.print_brief(screen, finding, finding.verdict, session)
        return
    place = stopping_place(finding)
    screen.labelled("error", prose(finding.headline, "heading"), "error")
    if place != Place():
        screen.whole(plain("  --> ", "gutter"), plain(full_place(place)))
        screen.excerpt(finding.sources, place, around=2 if verbose else 0)
    for paragraph in (*brief.within_of(finding), *brief.tests_of(finding)):
        paragraph.print(screen)
    if len(finding.frames) > 1:
        _print_frames(screen, finding, verbose)
    if finding.spin:
        screen.blank()
        screen.labelled("cause", prose(finding.spin, "heading"), "warning")
    if finding.verdict:
        screen.blank()
        for paragraph in (brief.cause_of(finding.verdict), *brief.facts_of(finding.verdict)):
            paragraph.print(screen)
    if finding.chain:
        screen.blank()
        print_chain(screen, finding, verbose=True)
    if finding.tensors:
        screen.blank()
        screen.whole(plain("tensors:", "heading"))
        for paragraph in brief.tensors_of(finding):
            paragraph.print(screen)
    if story := (*finding.story, *finding.histories):
        screen.blank()
        print_story(screen, story, finding.sources, verbose=verbose)
    if finding.verdict and finding.verdict.origins:
        screen.blank()
        _print_origins(screen, finding, finding.verdict)
    if verbose:
        workings.print_workings(screen, finding)
    _print_closing(screen, finding, verbose, session)


def _print_frames(screen: Screen, finding: Finding, verbose: bool) -> None:
    rows = stacks.rows(finding.frames, whole=verbose)
    if len(rows) > _FRAMES_SHOWN and not verbose:
        rows[_FRAMES_SHOWN - 3 : -2] = [stacks.Row("more frames, which -v shows")]
    screen.blank()
    title = "host frames" if finding.outcome == "host-crash" else "device frames"
    workings.print_stack(screen, title, rows, short=not verbose)


def _walk(branches: Sequence[Branch], stem: str | None = None) -> Iterator[tuple[str, str, Branch]]:
    """Each branch, with the tree's strokes before its first line and before the lines under it."""
    for index, branch in enumerate(branches, 1):
        if stem is None:
            lead = hang = "  "
        elif index == len(branches):
            lead, hang = stem + "└─ ", stem + "   "
        else:
            lead, hang = stem + "├─ ", stem + "│  "
        yield lead, hang, branch
        yield from _walk(branch.children, hang)


def _detail(branch: Branch, always_certainty: bool) -> Text:
    parts = [prose(branch.detail, "aside")] if branch.detail else []
    if branch.certainty and (always_certainty or branch.certainty in ("inferred", "unknown")):
        parts.append(plain(f"[{branch.certainty}]", branch.certainty))
    return Text(" ").join(parts)


def print_story(
    screen: Screen, story: Sequence[Branch], sources: Mapping[str, str], *, verbose: bool
) -> None:
    rows = [
        (lead, hang, branch, prose(branch.text), _detail(branch, verbose or branch in story))
        for lead, hang, branch in _walk(story)
    ]
    # The details line up in the column that lets most of them stand beside their text.
    spans = [
        (len(lead) + text.cell_len + _DETAIL_GAP, screen.width - detail.cell_len)
        for lead, _, _, text, detail in rows
        if detail
    ]
    starts = sorted(first for first, _ in spans)
    column = max(starts, key=lambda at: sum(first <= at <= last for first, last in spans), default=0)
    for lead, hang, branch, text, detail in rows:
        end = len(lead) + text.cell_len
        start = max(end + _DETAIL_GAP, min(column, screen.width - detail.cell_len))
        under = plain(hang + ("│ " if branch.children else "  "), "aside")
        if start + detail.cell_len <= screen.width:
            screen.whole(plain(lead, "aside"), text, " " * (start - end), detail)
        elif not branch.detail:
            screen.wrapped(plain(lead, "aside"), text + " " + detail, under[: len(lead)])
        else:
            screen.wrapped(plain(lead, "aside"), text, under[: len(lead)])
            screen.wrapped(under, detail, under)
        if branch.excerpt and (source := source_line(sources, branch.excerpt)):
            screen.code(under + plain("--> ", "gutter") + plain(f"{branch.excerpt}   "), source)


def _print_origins(screen: Screen, finding: Finding, verdict: Verdict) -> None:
    quoted = {(link.place.file, link.place.line) for link in finding.chain}
    screen.whole(plain("where to look:", "heading"))
    for rank, origin in enumerate(verdict.origins, 1):
        how = plain(" [read from source]" if origin.from_source else "", "inferred")
        where = plain(full_place(origin.place), "heading")
        screen.wrapped(plain(f"  {rank}. ", "gutter"), where + "  " + prose(origin.role) + how)
        if (origin.file, origin.line) not in quoted:
            screen.excerpt(finding.sources, origin.place, indent=5)


def _print_closing(screen: Screen, finding: Finding, verbose: bool, session: Path | None) -> None:
    remedy = finding.verdict.remedy if finding.verdict else None
    notes = list(finding.notes)
    if finding.unchecked and (verbose or not finding.fault):
        notes.append("not checked: " + "; ".join(finding.unchecked))
    if remedy or notes or session:
        screen.blank()
    if remedy:
        screen.labelled("help", prose(remedy), "advice")
    for note in notes:
        screen.labelled("note", prose(note))
    if session:
        brief.print_next(screen, session)
