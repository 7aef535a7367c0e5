"""Runs a warp forwards, and keeps what made each value."""
