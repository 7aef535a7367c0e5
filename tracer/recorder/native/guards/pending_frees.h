/* Guarded buffers that the program has freed, and that the GPU may still be using. */
#pragma once

#include "guards/guard.h"

typedef struct {
    Context *synchronised; /* after `ticket` was read */
    uint64_t ticket;
    bool thorough; /* ask about every buffer, not only the oldest */
    size_t busy;   /* counts the buffers whose streams have not reached their frees */
} Progress;

void pending_add(Guard *guard, Context *waits_in);
uint64_t pending_ticket(void);

/* False when there was nothing to release. */
bool pending_release_finished(Call *call, Progress *progress);

/* Wait, once and for a limited time, for each buffer that a launch's arguments point into, and release it. */
void pending_await_arguments(Call *call, const void *arguments, size_t size);

/* Count the buffers that the launch about to be made could use without a fault, each only once. */
void pending_count_exposed(void);

void pending_check_slack(Call *call, Context *context);
void pending_forget(Context *context);
