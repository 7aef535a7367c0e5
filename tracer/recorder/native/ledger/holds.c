#include "ledger/holds.h"

#include "ledger/store.h"

/* Frees are shelved in pairs with their allocations. Each capacity is a power of two. */
static const size_t shelf_capacity[SHELF_COUNT] = {[SHELF_FREES] = 4096, [SHELF_TENSOR_FREES] = 2048, [SHELF_RARE] = 512};

DIGEST_STATE struct {
    _Alignas(CACHE_LINE) Event **events;
    size_t added;
} shelves[SHELF_COUNT];

Event *event_hold(Event *event) {
    if (event) ADD(event->holders, 1);
    return event;
}

void event_release(Event *event) {
    if (event && !ADD(event->holders, -1u)) store_give_back(event);
}

void event_shelve(Shelf shelf, Event *event) {
    size_t capacity = shelf_capacity[shelf];
    if (!event || !(shelves[shelf].events || (shelves[shelf].events = map_pages(capacity * sizeof event)))) return;
    Event **place = &shelves[shelf].events[shelves[shelf].added++ & (capacity - 1)];
    event_release(*place);
    *place = event_hold(event);
    prefetch_for_writing(shelves[shelf].events[(shelves[shelf].added + 3) & (capacity - 1)]);
}
