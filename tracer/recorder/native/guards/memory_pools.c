#include "guards/memory_pools.h"

#include <stdlib.h>

#include "base/table.h"
#include "ledger/store.h"

/* A share is never freed: its buffers may outlive the pool. */
PER_PROCESS Table shares;

PoolShare *memory_pool_find(CUmemoryPool pool) {
    store_lock();
    PoolShare *share = (PoolShare *)table_get(&shares, (uintptr_t)pool);
    store_unlock();
    return share;
}

PoolShare *memory_pool_add(CUmemoryPool pool, CUdevice device) {
    store_lock();
    PoolShare *share = (PoolShare *)table_get(&shares, (uintptr_t)pool);
    if (!share && (share = malloc(sizeof *share))) {
        *share = (PoolShare){.pool = pool, .device = device};
        table_put(&shares, (uintptr_t)pool, (uintptr_t)share);
    }
    store_unlock();
    return share;
}

PoolShare *memory_pool_share(CUmemoryPool pool, CUdevice device) {
    CUmemoryPool standard;
    if (!pool && REAL(cuDeviceGetMemPool)(&pool, device)) return NULL;
    PoolShare *share = memory_pool_find(pool);
    if (!share && !REAL(cuDeviceGetDefaultMemPool)(&standard, device) && standard == pool) share = memory_pool_add(pool, device);
    return share && share->device == device ? share : NULL;
}

void memory_pool_count(PoolShare *share, int64_t change) {
    if (!share) return;
    store_lock();
    share->most_used = larger(share->most_used, share->used += (uint64_t)change);
    store_unlock();
}

void memory_pool_forget(CUmemoryPool pool) {
    store_lock();
    table_remove(&shares, (uintptr_t)pool);
    store_unlock();
}
