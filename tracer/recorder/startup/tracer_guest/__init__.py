"""Code that runs in the program's own Python, which may be old and has no tracer."""
