"""The tensors and modules that were live at a fault, as far as the ledger's events refer to them."""

from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tracer.errors import LedgerError
from tracer.recorder.census import Holder, LiveArray, read_census
from tracer.session.addresses import AddressMap
from tracer.session.evidence import Evidence
from tracer.session.history import aligned_words
from tracer.session.ledger import Copy, Launch, Ledger, Memset
from tracer.session.places import is_users
from tracer.session.tensors import Sighting, Tensor

_MAX_UNUSED = 1_000


def add_census(evidence: Evidence, folder: Path, pid: int) -> None:
    """The ledger must have been read after the census was taken.

    An allocation that an earlier launch used, and that is live in the ledger, was then live all along.
    """
    try:
        census = read_census(folder, pid)
    except LedgerError as error:
        evidence.gaps.append(f"the tensors and modules: {error.problem}")
        return
    if census and evidence.ledger:
        evidence.tensors = list(_sightings(evidence, evidence.ledger, census.arrays))
        ran = {owner for owners in evidence.ledger.owners.values() for owner in owners.values()}
        ran |= {stack[0].owner or 0 for call in evidence.compiled.values() for stack in call.stacks}
        evidence.modules = {key: module for key, module in census.modules.items() if key in ran}


def _sightings(evidence: Evidence, ledger: Ledger, arrays: list[LiveArray]) -> Iterator[Sighting]:
    addresses, used, seen = AddressMap(evidence), _used_addresses(ledger), set[Tensor]()
    for tensor in _best_named_first(arrays):
        span, unnamed = tensor.span, replace(tensor, name=None, is_weight=False)
        is_used = bisect_left(used, span.start) < bisect_left(used, span.stop)
        # A stray host address may also have reached a kernel in a table of pointers.
        may_be_stray = tensor.device == "cpu" and tensor.library == "torch" and len(seen) < _MAX_UNUSED
        if unnamed in seen or not (is_used or may_be_stray):
            continue
        seen.add(unnamed)
        buffer = addresses.live_at(tensor.address)
        is_own = buffer is not None and (
            buffer.allocation.kind in ("tensor", "async")
            or (evidence.pools_off and tensor.device != "cpu" and tensor.library != "jax")
        )
        if buffer or tensor.device == "cpu":
            yield Sighting(tensor, buffer.allocation.number if buffer else None, is_pooled=not is_own)


def _used_addresses(ledger: Ledger) -> list[int]:
    arguments = {event.arguments for event in ledger.events if isinstance(event, Launch)}
    used = {word for given in arguments for word in aligned_words(given)}
    used |= {event.destination for event in ledger.events if isinstance(event, Copy | Memset)}
    return sorted(used | {event.source for event in ledger.events if isinstance(event, Copy)})


def _best_named_first(arrays: list[LiveArray]) -> list[Tensor]:
    """Weights, then what variables hold, then the rest."""
    holders = ((min(array.holders, key=_remoteness, default=None), array.tensor) for array in arrays)
    ranked = [
        ((0,), tensor)
        if tensor.name
        else ((1, *_remoteness(holder)), replace(tensor, name=holder.name))
        if holder
        else ((2,), tensor)
        for holder, tensor in holders
    ]
    return [tensor for _, tensor in sorted(ranked, key=lambda pair: pair[0])]


def _remoteness(holder: Holder) -> tuple[int, ...]:
    """PyTorch's own frames call everything `input` or `args[0]`."""
    is_vague = holder.name.startswith(("_", "args["))
    return is_vague, not is_users(holder.file), "/torch/" in holder.file, "[" in holder.name, holder.depth
