"""Watched reruns: from questions to the recorder's orders, and from its answers to evidence."""
