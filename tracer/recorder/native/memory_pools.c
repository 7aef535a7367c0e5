#include "memory_pools.h"

#include <stdlib.h>

#include "guards.h"
#include "store.h"
#include "table.h"

/* A share is never freed: its buffers may outlive the pool. */
PER_PROCESS Table shares;

static PoolShare *find(CUmemoryPool pool) {
    store_lock();
    PoolShare *share = (PoolShare *)table_get(&shares, (uintptr_t)pool);
    store_unlock();
    return share;
}

static PoolShare *add(CUmemoryPool pool, CUdevice device) {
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
    PoolShare *share = find(pool);
    if (!share && !REAL(cuDeviceGetDefaultMemPool)(&standard, device) && standard == pool) share = add(pool, device);
    return share && share->device == device ? share : NULL;
}

void memory_pool_count(PoolShare *share, int64_t change) {
    if (!share) return;
    store_lock();
    share->most_used = larger(share->most_used, share->used += (uint64_t)change);
    store_unlock();
}

HOOK(cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *properties), (pool, properties)) {
    CUresult result = real(pool, properties);
    if (result == CUDA_SUCCESS && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED && !properties->handleTypes &&
        properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && !properties->maxSize && !properties->usage)
        add(*pool, properties->location.id);
    return result;
}

HOOK(cuMemPoolDestroy, (CUmemoryPool pool), (pool)) {
    store_lock();
    table_remove(&shares, (uintptr_t)pool);
    store_unlock();
    return real(pool);
}

HOOK(cuMemPoolSetAccess, (CUmemoryPool pool, const CUmemAccessDesc *access, size_t count), (pool, access, count)) {
    CUresult result = real(pool, access, count);
    PoolShare *share = result ? NULL : find(pool);
    CUmemoryPool standard;
    for (CUdevice device = 0; !result && !share && !REAL(cuDeviceGetDefaultMemPool)(&standard, device); device++)
        if (standard == pool) share = add(pool, device);
    for (size_t i = 0; share && i < count; i++)
        if (access[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE && access[i].flags)
            guards_add_peer(share->device, access[i].location.id);
    return result;
}

static bool is_current_size(CUmemPool_attribute attribute) {
    return attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT || attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
}

HOOK(cuMemPoolGetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value), (pool, attribute, value)) {
    CUresult result = real(pool, attribute, value);
    const PoolShare *share = result ? NULL : find(pool);
    store_lock();
    if (share && is_current_size(attribute)) *(cuuint64_t *)value += share->used;
    if (share && (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH || attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH))
        *(cuuint64_t *)value += share->most_used;
    store_unlock();
    return result;
}

HOOK(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value), (pool, attribute, value)) {
    CUresult result = real(pool, attribute, value);
    PoolShare *share = result ? NULL : find(pool);
    store_lock();
    if (share && attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) share->most_used = share->used;
    store_unlock();
    return result;
}
