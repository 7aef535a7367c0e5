"""The ways to show a Finding: terminal, JSON, HTML and the other formats."""
