/* The poison in a fresh buffer, and in the slack: the mapped bytes just beside it. The buffer's context
 * must be current. */
#pragma once

#include "calls/call.h"
#include "ledger/contexts.h"

typedef struct {
    uint64_t start, end;
    Placement place;
    uint64_t allocation; /* its event's number */
} Extent;

/* True once the poison is in place, and so ahead of the program's work on every stream. Otherwise the
 * fill may still be queued. */
bool poison_fill(Context *context, const Extent *buffer);

/* Fill it in one of the program's own streams. */
bool poison_queue(CUstream stream, const Extent *buffer);

/* Log the first run of slack that has lost its poison, if there is one. */
bool poison_check_slack(Call *call, Context *context, const Extent *buffer);
