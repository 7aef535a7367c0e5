"""Starting a program, waiting for its faults, and letting it go on or end."""
