"""Whether a fault under guards is an earlier overrun that led to the first run's."""

from tracer.report.finding import Finding
from tracer.session.evidence import Evidence
from tracer.session.observed import Victim
from tracer.session.questions import WasItAVictim
from tracer.session.sites import Sites


def victim_of(first: tuple[Evidence, Finding], guarded: tuple[Evidence, Finding]) -> Victim | None:
    """Its launch must be from a place that fed the first fault, as other overruns may harm nothing."""
    (evidence, finding), (later, overrun) = first, guarded
    if not (evidence.ledger and later.ledger and finding.fault and overrun.fault and overrun.launch):
        return None
    names, (site, _) = Sites(evidence.ledger).names, Sites(later.ledger).names[overrun.launch]
    feeding = (number for q in finding.questions if isinstance(q, WasItAVictim) for number in q.launches)
    alike = [number for number in feeding if names[number][0] == site]
    if not alike or is_the_same(finding, overrun):
        return None
    overwritten = next(filter(None, map(finding.overwritten.get, alike)), None)
    return Victim(finding.headline, finding.fault.place, overwritten)


def lacked_bounds(finding: Finding) -> bool:
    return any(isinstance(question, WasItAVictim) and question.is_pooled for question in finding.questions)


def is_the_same(one: Finding, other: Finding) -> bool:
    places = {(each.fault.kernel, each.fault.file, each.fault.line) for each in (one, other) if each.fault}
    return len(places) == 1
