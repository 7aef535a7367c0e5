"""The stores of earlier kernels, found by re-executing them within one budget."""

from __future__ import annotations

from typing import Any

from tracer import sass
from tracer.graph.records import Records
from tracer.graph.scope import Scope
from tracer.sass.results import Access, SkippedStore, StoreSite
from tracer.session.addresses import Buffer
from tracer.session.code import Function
from tracer.session.memory import Memory

# In instructions, for one search and for all of a fault's. Past that, a kernel is only a candidate.
_STORE_BUDGET, _ALL_STORES_BUDGET = 14_000, 16_000


class KernelStores:
    def __init__(self, records: Records) -> None:
        self._records, self._evidence = records, records.evidence
        self._budgets = dict.fromkeys((False, True), _ALL_STORES_BUDGET)  # by whether the writer was observed

    def sites_for(
        self, scope: Scope, function: Function, buffer: Buffer | None, address: int
    ) -> tuple[StoreSite, ...]:
        sites = self._records.store_sites(function, pointers_into(buffer, scope))
        if variable := self._evidence.code.global_at(address):
            sites += sass.store_sites(self._evidence.code, function, variable=variable.address)
        return tuple(dict.fromkeys(sites))

    def find(
        self,
        scope: Scope,
        kernel: Function,
        address: int,
        size: int,
        value: int | None,
        is_observed: bool = False,
        **where: Any,
    ) -> Access | SkippedStore | None:
        def spend(instructions: int) -> bool:
            self._budgets[is_observed] -= instructions
            return self._budgets[is_observed] > 0

        if self._budgets[is_observed] <= 0:
            return None
        is_own_launch = scope.launch is not None and not scope.replay and not where
        memory = self._records.observations.memory_before(scope.moment or 0) if is_own_launch else None
        outcome = sass.find_store(
            relaunch_of(self._records, scope, kernel, memory),
            self._evidence,
            self._records.addresses_at(scope.moment),
            address=address,
            size=size,
            budget=min(_STORE_BUDGET, self._budgets[is_observed]),
            spend=spend,
            **where,
        )
        # Its inputs may have changed since, so a store counts only if it gives the bytes that were read.
        store = outcome if isinstance(outcome, Access) else None
        stored = store.stored.value if store and store.stored and store.size == size else None
        differs = stored is not None and value is not None and (stored - value) % (1 << 8 * size)
        return None if differs else outcome


def relaunch_of(
    records: Records, scope: Scope, kernel: Function, memory: Memory | None = None
) -> sass.Relaunch:
    shared_bytes = scope.launch.shared_bytes if scope.launch else 0
    code, memory = records.evidence.code, memory or records.memory
    return sass.Relaunch(code, memory, kernel, scope.grid, scope.block, scope.arguments, shared_bytes)


def pointers_into(buffer: Buffer | None, scope: Scope) -> dict[int, int]:
    return {at: word for at, word in scope.words(8).items() if buffer and buffer.start <= word <= buffer.end}
