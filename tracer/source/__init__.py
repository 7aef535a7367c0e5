"""Follows values through the text of C++ and Python programs. It reads no file and runs nothing."""

from tracer.source.device import ArrayDeclaration, Guard, Wanted
from tracer.source.flow import ASKED, Step
from tracer.source.host import AllocationSite, CopySite, LaunchSite, Operand
from tracer.source.model import StepKind
from tracer.source.sources import SourceParameter, Sources

__all__ = [
    "ASKED",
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
    "Wanted",
]
