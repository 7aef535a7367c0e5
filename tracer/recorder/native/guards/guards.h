/* Guarded buffers: each lies at one end of a mapping of its own, against addresses that fault. */
#pragma once

#include "guards/mappings.h"
#include "guards/memory_pools.h"
#include "guards/poison.h"

typedef struct Guard Guard;

typedef struct {
    Extent extent;
    CUcontext context; /* NULL for a stream-ordered buffer, as the driver has it */
    CUmemoryPool pool; /* NULL for any other */
    Mapping mapping;
} GuardedRange;

/* Place and log the allocation that `draft` describes, and fill in its address. When this returns false
 * the driver must make the allocation, and `why_not` is the reason to count, or NULL. `pool` is for
 * a stream-ordered allocation. */
bool guards_allocate(Call *call, Allocation *draft, PoolShare *pool, const char **why_not);

/* Map and log a guarded buffer of another process, which lies there as `original` says. */
CUresult guards_import(Call *call, const Extent *original, int descriptor, CUdeviceptr *address);

/* Take a live buffer that starts at `address` out of the guards' hands, to be given to one of the two
 * functions that follow. They return what the driver's own free would. */
Guard *guards_take(uint64_t address);
CUresult guards_free(Call *call, Guard *guard);
CUresult guards_free_in_order(Call *call, Guard *guard);

/* The live guarded buffer that holds `address`. */
bool guards_find(uint64_t address, GuardedRange *found);

/* Give back all the memory that no live buffer needs. False when there was none. `patiently` waits for
 * the streams that still use freed buffers. */
bool guards_make_room(Call *call, bool patiently);

/* Say so, once, if an allocation of `size` bytes might have succeeded without guards. */
void guards_explain_refusal(size_t size);

void guards_add_peer(CUdevice device, CUdevice peer);

/* Unmap the freed buffers that their streams have finished with. A launch whose arguments point into one
 * that is still in use waits for it, so that it faults. */
void guards_before_launch(Call *call, const void *arguments, size_t size);

/* Check the slack of the live buffers of a context whose work has finished. */
void guards_check(Call *call, Context *context);

/* The context has been destroyed, and its buffers go with it. */
void guards_forget(Context *context);
