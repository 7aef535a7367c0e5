"""Decoding, re-execution and backward recomputation of GPU machine code."""

from tracer.sass.parents import find_device_launch
from tracer.sass.runner import DEFAULT_BUDGET
from tracer.sass.stopped import trace_register, trace_warp
from tracer.sass.stores import describe_instruction, store_sites
from tracer.sass.threads import trace_thread
from tracer.sass.writers import find_store

__all__ = [
    "DEFAULT_BUDGET",
    "describe_instruction",
    "find_device_launch",
    "find_store",
    "store_sites",
    "trace_register",
    "trace_thread",
    "trace_warp",
]
