#include "memory_pools.h"

#include "guards.h"
#include "store.h"
#include "table.h"

enum { NO_DEVICE = -1 };

PER_PROCESS Table plain_pools; /* the device, plus one */

static CUdevice device_of(CUmemoryPool pool) {
    store_lock();
    CUdevice device = (CUdevice)table_get(&plain_pools, (uintptr_t)pool) - 1;
    store_unlock();
    CUmemoryPool standard;
    for (CUdevice next = 0; device == NO_DEVICE && !REAL(cuDeviceGetDefaultMemPool)(&standard, next); next++)
        if (standard == pool) device = next;
    return device;
}

bool memory_pool_is_plain(CUmemoryPool pool, CUdevice device) {
    CUmemoryPool standard;
    if (!pool && REAL(cuDeviceGetMemPool)(&pool, device)) return false;
    if (!REAL(cuDeviceGetDefaultMemPool)(&standard, device) && standard == pool) return true;
    store_lock();
    bool plain = table_get(&plain_pools, (uintptr_t)pool) == (uint64_t)device + 1;
    store_unlock();
    return plain;
}

HOOK(cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *properties), (pool, properties)) {
    CUresult result = real(pool, properties);
    if (result == CUDA_SUCCESS && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED && !properties->handleTypes &&
        properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE && !properties->maxSize && !properties->usage) {
        store_lock();
        table_put(&plain_pools, (uintptr_t)*pool, (uint64_t)properties->location.id + 1);
        store_unlock();
    }
    return result;
}

HOOK(cuMemPoolDestroy, (CUmemoryPool pool), (pool)) {
    store_lock();
    table_remove(&plain_pools, (uintptr_t)pool);
    store_unlock();
    return real(pool);
}

HOOK(cuMemPoolSetAccess, (CUmemoryPool pool, const CUmemAccessDesc *access, size_t count), (pool, access, count)) {
    CUresult result = real(pool, access, count);
    CUdevice device = result ? NO_DEVICE : device_of(pool);
    for (size_t i = 0; device != NO_DEVICE && i < count; i++)
        if (access[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE && access[i].flags)
            guards_add_peer(device, access[i].location.id);
    return result;
}
