"""Follows PyTorch's operators in a rerun, and writes the history of the tensors that the failing one had.

It is imported only once the program has imported torch. tracer/session/operators.py has the answer's form.
"""
