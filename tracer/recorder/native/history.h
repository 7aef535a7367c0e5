/* Which events stay in the ledger. An event stays while anything holds it: the window of recent events,
 * a shelf, a live buffer, a graph, or the call that is still in the driver. NULL events are ignored. */
#pragma once

#include "layout.h"
#include "process.h"

typedef enum { SHELF_FREES, SHELF_TENSOR_FREES, SHELF_RARE, SHELF_COUNT } Shelf;

/* With the store's lock, which it may first let go of for a while: number a draft and copy it into the ledger.
 * The caller holds a pending event. Any other is good until the lock is let go again. */
Event *history_add(const Event *draft, size_t size);

/* Hold an event until enough others have been put on the same shelf. The tensors' shelf is the digest's own,
 * and the others need the store's lock. */
void history_shelve(Shelf shelf, Event *event);

Event *history_hold(Event *event);
void history_release(Event *event);

/* From now on the digest gives each event to the bounds check soon after it is added. */
void history_start_following(void);

/* The process is ending: wait a moment for the digest to reach the last event. Safe in a signal handler. */
void history_finish_following(void);

/* No digest runs between these two. Pause before taking the store's lock. */
void history_pause(void);
void history_resume(void);

/* While paused, and with the store's lock: each event in the window, oldest first. */
void history_visit(void (*visit)(Event *));
