"""What is known of the last writer of some bytes of GPU memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from tracer.graph.scope import Scope
from tracer.sass.results import Access, SkippedStore, StoreSite
from tracer.session.addresses import Buffer
from tracer.session.ledger import Copy, Launch, Memset
from tracer.session.observed import HostWatch


@dataclass(frozen=True, kw_only=True)
class Writing:
    """`earlier` is the writer of a device copy's source, or the one that a candidate may have left alone."""

    kind: Literal["copy", "memset", "kernel", "nothing", "initial", "unknown"]
    buffer: Buffer | None = None
    address: int = 0
    event: Copy | Memset | Launch | None = None
    scope: Scope | None = None
    candidate: bool = False  # it could have written them, and was not shown to
    is_observed: bool = False  # a watched rerun saw the bytes change in this call
    is_stray: bool = False  # and the kernel was given no pointer into the buffer
    sites: tuple[StoreSite, ...] = ()
    store: Access | None = None  # the very store, when re-execution found it
    earlier: Writing | None = None
    inputs: tuple[Writing, ...] = ()  # the writers of what a kernel with no code was given
    skipped: tuple[Writing, ...] = ()  # kernels that store to the buffer, but not to these bytes
    passed_by: SkippedStore | None = None  # the thread whose element it is, when that stored nothing
    operator: str | None = None  # the framework's call that made the whole array
    moved: bool = False  # that operator took the value from its input, and did not compute it
    nearest_fill: Copy | Memset | None = None  # of bytes never written: a call that filled others beside them
    overwriter: Copy | Memset | None = None  # a later call that may have run before the read
    variable: str | None = None  # the __device__ or __constant__ variable that has its initial value
    host_watch: HostWatch | None = None  # of a copy from the host
    poisoned: bool = False
    reason: str = ""
