/* One guarded buffer, for the files that carry out guards.h. */
#pragma once

#include "base/ranges.h"
#include "guards/guards.h"
#include "guards/sites.h"

struct Guard {
    Range range;
    Mapping mapping;
    Context *context;    /* NULL once a stream-ordered buffer has outlived it */
    uint64_t allocation; /* its event's number */
    uint64_t waste;      /* the memory that the driver's own buffer would not have taken */
    PoolShare *pool;     /* set for a stream-ordered buffer */
    Site site;
    bool slack_is_poison;

    /* A buffer that is freed while the GPU may still use it waits for `done`, or else for the next
     * time that a free synchronises `waits_in`. While a stream-ordered one is live, `done` follows its poison. */
    Context *waits_in;
    CUevent done;
    uint64_t ticket;
    bool was_awaited;
    Guard *next;
};

Extent guard_extent(const Guard *guard);
void guard_make_live(Guard *guard);
void guard_check_slack(Call *call, Guard *guard);

/* For all the live guards of a context. */
void guard_check_live(Call *call, Context *context);
void guard_forget_live(Context *context);

/* Make `done` stand for what the stream has been given so far. Its context must be current. */
CUresult guard_mark_stream(Guard *guard, CUstream stream);

/* Count the memory of a guard that has got its mapping, until the guard ends. */
void guard_count_memory(Guard *guard, uint64_t waste);
uint64_t guard_waste_on(CUdevice device);
uint64_t guard_ordered_bytes_on(CUdevice device);

/* Each of these ends the guard. `release` is for a buffer that the GPU has finished with, and `discard` for
 * one whose context is gone. */
void guard_release(Call *call, Guard *guard);
void guard_discard(Guard *guard);
