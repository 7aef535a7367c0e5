#include "ledger/orderings.h"

#include <string.h>

#include "base/table.h"
#include "ledger/store.h"

enum { RING_LENGTH = 16384, QUERIES_REMEMBERED = 256 };

HOT_STATE Ordering **ring;
HOT_STATE uint64_t in_ring, serial, records;
PER_PROCESS Table by_stream;
PER_PROCESS struct Answer {
    uint64_t query, progress;
} answers[QUERIES_REMEMBERED];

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
    if (kind == ORDERING_RECORD) records++;
    store_unlock();
}

void orderings_add_stream(const Event *head, OrderingKind kind) {
    store_lock();
    Ordering *block = (Ordering *)table_get(&by_stream, head->stream);
    if (!block && (block = new_block())) table_put(&by_stream, head->stream, (uintptr_t)block);
    if (block) fill(block, head, kind, 0);
    store_unlock();
}

/* Two queries that took each other's place would fill the ring. A place from before the last progress is free. */
static bool add_answer(uint64_t query, uint64_t progress) {
    for (size_t tries = 0; tries < QUERIES_REMEMBERED; tries++) {
        struct Answer *answer = &answers[(query + tries) % QUERIES_REMEMBERED];
        if (answer->progress != progress) return *answer = (struct Answer){query, progress}, true;
        if (answer->query == query) return false;
    }
    return true;
}

bool orderings_could_be_news(uint64_t query) {
    const Header *header = store_header();
    store_lock();
    bool is_new = add_answer(query, 1 + LOAD(header->events) + records);
    store_unlock();
    return is_new;
}
