"""The preload library that logs a program's CUDA driver calls, and the reader of its ledger."""

from tracer.recorder.notices import Listener, Notice
from tracer.recorder.preload import Settings, environment, library_path
from tracer.recorder.reader import Recording, Summary, ledgers, read_ledger, read_stacks, summarise

__all__ = [
    "Listener",
    "Notice",
    "Recording",
    "Settings",
    "Summary",
    "environment",
    "ledgers",
    "library_path",
    "read_ledger",
    "read_stacks",
    "summarise",
]
