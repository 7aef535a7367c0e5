/* An event stays in the ledger while anything holds it: the window of recent events, a shelf, a live buffer,
 * a graph, or the call that is still in the driver. NULL events are ignored. */
#pragma once

#include "ledger/layout.h"

typedef enum { SHELF_FREES, SHELF_TENSOR_FREES, SHELF_RARE, SHELF_COUNT } Shelf;

/* Hold an event until enough others have been put on the same shelf. The tensors' shelf is the digest's own,
 * and the others need the store's lock. */
void event_shelve(Shelf shelf, Event *event);

Event *event_hold(Event *event);
void event_release(Event *event);
