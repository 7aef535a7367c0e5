"""The chain on a terminal: a step a line, with two legs drawn as rails that meet."""

from collections.abc import Sequence

from rich.text import Text

from tracer.report.finding import FIRST_ORIGINS, Finding, Link
from tracer.report.screen import USUAL_WIDTH, Screen, plain
from tracer.report.wording import counted, statement
from tracer.session.places import Place

_LONGEST_PLACE, _LONGEST_FUNCTION = 26, 12
_LEAST_SOURCE = 16
_LONGEST_VALUE = 36
_GAP = 2
_ONWARD = str.maketrans("┌├└┴┘─", "││    ")


def height_of(finding: Finding) -> int:
    """Of the short form."""
    lines = len(finding.chain) + len(_rivals(finding))
    return lines + (lines > 1) + (_with_a_line_for_its_value(finding.chain) is not None)


def print_chain(screen: Screen, finding: Finding, *, verbose: bool) -> None:
    """Without `verbose`, the first origins that are not on it follow it."""
    chain, rivals = finding.chain, [] if verbose else _rivals(finding)
    links = [*chain, *rivals]
    if len(links) > 1:
        _print_heading(screen, links, verbose)
    rails = _rails(chain) + [" " * len(_rails(chain)[0])] * len(rivals)
    named = {link.leg for link in links} if len(rails[0]) > 1 else {"fault", "victim", "or"}
    labels = max(len(link.leg or "") for link in links if link.leg in named)
    places = max(len(_place(link.place)) for link in links)
    widest = max(plain(link.text).cell_len + _GAP + sum(map(len, _value(link, verbose))) for link in links)
    spacious = _with_a_line_for_its_value(chain)
    for before, link, rail in zip([None, *links], links, rails, strict=False):
        label = (
            link.leg if link.leg and link.leg in named and (before is None or before.leg != link.leg) else ""
        )
        rank = str(link.rank) if link.rank and (verbose or link.rank <= FIRST_ORIGINS) else " "
        lead = plain(f"  {label:>{labels}} ", "error" if label == "fault" else "heading") + plain(
            rail, "aside"
        )
        under = plain(" " * (labels + 3) + rail.translate(_ONWARD) + "    ", "aside")
        lead += plain(f" {rank}", "gutter") + plain("~ " if link.from_source else "  ", "inferred")
        lead += plain(f"{_place(link.place):<{places}}  ", "heading" if link.rank == 1 else "")
        _print_link(
            screen, link, lead, under, min(screen.width, lead.cell_len + widest), verbose, link is spacious
        )


def _print_heading(screen: Screen, links: Sequence[Link], verbose: bool) -> None:
    keys = ["1 is the likeliest line"] * any(link.rank for link in links)
    keys += ["~ is read from the source"] * any(link.from_source for link in links)
    if (folded := sum(len(link.folded) for link in links)) and not verbose:
        keys.append(f"-v unfolds {counted(folded, 'line')}")
    screen.cut(plain("chain: ", "heading") + plain("; ".join(keys), "aside"))


def _with_a_line_for_its_value(chain: Sequence[Link]) -> Link | None:
    """One long value, such as a narrowed one with its operands, may go under its source."""
    longest = max(chain, key=lambda link: len(link.value or ""))
    return longest if len(longest.value or "") > _LONGEST_VALUE else None


def _value(link: Link, verbose: bool) -> tuple[Text, Text]:
    """With its certainty, where that needs saying."""
    value = plain(link.value or "", "name")
    if link.is_worked_out:
        return value, plain(" [worked out]", "inferred")
    if verbose or link.is_watched or (value and link.certainty in ("inferred", "unknown")):
        return value, plain(f"{' ' if value else ''}[{link.certainty}]", link.certainty)
    return value, Text()


def _print_link(
    screen: Screen, link: Link, lead: Text, under: Text, edge: int, verbose: bool, may_break: bool
) -> None:
    """The values end in the column `edge`."""
    text, (value, tag) = plain(link.text), _value(link, verbose)
    room = edge - lead.cell_len - tag.cell_len - _GAP
    name, sign, _ = value.plain.partition(" = ")
    if (
        text.cell_len + value.cell_len > room
        and sign
        and name + sign in link.text
        and not (verbose or may_break)
    ):
        value = value[len(name) + 1 :]  # the source names it
    is_tight = text.cell_len + value.cell_len > room
    may_break |= verbose or (screen.width < USUAL_WIDTH and room - value.cell_len < _LEAST_SOURCE)
    if not (value or tag) or (is_tight and link.leg == "fault" and not verbose):
        screen.cut(lead + text)  # the fault's source says more than its address
    elif is_tight and may_break:
        screen.cut(lead + text)
        if verbose:
            screen.wrapped(under + "  ", value + tag, under + "  ")
        else:
            screen.cut(under + " " * max(edge - len(under + value + tag), 0) + value + tag)
    else:
        if screen.wraps:
            text.truncate(max(room - value.cell_len, _LEAST_SOURCE), overflow="ellipsis")
            value.truncate(max(room - text.cell_len, 1), overflow="ellipsis")
        gap = " " * (max(room - text.cell_len - value.cell_len, 0) + _GAP)
        screen.cut(lead + text + gap + value + tag)
    if verbose and link.folded:
        screen.wrapped(under, plain("through " + ", ".join(map(str, link.folded)), "aside"), under)


def _rails(chain: Sequence[Link]) -> list[str]:
    legs = list(dict.fromkeys(link.leg for link in chain if link.leg not in (None, "fault", "victim")))
    rails = []
    for at, link in enumerate(chain):
        before, is_last = chain[at - 1].leg if at else None, at == len(chain) - 1
        rail = "─" if is_last and not at else "└" if is_last else "│" if at else "┌"
        if len(legs) > 1 and link.leg == legs[1]:
            rail += "│" if before == link.leg else "┌"
        elif len(legs) > 1 and before == legs[1]:
            rail = "└┴" if is_last else "├┘"
        rails.append(rail.ljust(len(legs)))
    return rails


def _rivals(finding: Finding) -> list[Link]:
    origins = finding.verdict.origins[:FIRST_ORIGINS] if finding.verdict else ()
    on_it = {link.rank for link in finding.chain}
    return [
        Link(
            place=origin.place,
            text=statement(finding.sources, origin.place) or origin.role,
            certainty="inferred",
            from_source=origin.from_source,
            leg="or",
            rank=rank,
        )
        for rank, origin in enumerate(origins, 1)
        if rank not in on_it
    ]


def _place(place: Place) -> str:
    text = str(place)
    if len(text) <= _LONGEST_PLACE:
        return text
    if place.line or place.offset is None:
        return "…" + text[1 - _LONGEST_PLACE :]
    return f"{text[:_LONGEST_FUNCTION]}…+{place.offset:#x}"
