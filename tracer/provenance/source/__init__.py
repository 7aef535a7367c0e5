"""Follows values through the text of C++ and Python programs. It reads no file and runs nothing."""

from tracer.provenance.source.device import ArrayDeclaration, Guard
from tracer.provenance.source.flow import Step
from tracer.provenance.source.host import AllocationSite, CopySite, LaunchSite, Operand
from tracer.provenance.source.model import StepKind
from tracer.provenance.source.sources import SourceParameter, Sources

__all__ = [
    "AllocationSite",
    "ArrayDeclaration",
    "CopySite",
    "Guard",
    "LaunchSite",
    "Operand",
    "SourceParameter",
    "Sources",
    "Step",
    "StepKind",
]
