/* The live allocations, each of which holds its own event and those that last wrote to it. */
#pragma once

#include "call.h"
#include "ranges.h"

typedef struct Buffer Buffer;

/* Log an allocation after the driver has made or refused it. `owner` is the context or module that
 * takes it along when it ends, if any. Returns the event's number. */
uint64_t buffers_allocated(Call *call, Allocation *draft, CUresult result, const void *owner);

/* Whether a buffer starts at the address, and whether one holds it. */
bool buffers_has(uint64_t address);
bool buffers_hold(uint64_t address);

/* The bytes from the address to the end of its buffer; 0 outside any. */
size_t buffers_room_at(uint64_t address);

/* Whether the driver is known to wait for the GPU as it frees this buffer. */
bool buffer_free_waits(const Buffer *buffer);

/* A free is logged before the driver sees it: afterwards, another thread may own the address. */
Buffer *buffers_freeing(Call *call, uint64_t address);
CUresult buffers_freed(Call *call, Buffer *buffer, CUresult result);

/* Log a free of every buffer that starts in [start, end), or that `owner` owns. */
void buffers_free_range(Call *call, uint64_t start, uint64_t end);
void buffers_free_owned(Call *call, const void *owner);

/* Keep the allocation at `address`, its last writers, and its free when that comes, for the rest of the run. */
void buffers_keep_for_good(Call *call, uint64_t address);

/* The rest is for the history's digest.
 * PyTorch's tensors are logged as they come, but become buffers, or cease to, only here. */
void buffers_catch_up(Event *event);

/* Let the live buffers that `event` may have written hold it, by the time that `finish` returns. */
void buffers_keep_writer(Event *event);
void buffers_finish_keeping(void);
