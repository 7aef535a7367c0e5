"""Decoding, re-execution and backward recomputation of GPU machine code."""
