/* The window of recent events, and the digest that empties it. */
#pragma once

#include "base/process.h"
#include "ledger/layout.h"

/* With the store's lock, which it may first let go of for a while: number a draft and copy it into the ledger.
 * The caller holds a pending event. Any other is good until the lock is let go again. */
Event *history_add(const Event *draft, size_t size);

/* From now on the digest gives each event to the bounds check soon after it is added. */
void history_start_following(void);

/* The process is ending: wait a moment for the digest to reach the last event. Safe in a signal handler. */
void history_finish_following(void);

/* No digest runs between these two. Pause before taking the store's lock. */
void history_pause(void);
void history_resume(void);

/* While paused, and with the store's lock: each event in the window, oldest first. */
void history_visit(void (*visit)(Event *));
