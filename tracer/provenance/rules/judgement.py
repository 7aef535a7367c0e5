"""What a rule concludes."""

from dataclasses import dataclass, field

from tracer.provenance.leads import Lead
from tracer.report.finding import Cause


@dataclass(kw_only=True)
class Judgement:
    cause: Cause
    summary: str
    leads: list[Lead]
    remedy: str | None = None
    evidence: list[str] = field(default_factory=list)
    firm: bool = False  # no other cause fits, provided that the address is right
    adjective: str = "illegal"  # for the headline: "out-of-bounds read"
