"""Follows PyTorch's operators in a rerun, and writes the history of the tensors that the failing one had.

Most of it is imported only once torch has been. tracer/session/operators.py has the answer's form.
"""
