"""Runs the bounds check beside a program, in a process of its own, and turns what it finds into evidence."""
