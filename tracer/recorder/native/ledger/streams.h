/* What is kept about each of the program's streams, while a debugger is armed. */
#pragma once

#include <pthread.h>

#include "ledger/contexts.h"

enum { PACE_MARKERS = 7 };

typedef struct {
    uint64_t context_life;
    uint64_t unprobed_in; /* the context's epoch, while a fault in the last launch could stay latched */
    pthread_mutex_t pace_lock;
    uint64_t entries, turns;
    CUevent markers[PACE_MARKERS];
} Stream;

/* NULL without a context or an armed debugger. */
Stream *stream_in(Context *context, CUstream handle);

void stream_destroyed(Context *context, CUstream handle);

static inline bool stream_is_legacy(CUstream handle) { return !handle || handle == CU_STREAM_LEGACY; }
