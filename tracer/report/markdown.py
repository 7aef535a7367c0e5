"""Markdown for an issue tracker.

Trackers turn @names, #numbers and addresses in prose into links and notifications, and backslashes do
not stop them. So everything that could come from the program stands in code spans or fenced blocks.
"""

import io
import re

from tracer.report.finding import Finding
from tracer.report.terminal import print_report
from tracer.report.wording import pieces, visible

_HARMLESS_WORD = re.compile(r"(?!www\.|GH-)[A-Za-z0-9,.;:()'%+=/-]*", re.I)


def render(finding: Finding) -> str:
    process = finding.process
    facts = {
        "Cause": finding.verdict and f"{finding.verdict.cause} ({finding.verdict.confidence})",
        "Place": finding.fault and _span(str(finding.fault.place)),
        "Command": process.command and _span(" ".join(process.command)),
        "GPU": finding.device_name and _sentence(finding.device_name),
        "Host": process.host and _span(process.host),
        "Rank": process.rank is not None and str(process.rank),
    }
    brief, whole = _fenced(finding, verbose=False), _fenced(finding, verbose=True)
    why = finding.verdict.summary if finding.verdict else finding.spin
    blocks = [
        f"### {_sentence(finding.headline)}",
        f"**Why:** {_sentence(why)}" if why else "",
        "\n".join(f"- **{name}:** {text}" for name, text in facts.items() if text),
        brief,
    ]
    if whole != brief:
        blocks += [
            "<details><summary>The tree, registers, lanes, SASS and stacks</summary>",
            whole,
            "</details>",
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _sentence(text: str) -> str:
    """Any word that Markdown or a tracker might act on becomes code, as the names in backticks are."""
    words = []
    for word in re.findall(r"(?:`[^`]+`|\S)+", visible(text)):
        runs = pieces(word)
        if all(named or (_HARMLESS_WORD.fullmatch(run) and "//" not in run) for run, named in runs):
            words.append(word.replace("``", ""))
        else:
            text = "".join(run for run, _ in runs)
            inside = text if runs[-1][1] else text.rstrip(",;:") or text
            words.append(_span(inside) + text[len(inside) :])
    return " ".join(words)


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{visible(text)}{pad}{ticks}"


def _fenced(finding: Finding, *, verbose: bool) -> str:
    report = io.StringIO()
    print_report(finding, report, verbose=verbose)
    fence = _ticks(report.getvalue(), 3)
    return f"{fence}text\n{report.getvalue()}{fence}"
