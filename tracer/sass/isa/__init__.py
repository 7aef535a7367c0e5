"""The instruction set: syntax, meaning and control flow."""
