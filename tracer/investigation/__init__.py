"""Runs of a program, and the choice of further passes."""
