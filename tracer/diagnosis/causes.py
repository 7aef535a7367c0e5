"""The names that a verdict can have."""

from typing import Literal

Confidence = Literal["confirmed", "likely", "unknown"]
Cause = Literal[
    "allocation-too-small",
    "index-out-of-range",
    "index-overflow",
    "bad-index-data",
    "uninitialized-data",
    "use-after-free",
    "host-pointer",
    "null-pointer",
    "failed-allocation",
    "device-heap-exhausted",
    "misaligned-cast",
    "shared-out-of-range",
    "local-out-of-range",
    "stack-overflow",
    "device-assert",
    "stream-race",
    "thread-race",
    "unknown",
]
