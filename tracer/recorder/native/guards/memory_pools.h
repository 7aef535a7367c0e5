/* The driver's pools for stream-ordered allocation. */
#pragma once

#include "driver/functions.h"

/* The bytes of the guarded buffers that stand in for a pool's own, which its statistics must include. */
typedef struct {
    uint64_t used, most_used;
    CUmemoryPool pool;
    CUdevice device;
} PoolShare;

PoolShare *memory_pool_add(CUmemoryPool pool, CUdevice device);
PoolShare *memory_pool_find(CUmemoryPool pool);
void memory_pool_forget(CUmemoryPool pool);

/* NULL unless a guarded buffer on `device` can stand for one from `pool`: it is plain memory of that
 * device, with no size limit, and is not for export. A `pool` of NULL is the device's current one. */
PoolShare *memory_pool_share(CUmemoryPool pool, CUdevice device);

/* A NULL share is ignored. */
void memory_pool_count(PoolShare *share, int64_t change);
