#include "ledger/orderings.h"

#include <string.h>

#include "base/table.h"
#include "ledger/store.h"

enum { RING_LENGTH = 16384 };

HOT_STATE Ordering **ring;
HOT_STATE uint64_t in_ring, serial, records;
PER_PROCESS Table by_stream;

static Ordering *new_block(void) { return store_take(&(size_t){sizeof(Ordering)}); }

static void fill(Ordering *block, const Event *head, OrderingKind kind, uint64_t marker) {
    STORE(block->event.type, 0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    memcpy((char *)block + 1, (const char *)head + 1, sizeof *head - 1);
    block->event.number = ++serial;
    block->after = store_header()->events;
    block->marker = marker;
    block->kind = kind;
    STORE(block->event.type, EVENT_ORDERING);
}

static Ordering *next_in_ring(void) {
    if (!ring && !(ring = map_pages(RING_LENGTH * sizeof *ring))) return NULL;
    Ordering **place = &ring[in_ring++ % RING_LENGTH];
    if (*place) STORE(store_header()->order_lost_until, larger(store_header()->order_lost_until, (*place)->after));
    else *place = new_block();
    prefetch_for_writing(ring[(in_ring + 1) % RING_LENGTH]);
    return *place;
}

HOT void orderings_add(const Event *head, OrderingKind kind, uint64_t marker) {
    store_lock();
    Ordering *block = next_in_ring();
    if (block) fill(block, head, kind, marker);
    else STORE(store_header()->order_lost_until, store_header()->events);
    if (kind == ORDERING_RECORD) STORE(records, records + 1);
    store_unlock();
}

void orderings_add_stream(const Event *head, OrderingKind kind) {
    store_lock();
    Ordering *block = (Ordering *)table_get(&by_stream, head->stream);
    if (!block && (block = new_block())) table_put(&by_stream, head->stream, (uintptr_t)block);
    if (block) fill(block, head, kind, 0);
    store_unlock();
}

uint64_t orderings_progress(void) { return LOAD(store_header()->events) + LOAD(records); }
