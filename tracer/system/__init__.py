"""The machine that tracer runs on: processes, files, tools and job launchers."""
