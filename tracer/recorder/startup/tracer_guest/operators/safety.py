"""Keeps the record from disturbing the program, and tells when the GPU has failed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from tracer_guest.operators import request


class Capture:
    """While a CUDA graph is captured, nothing may wait for the GPU or read it."""

    calls: list[Any] | None = None


@contextmanager
def harmless() -> Iterator[None]:
    """A mistake of ours costs some history, and not the run."""
    try:
        with torch._C.DisableTorchFunction(), torch.no_grad():
            yield
    except Exception:
        if not has_failed():
            request.write_problem()


def has_failed() -> bool:
    """Waits for this thread's stream."""
    if Capture.calls is None and torch.cuda.is_initialized():
        try:
            torch.cuda.current_stream().synchronize()
        except RuntimeError:
            return True
    return False
