"""What a verdict says first."""

from dataclasses import dataclass, field


@dataclass
class Summary:
    text: str
    evidence: list[str] = field(default_factory=list)
    remedy: str | None = None
