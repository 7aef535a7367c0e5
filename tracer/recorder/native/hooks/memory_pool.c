/* The driver's pools, whose statistics and access rights must cover the guarded buffers that stand in for theirs. */
#include "guards/guards.h"
#include "ledger/store.h"

HOOK(cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *properties), (pool, properties)) {
    CUresult result = real(pool, properties);
    if (result == CUDA_SUCCESS && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED && !properties->handleTypes &&
        properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && !properties->maxSize && !properties->usage)
        memory_pool_add(*pool, properties->location.id);
    return result;
}

HOOK(cuMemPoolDestroy, (CUmemoryPool pool), (pool)) {
    memory_pool_forget(pool);
    return real(pool);
}

HOOK(cuMemPoolSetAccess, (CUmemoryPool pool, const CUmemAccessDesc *access, size_t count), (pool, access, count)) {
    CUresult result = real(pool, access, count);
    PoolShare *share = result ? NULL : memory_pool_find(pool);
    CUmemoryPool standard;
    for (CUdevice device = 0; !result && !share && !REAL(cuDeviceGetDefaultMemPool)(&standard, device); device++)
        if (standard == pool) share = memory_pool_add(pool, device);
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
    const PoolShare *share = result ? NULL : memory_pool_find(pool);
    store_lock();
    if (share && is_current_size(attribute)) *(cuuint64_t *)value += share->used;
    if (share && (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH || attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH))
        *(cuuint64_t *)value += share->most_used;
    store_unlock();
    return result;
}

HOOK(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value), (pool, attribute, value)) {
    CUresult result = real(pool, attribute, value);
    PoolShare *share = result ? NULL : memory_pool_find(pool);
    store_lock();
    if (share && attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) share->most_used = share->used;
    store_unlock();
    return result;
}
