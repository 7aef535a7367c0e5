"""Explains a CUDA illegal memory access."""
