#include "ledger/live_buffers.h"

#include <stdlib.h>

#include "base/table.h"
#include "driver/functions.h"
#include "ledger/holds.h"
#include "ledger/matching.h"
#include "ledger/store.h"
#include "ledger/writers.h"

struct Buffer {
    Range range;
    Allocation *allocation;
    uint64_t number; /* of the allocation, whose own block is seldom in the processor's cache */
    const void *owner;
    Writers *launches, *transfers; /* apart, so that readers cannot push an upload out */
    bool holds_tensors, is_tensor, kept_for_good;
};

PER_PROCESS Range *blocks; /* under the store's lock */
DIGEST_STATE Range *tensors;
PER_PROCESS Range bounds; /* of every block so far */
PER_PROCESS Table owned_counts;

static void count_owned(const void *owner, int change) {
    if (!owner) return;
    uint64_t count = table_get(&owned_counts, (uintptr_t)owner) + (uint64_t)change;
    if (count) table_put(&owned_counts, (uintptr_t)owner, count);
    else table_remove(&owned_counts, (uintptr_t)owner);
}

/* `buffer` is in no layer. Its allocation and free are dropped together, or it would look live. */
void buffer_retire(Buffer *buffer, Event *freed) {
    Shelf shelf = buffer->is_tensor ? SHELF_TENSOR_FREES : SHELF_FREES;
    if (freed) {
        event_shelve(shelf, &buffer->allocation->event);
        event_shelve(shelf, freed);
    }
    if (buffer->kept_for_good) event_hold(freed);
    else event_release(&buffer->allocation->event);
    writers_free(buffer->launches, buffer->kept_for_good);
    writers_free(buffer->transfers, buffer->kept_for_good);
    count_owned(buffer->owner, -1);
    free(buffer);
}

/* Whatever a new buffer overlaps was freed in a way that we did not see, such as by a graph's node. */
static void insert(Buffer *buffer) {
    Range **layer = buffer->is_tensor ? &tensors : &blocks;
    for (Range *stale; (stale = range_from(*layer, buffer->range.start)) && stale->start < buffer->range.end;) {
        range_remove(layer, stale);
        buffer_retire((Buffer *)stale, NULL);
    }
    range_insert(layer, &buffer->range);
}

static Buffer *add_buffer(Allocation *allocation, const void *owner) {
    Buffer *buffer = allocation->address && allocation->size ? malloc(sizeof *buffer) : NULL;
    if (!buffer) return NULL;
    *buffer = (Buffer){.range = {.start = allocation->address, .end = allocation->address + allocation->size},
                       .allocation = (Allocation *)event_hold(&allocation->event),
                       .number = allocation->event.number,
                       .owner = owner,
                       .is_tensor = allocation->kind == KIND_TENSOR};
    count_owned(owner, 1);
    insert(buffer);
    return buffer;
}

void buffers_add(Allocation *allocation, const void *owner) {
    Buffer *buffer = add_buffer(allocation, owner);
    if (!buffer) return;
    buffer->holds_tensors = pool_is_growing();
    if (!bounds.start || buffer->range.start < bounds.start) STORE(bounds.start, buffer->range.start);
    if (buffer->range.end > bounds.end) STORE(bounds.end, buffer->range.end);
}

static Buffer *starting_at(Range *layer, uint64_t address) {
    Range *range = range_at(layer, address);
    return range && range->start == address ? (Buffer *)range : NULL;
}

bool buffers_has(uint64_t address) {
    store_lock();
    bool found = starting_at(blocks, address);
    store_unlock();
    return found;
}

size_t buffers_room_at(uint64_t address) {
    store_lock();
    const Range *range = range_at(blocks, address);
    size_t room = range ? range->end - address : 0;
    store_unlock();
    return room;
}

bool buffers_hold(uint64_t address) { return buffers_room_at(address); }

bool buffer_free_waits(const Buffer *buffer) {
    return buffer && buffer->allocation->kind != KIND_ASYNC && buffer->allocation->kind != KIND_IMPORTED;
}

Buffer *buffer_starting_at(uint64_t address) { return starting_at(blocks, address); }
const Allocation *buffer_allocation_at(uint64_t address) {
    const Buffer *buffer = (const Buffer *)range_at(blocks, address);
    return buffer ? buffer->allocation : NULL;
}

uint64_t buffer_start(const Buffer *buffer) { return buffer->range.start; }
void buffer_withdraw(Buffer *buffer) { range_remove(&blocks, &buffer->range); }
void buffer_put_back(Buffer *buffer) { insert(buffer); }

Buffer *buffer_first_in(uint64_t start, uint64_t end) {
    Range *range = range_from(blocks, start);
    return range && range->start < end ? (Buffer *)range : NULL;
}

Buffer *buffer_first_owned_from(uint64_t address, const void *owner) {
    Range *range = table_get(&owned_counts, (uintptr_t)owner) ? range_from(blocks, address) : NULL;
    while (range && ((Buffer *)range)->owner != owner) range = range_from(blocks, range->end);
    return (Buffer *)range;
}

static void keep_in(Range *range, Event *event) {
    Buffer *buffer = (Buffer *)range;
    if (buffer && buffer->number < event->number)
        writers_add(event->type == EVENT_LAUNCH ? &buffer->launches : &buffer->transfers, event);
}

static void keep_at(uint64_t address, Event *event) {
    Range *tensor = range_at(tensors, address);
    if (tensor) return keep_in(tensor, event);
    store_lock();
    Range *block = range_at(blocks, address);
    if (block && !((Buffer *)block)->holds_tensors) keep_in(block, event);
    store_unlock();
}

void buffers_keep_writer(Event *event) {
    matching_add(event, (Range){.start = LOAD(bounds.start), .end = LOAD(bounds.end)}, keep_at);
}

void buffers_finish_keeping(void) { matching_finish(keep_at); }

DIGEST_STATE Range *kept;

static void keep_if_inside(uint64_t address, Event *event) {
    if (kept->start <= address && address < kept->end) keep_in(kept, event);
}

static void note_if_inside(Event *event) { matching_add(event, *kept, keep_if_inside); }

void buffer_keep_for_good(Buffer *buffer, void (*recent)(void (*visit)(Event *))) {
    buffer->kept_for_good = true;
    kept = &buffer->range;
    recent(note_if_inside);
    matching_finish(keep_if_inside);
}

void buffers_catch_up(Event *event) {
    if (event->api == API_TENSOR_ALLOCATE) add_buffer((Allocation *)event, NULL);
    Buffer *freed = event->api == API_TENSOR_FREE ? starting_at(tensors, ((Free *)event)->address) : NULL;
    if (!freed) return;
    range_remove(&tensors, &freed->range);
    buffer_retire(freed, event);
}
