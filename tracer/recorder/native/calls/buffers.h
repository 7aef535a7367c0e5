/* Logs allocations and frees, and keeps the live buffers in step. */
#pragma once

#include "calls/call.h"
#include "ledger/live_buffers.h"

/* Log an allocation after the driver has made or refused it. `owner` is the context or module that
 * takes it along when it ends, if any. Returns the event's number. */
uint64_t buffers_allocated(Call *call, Allocation *draft, CUresult result, const void *owner);

/* A free is logged before the driver sees it: afterwards, another thread may own the address. */
Buffer *buffers_freeing(Call *call, uint64_t address);
CUresult buffers_freed(Call *call, Buffer *buffer, CUresult result);

/* Log a free of every buffer that starts in [start, end), or that `owner` owns. */
void buffers_free_range(Call *call, uint64_t start, uint64_t end);
void buffers_free_owned(Call *call, const void *owner);

/* Keep the allocation at `address`, its last writers, and its free when that comes, for the rest of the run. */
void buffers_keep_for_good(Call *call, uint64_t address);
