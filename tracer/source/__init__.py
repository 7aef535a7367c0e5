"""Follows values through the text of C++ and Python programs. It reads no file and runs nothing."""

from tracer.source.device import ArrayDeclaration, Guard
from tracer.source.flow import Step
from tracer.source.host import AllocationSite, CopySite, LaunchSite, Operand
from tracer.source.model import StepKind
from tracer.source.sources import SourceParameter, Sources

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
