#include "history.h"

#include <string.h>

#include "buffers.h"
#include "store.h"

enum { WINDOW_EVENTS = 16384, WINDOW_BYTES = 16 << 20 };

/* Frees are shelved in pairs with their allocations, so those capacities are even. */
static const size_t shelf_capacity[SHELF_COUNT] = {[SHELF_FREES] = 4096, [SHELF_TENSOR_FREES] = 2048, [SHELF_RARE] = 512};

typedef struct {
    Event **events;
    size_t added, removed;
} Queue;

PER_PROCESS Queue window, shelves[SHELF_COUNT];
PER_PROCESS size_t window_bytes;

Event *history_hold(Event *event) {
    if (event) ADD(event->holders, 1);
    return event;
}

void history_release(Event *event) {
    if (event && !ADD(event->holders, -1u)) store_give_back(event);
}

void history_release_unlocked(Event *event) {
    if (!event || ADD(event->holders, -1u)) return;
    store_lock();
    store_give_back(event);
    store_unlock();
}

/* An old event has left the processor's caches, and its head may straddle two lines. */
static void prefetch(const Event *event) {
    if (!event) return;
    __builtin_prefetch(event, 1);
    __builtin_prefetch(&event->holders, 1);
}

static bool has_storage(Queue *queue, size_t capacity) {
    return queue->events || (queue->events = map_pages(capacity * sizeof(Event *)));
}

/* Writers are matched to buffers only now, when most short-lived buffers are gone already. */
static void retire_oldest(void) {
    Event *oldest = window.events[window.removed++ % WINDOW_EVENTS];
    prefetch(window.events[(window.removed + 1) % WINDOW_EVENTS]);
    window_bytes -= store_block_size(oldest);
    buffers_keep_writer(oldest);
    history_release(oldest);
}

static Event *take_block(size_t size) {
    if (!has_storage(&window, WINDOW_EVENTS)) return NULL;
    while (window.added - window.removed == WINDOW_EVENTS || window_bytes > WINDOW_BYTES) retire_oldest();
    Event *block = store_take(size);
    /* On a full disk, the latest events are worth more than the oldest. */
    for (int tries = 0; !block && tries < 64 && window.added - window.removed > 256; tries++) {
        retire_oldest();
        block = store_take(size);
    }
    return block;
}

Event *history_add(const Event *draft, size_t size) {
    Header *header = store_header();
    STORE(header->events, header->events + 1);
    Event *event = take_block(size);
    if (!event) return NULL;
    memcpy((char *)event + 1, (const char *)draft + 1, size - 1);
    event->number = header->events;
    event->holders = 2;
    STORE(event->type, draft->type);
    window.events[window.added++ % WINDOW_EVENTS] = event;
    window_bytes += store_block_size(event);
    return event;
}

void history_visit_window(void (*visit)(Event *)) {
    for (size_t i = window.removed; i < window.added; i++) visit(window.events[i % WINDOW_EVENTS]);
}

void history_shelve(Shelf shelf, Event *event) {
    Queue *queue = &shelves[shelf];
    if (!event || !has_storage(queue, shelf_capacity[shelf])) return;
    Event **place = &queue->events[queue->added++ % shelf_capacity[shelf]];
    history_release(*place);
    *place = history_hold(event);
    prefetch(queue->events[(queue->added + 1) % shelf_capacity[shelf]]);
}
