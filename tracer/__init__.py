"""Explains a CUDA illegal memory access.

The names in `__all__` are the public API; every submodule is private.

>>> session = tracer.open_session("app.tracer")
>>> session.verdict.cause, session.verdict.origins[0].line
('bad-index-data', 38)
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tracer.errors import TracerError
from tracer.report.finding import Fault, Origin, Verdict

if TYPE_CHECKING:
    import networkx as nx

__all__ = ["Fault", "Origin", "Session", "TracerError", "Verdict", "__version__", "open_session"]
__version__ = "0.1.0"


@dataclass(frozen=True)
class Session:
    """A saved run, explained. With no GPU fault, `fault` and `verdict` are None and the graph is empty."""

    outcome: str
    fault: Fault | None
    verdict: Verdict | None
    graph: nx.DiGraph[str]


def open_session(path: str | os.PathLike[str], *, sources: Iterable[str | os.PathLike[str]] = ()) -> Session:
    """`sources` are folders to search for files that were missing at capture. Raises TracerError."""
    import networkx as nx

    from tracer.investigation.replaying import replay

    finding = replay(Path(path), [Path(folder) for folder in sources])
    return Session(finding.outcome, finding.fault, finding.verdict, finding.graph or nx.DiGraph())
