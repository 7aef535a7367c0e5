#include "history.h"

#include <string.h>

#include "buffers.h"
#include "store.h"
#include "watches/plan.h"

enum { WINDOW_EVENTS = 24576, WINDOW_BYTES = 16 << 20 };

/* Frees are shelved in pairs with their allocations, so those capacities are even. */
static const size_t shelf_capacity[SHELF_COUNT] = {[SHELF_FREES] = 4096, [SHELF_TENSOR_FREES] = 2048, [SHELF_RARE] = 512};

typedef struct {
    Event **events;
    size_t added, removed;
} Queue;

PER_PROCESS Queue window, shelves[SHELF_COUNT];
PER_PROCESS size_t window_bytes, caught_up;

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

static bool has_storage(Queue *queue, size_t capacity) {
    return queue->events || (queue->events = map_pages(capacity * sizeof(Event *)));
}

/* An old event has left the processor's caches, so one a little ahead is fetched meanwhile. */
static void visit_window(size_t first, size_t end, void (*visit)(Event *)) {
    for (size_t i = first; i < end; i++) {
        const char *ahead = (const char *)window.events[smaller(i + 8, end - 1) % WINDOW_EVENTS];
        __builtin_prefetch(ahead, 1);
        __builtin_prefetch(ahead + 64, 1);
        visit(window.events[i % WINDOW_EVENTS]);
    }
}

static void keep_writers_until(size_t end) {
    visit_window(caught_up, window.added, buffers_catch_up);
    caught_up = window.added;
    visit_window(window.removed, end, buffers_keep_writer);
    buffers_finish_keeping();
}

void history_keep_writers(void) { keep_writers_until(window.added); }

static void leave_window(Event *event) {
    window_bytes -= store_block_size(event);
    history_release(event);
}

/* Writers are matched to buffers only now, when most short-lived buffers are gone already. Doing many at
 * once is several times cheaper: between two of the program's calls, none of our data stays in cache. */
static void retire_oldest(size_t count) {
    size_t end = window.removed + count;
    keep_writers_until(end);
    visit_window(window.removed, end, leave_window);
    window.removed = end;
}

static Event *take_block(size_t size) {
    if (!has_storage(&window, WINDOW_EVENTS)) return NULL;
    size_t length = window.added - window.removed;
    if (length == WINDOW_EVENTS || window_bytes > WINDOW_BYTES) retire_oldest(length / 3);
    Event *block = store_take(size);
    /* On a full disk, the latest events are worth more than the oldest. */
    if (!block && window.added - window.removed > 256) retire_oldest(64);
    return block ? block : store_take(size);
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
    if (settings()->watches) plan_match(event);
    return event;
}

void history_shelve(Shelf shelf, Event *event) {
    Queue *queue = &shelves[shelf];
    if (!event || !has_storage(queue, shelf_capacity[shelf])) return;
    Event **place = &queue->events[queue->added++ % shelf_capacity[shelf]];
    history_release(*place);
    *place = history_hold(event);
    __builtin_prefetch(queue->events[(queue->added + 3) % shelf_capacity[shelf]], 1);
}
