/* Guarded buffers that the program has freed, and that the GPU may still be using. */
#pragma once

#include "guard.h"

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

/* Give `guard` a mapping that its own stream has freed, as the driver's pool would, however far the host
 * has run ahead of the GPU. */
bool pending_hand_on(Guard *guard);

void pending_check_slack(Call *call, Context *context);
void pending_forget(Context *context);
