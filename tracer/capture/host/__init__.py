"""Evidence from the host's side: recorded calls, variables, tensors and source files."""
