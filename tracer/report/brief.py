"""The short report of a fault, which fits one screen. What it has no room for, its last note counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.text import Text

from tracer.report import stacks
from tracer.report.chain_view import height_of, print_chain
from tracer.report.finding import Branch, Finding, Link, Verdict
from tracer.report.screen import USUAL_WIDTH, Screen, plain, prose
from tracer.report.wording import counted, full_place, shell_word, statement, stopping_place
from tracer.session.places import Place

MAX_LINES = 24  # at the usual width
_FRAMES_IN_A_SENTENCE = 4
_LONGEST_FORMULA = 150


@dataclass(eq=False)
class Paragraph:
    lead: Text
    body: Text

    def print(self, screen: Screen) -> None:
        screen.wrapped(self.lead, self.body)


def cause_of(verdict: Verdict) -> Paragraph:
    tag = verdict.cause if verdict.cause == verdict.confidence else f"{verdict.cause}, {verdict.confidence}"
    summary = prose(verdict.summary, "heading")
    return Paragraph(plain("cause: ", "warning"), summary + " " + plain(f"[{tag}]", verdict.confidence))


def facts_of(verdict: Verdict) -> list[Paragraph]:
    return [Paragraph(plain("     - ", "aside"), prose(fact)) for fact in verdict.evidence]


def tests_of(finding: Finding) -> list[Paragraph]:
    fault = finding.fault
    if not fault or not fault.test:
        return []
    phase = "" if fault.test_phase == "call" else f" (in its {fault.test_phase})"
    return [Paragraph(plain(" test: ", "heading"), plain(fault.test, "name") + plain(phase))]


def within_of(finding: Finding) -> list[Paragraph]:
    """The module, then the library's line, which is cut to fit."""
    within, lines = finding.within, []
    if within and within.text:
        lines.append(Paragraph(plain("   in: ", "heading"), prose(within.text)))
    if within and within.place:
        line = plain(f"{within.place}  ") + plain(within.source or "", "aside")
        line.truncate(USUAL_WIDTH - len("  via: "), overflow="ellipsis")
        line.rstrip()
        lines.append(Paragraph(plain("  via: ", "heading"), line))
    return lines


def tensors_of(finding: Finding) -> list[Paragraph]:
    return [
        Paragraph(
            plain("  ") + plain(tensor.label, "name") + ": ",
            plain(tensor.text)
            + prose(
                f", passed as `{tensor.passed_as}`"
                * (tensor.passed_as not in (None, tensor.label, tensor.name))
            )
            + plain(" [inferred]" * (tensor.certainty == "inferred"), "inferred"),
        )
        for tensor in finding.tensors
    ]


def print_next(screen: Screen, session: Path) -> None:
    screen.whole(plain("next: ", "heading"), plain(f"tracer export {shell_word(session)} -o fault.html"))


def print_gist(screen: Screen, finding: Finding, verdict: Verdict) -> None:
    for paragraph in (*tests_of(finding), cause_of(verdict)):
        paragraph.print(screen)
    for origin in verdict.origins[:1]:
        line = statement(finding.sources, origin.place)
        screen.code(plain("likeliest line: ", "heading") + plain(f"{origin.place}  "), line)


def print_brief(screen: Screen, finding: Finding, verdict: Verdict, session: Path | None) -> None:
    error = Paragraph(plain("error: ", "error"), prose(finding.headline, "heading"))
    place = Paragraph(plain("  --> ", "gutter"), plain(full_place(stopping_place(finding))))
    cause, facts, callers = cause_of(verdict), facts_of(verdict), _callers(finding)
    formulas = [_formula(root) for root in finding.story[-1:]]
    terms = [line for root in finding.story[-1:] for line in _terms(root, finding.chain)]
    remedy = [Paragraph(plain("help: ", "advice"), prose(verdict.remedy))] if verdict.remedy else []
    notes = [Paragraph(plain("note: ", "heading"), prose(n)) for n in finding.notes if n not in finding.gists]
    gaps = [Paragraph(Text(), Text()) for _ in range(2)]

    def height(paragraph: Paragraph) -> int:
        return screen.height(paragraph.lead.plain, paragraph.body)

    tests, within, tensors = tests_of(finding), within_of(finding), tensors_of(finding)
    kept = {error, place, cause, *tests}
    room = MAX_LINES - sum(map(height, kept)) - height_of(finding) - 2  # the last note, and `next:`
    # The latest notes are about this very command, such as a session that could not be saved.
    first = (*formulas, *within, *tensors[:1], *facts[:1], *remedy, *reversed(notes), *facts[1:2])
    for paragraph in (*first, *tensors[1:2], *terms, *callers, gaps[0], *facts[2:], gaps[1]):
        if paragraph not in kept and height(paragraph) <= room:
            kept.add(paragraph)
            room -= height(paragraph)

    def show(*paragraphs: Paragraph) -> None:
        for paragraph in filter(kept.__contains__, paragraphs):
            paragraph.print(screen)

    error.print(screen)
    if stopping_place(finding) != Place():
        screen.whole(place.lead, place.body)
    show(*callers, *within, *tests, cause, *facts, gaps[0])
    print_chain(screen, finding, verbose=False)
    show(*formulas, *terms, *tensors, gaps[1], *remedy, *notes)
    hidden = {"formula": formulas, "more clue": facts, "help line": remedy, "more note": notes}
    hidden["more tensor"] = tensors
    counts = {noun: sum(paragraph not in kept for paragraph in group) for noun, group in hidden.items()}
    _print_lesser_notes(screen, finding, [counted(count, noun) for noun, count in counts.items() if count])
    if session:
        print_next(screen, session)


def _print_lesser_notes(screen: Screen, finding: Finding, hidden: list[str]) -> None:
    gists = list(dict.fromkeys(finding.gists[note] for note in finding.notes if note in finding.gists))
    for told in range(len(gists), -1, -1) if gists or hidden else ():
        others = [counted(len(gists) - told, "lesser note")] * (told < len(gists))
        rest = f"-v adds {', '.join(hidden + others)}" if hidden or others else "-v has the details"
        line = plain("note: ", "heading") + prose("; ".join([*gists[:told], rest]))
        if line.cell_len <= USUAL_WIDTH or not told:
            screen.wrapped(line[:6], line[6:])
            return


def _formula(root: Branch) -> Paragraph:
    title, sign, rest = root.text.partition(" = ")
    lead = f"  {title}{sign}" if title == "address" else "  "
    text = prose(", ".join(filter(None, [rest if title == "address" else root.text, root.detail])))
    text.truncate(_LONGEST_FORMULA, overflow="ellipsis")
    return Paragraph(plain(lead), text + plain(f" [{root.certainty}]" if root.certainty else "", "aside"))


def _terms(root: Branch, chain: Sequence[Link]) -> list[Paragraph]:
    """One line, for the values that the chain does not give."""
    lead, told = plain("       with ", "aside"), {link.value for link in chain}
    untold = (term for term in root.children if term.text not in told)
    text = prose("; ".join(term.text + " [inferred]" * (term.certainty == "inferred") for term in untold))
    while text.cell_len > USUAL_WIDTH - len(lead) and "; " in text.plain.removesuffix("; …"):
        text = text[: text.plain.removesuffix("; …").rindex("; ")] + "; …"
    return [Paragraph(lead, text)] if text else []


def _callers(finding: Finding) -> list[Paragraph]:
    rows = [row for row in stacks.rows(finding.frames) if row.frame]
    if len(rows) < 2:
        return []
    home = f"{Path(stopping_place(finding).file or '').name}:"
    places = (row.place.rpartition("/")[2] for row in rows[1:])
    at = (f"line {place.removeprefix(home)}" if place.startswith(home) else place for place in places)
    callers = [
        f"`{row.text}` at {place}" if place else f"`{row.text}`"
        for row, place in zip(rows[1:], at, strict=True)
    ]
    if len(rows) > _FRAMES_IN_A_SENTENCE or len(rows) < len(finding.frames):
        callers = [f"{callers[-1]}, {counted(len(finding.frames) - 1, 'call')} up"]
    return [Paragraph(Text("  "), prose(f"in `{rows[0].text}`, called from " + ", from ".join(callers)))]
