"""Decoding, re-execution and backward recomputation of GPU machine code."""

from tracer.sass.stopped import DEFAULT_BUDGET, trace_warp

__all__ = ["DEFAULT_BUDGET", "trace_warp"]
