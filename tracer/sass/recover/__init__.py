"""Works back from a run and the real registers to the lane, the address and the writer."""
