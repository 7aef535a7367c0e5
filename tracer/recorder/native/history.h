/* Which events stay in the ledger. An event stays while anything holds it: the window of recent events,
 * a shelf, a live buffer, a graph, or the call that is still in the driver.
 * Everything here needs the store's lock, except where it says otherwise. NULL events are ignored. */
#pragma once

#include "layout.h"
#include "process.h"

typedef enum { SHELF_FREES, SHELF_TENSOR_FREES, SHELF_RARE, SHELF_COUNT } Shelf;

/* Number a draft and copy it into the ledger. The caller holds the result. */
Event *history_add(const Event *draft, size_t size);

/* Hold an event until enough others have been put on the same shelf. */
void history_shelve(Shelf shelf, Event *event);

/* Let the live buffers hold their writers now, and not only as those leave the window. */
void history_keep_writers(void);

Event *history_hold(Event *event);
void history_release(Event *event);
void history_release_unlocked(Event *event);
