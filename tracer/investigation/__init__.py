"""Runs of a program, the choice of further passes, and the saving and replaying of their sessions."""
