"""Ways to get evidence: run and attach, autostep, compute-sanitizer, a core dump."""
