"""Ties a DataLoader's batches to their samples, across its worker processes.

A worker keeps the tape of its latest batches, and walks it when the failing process asks.
"""

import functools
import json
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import count
from types import FrameType
from typing import Any

from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.data import Subset, dataloader
from torch.utils.data._utils import fetch, worker

from tracer_guest.lines import record
from tracer_guest.operators import flaws, request, sites, tape
from tracer_guest.operators.history import History
from tracer_guest.operators.origins import Batch, Collating, Sample, leaves
from tracer_guest.operators.safety import harmless
from tracer_guest.operators.sites import Progress, Site
from tracer_guest.operators.steps import Describer, Step
from tracer_guest.operators.tape import Call, Index, Seen

_STAMP, _BATCH = "tracer's stamp", "tracer's batch"
_BATCHES_KEPT = 32
_POLL_SECONDS, _PATIENCE_SECONDS = 0.05, 5
_GIVING = ("__getitem__", "__getitems__", "__iter__", "__next__", "get")

_fetches = count()
_questions = count()
_kept: deque[tuple[str, int, list[Seen]]] = deque(maxlen=_BATCHES_KEPT)


def install() -> None:
    record.on_return.append(_note_sample)
    for fetcher in (fetch._MapDatasetFetcher, fetch._IterableDatasetFetcher):
        fetcher.fetch = _fetching(fetcher.fetch)
    iterator = dataloader._BaseDataLoaderIter
    iterator.__next__ = _handing_over(iterator.__next__)


def _tensors(content: Any) -> list[tuple[str, Any]]:
    return [(member, leaf) for member, leaf in leaves(content) if tape.is_plain(leaf)]


def _fetching(original: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @functools.wraps(original)
    def fetch_samples(fetcher: Any, indices: Any) -> Any:
        is_for_another_process = sys._getframe(1).f_code is worker._worker_loop.__code__
        Progress.in_worker |= is_for_another_process
        collate, rows = fetcher.collate_fn, 1
        returns = _local.returns = dict[int, Site]()

        def collate_samples(content: Any) -> Any:
            nonlocal rows
            _local.returns = None
            with _disable_current_modes(), harmless():
                Collating.samples = _samples(fetcher, indices, content, returns)
                rows = len(Collating.samples)
            return collate(content)

        fetcher.collate_fn = collate_samples
        try:
            batch = original(fetcher, indices)
        finally:
            fetcher.collate_fn, Collating.samples, _local.returns = collate, None, None
        _local.stamp = stamp = f"{os.getpid()}.{next(_fetches)}"
        with _disable_current_modes(), harmless():
            _keep(stamp, batch, rows)
        if is_for_another_process and not any(thread.name == _STAMP for thread in threading.enumerate()):
            threading.Thread(target=_serve, name=_STAMP, daemon=True).start()
        return {_STAMP: stamp, _BATCH: batch} if is_for_another_process else batch

    return fetch_samples


class _Local(threading.local):
    stamp = ""  # of this thread's last fetch
    returns: dict[int, Site] | None = (
        None  # during one, where the user's dataset returned each sample, by its id
    )


_local = _Local()


def _note_sample(frame: FrameType, content: object) -> None:
    returns = _local.returns
    if returns is not None and frame.f_code.co_name in _GIVING and id(content) not in returns:
        with harmless():
            frames = sites.outwards(frame)
            returns[id(content)] = Site(sites.lines_of(frames), frames=sites.numbers_in(frames[:1]))


def _samples(fetcher: Any, indices: Any, content: Any, returns: dict[int, Site]) -> list[Sample]:
    is_list = fetcher.auto_collation and isinstance(content, list) and len(content) == len(indices)
    samples = []
    for index, row in zip(indices, content, strict=True) if is_list else [(indices, content)]:
        dataset = fetcher.dataset
        while isinstance(dataset, Subset) and type(index) is int:
            dataset, index = dataset.dataset, int(dataset.indices[index])
        index = index if type(index) in (int, str) else None
        site = returns.get(id(row)) or Site([])
        samples.append(Sample(index, site, row))
        for member, tensor in _tensors(row):
            seen = tape.see(tensor)
            if seen.shaper and isinstance(seen.shaper.origin, Sample):  # in an earlier epoch
                seen.shaper = seen.shaper.inputs[0].shaper
            call = Call("", site, None, {"self": seen}, True, Sample(index, site, None, member))
            tape.add_view(call, tensor)
            tape.keep(call, [])
    return samples


def _keep(stamp: str, batch: Any, rows: int) -> None:
    kept = []
    for _, tensor in _tensors(batch):
        kept.append(seen := tape.see(tensor))
        flaws.confirm(tensor, seen)
        if seen.is_integer:
            tape.read(tensor, seen)
    _kept.append((stamp, rows, kept))


def _handing_over(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(original)
    def next_batch(iterator: Any) -> Any:
        _local.stamp = ""
        batch = original(iterator)
        stamp = _local.stamp
        if type(batch) is dict and _STAMP in batch:
            stamp, batch = batch[_STAMP], batch[_BATCH]
        Progress.batch = iterator._num_yielded - 1
        with _disable_current_modes(), harmless():
            site = sites.site_of("DataLoader", sites.open_frames())
            for ordinal, (_, tensor) in enumerate(_tensors(batch)):
                call = Call("DataLoader", site, origin=Batch(stamp, ordinal))
                result = tape.add_result(call, tensor)
                if result.is_integer:
                    tape.read(tensor, result)
                else:
                    flaws.check(call, tensor, result, [])
                tape.keep(call, [result])
        return batch

    return next_batch


def _answer(stamp: str, ordinal: int, at: Index) -> Step | None:
    for kept, rows, tensors in list(_kept):
        if kept == stamp and ordinal < len(tensors) and len(tensors[ordinal].shape) == len(at):
            return History(Describer()).in_batch(tensors[ordinal], at, rows)
    return None


def _serve() -> None:
    while True:
        time.sleep(_POLL_SECONDS)
        for question in request.FOLDER.glob(f"question.{os.getpid()}.*"):
            reply, stamp, ordinal, at = json.loads(question.read_bytes())
            question.unlink()
            with _disable_current_modes(), harmless():
                request.write(reply, [_answer(stamp, ordinal, tuple(at)), record.described()])


def ask_worker(batch: Batch, at: Index) -> Step | None:
    """None if it has ended, or has forgotten the batch."""
    pid = batch.stamp.partition(".")[0]
    if pid in ("", str(os.getpid())):
        return _answer(batch.stamp, batch.ordinal, at)
    reply = request.FOLDER / f"reply.{threading.get_native_id()}.{next(_questions)}"
    # Each thread that meets the fault asks, such as the one that pins memory.
    request.write(f"question.{pid}.{threading.get_native_id()}", [reply.name, batch.stamp, batch.ordinal, at])
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not reply.exists() and os.path.exists(f"/proc/{pid}") and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    step: Step | None
    step, lines = json.loads(reply.read_bytes()) if reply.exists() else (None, [])
    record.add_workers(lines)
    return step
