"""Decoding, re-execution and backward recomputation of GPU machine code."""

from tracer.sass.emulate.recorded_launch import Relaunch
from tracer.sass.emulate.runner import DEFAULT_BUDGET
from tracer.sass.recover.block_races import conflicts_in_block, has_only_block_barriers
from tracer.sass.recover.parent_thread import find_device_launch
from tracer.sass.recover.single_thread import trace_thread
from tracer.sass.recover.spinning import find_spins
from tracer.sass.recover.stopped_warp import trace_register, trace_warp
from tracer.sass.recover.store_sites import describe_instruction, store_sites
from tracer.sass.recover.writing_thread import can_store_to, find_store

__all__ = [
    "DEFAULT_BUDGET",
    "Relaunch",
    "can_store_to",
    "conflicts_in_block",
    "describe_instruction",
    "find_device_launch",
    "find_spins",
    "find_store",
    "has_only_block_barriers",
    "store_sites",
    "trace_register",
    "trace_thread",
    "trace_warp",
]
