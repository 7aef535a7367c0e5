#include "buffers.h"

#include <stdlib.h>
#include <string.h>

#include "history.h"
#include "pools.h"
#include "store.h"
#include "table.h"
#include "writers.h"

struct Buffer {
    Range range;
    Allocation *allocation;
    uint64_t number; /* of the allocation, whose own block is seldom in the processor's cache */
    const void *owner;
    Writers *launches, *transfers; /* apart, so that readers cannot push an upload out */
    bool holds_tensors, is_tensor, kept_for_good;
};

PER_PROCESS Range *blocks, *tensors;
PER_PROCESS uint64_t lowest, highest; /* of every buffer so far */
PER_PROCESS Table owned_counts;

static Range **layer_for(const Call *call) {
    return call->api == API_TENSOR_ALLOCATE || call->api == API_TENSOR_FREE ? &tensors : &blocks;
}

static void count_owned(const void *owner, int change) {
    uint64_t count = table_get(&owned_counts, (uintptr_t)owner) + (uint64_t)change;
    if (count) table_put(&owned_counts, (uintptr_t)owner, count);
    else table_remove(&owned_counts, (uintptr_t)owner);
}

/* `buffer` is in no layer. Its allocation and free are dropped together, or it would look live. */
static void retire(Buffer *buffer, Event *freed) {
    Shelf shelf = buffer->is_tensor ? SHELF_TENSOR_FREES : SHELF_FREES;
    if (freed) {
        history_shelve(shelf, &buffer->allocation->event);
        history_shelve(shelf, freed);
    }
    if (buffer->kept_for_good) history_hold(freed);
    else history_release(&buffer->allocation->event);
    writers_free(buffer->launches, buffer->kept_for_good);
    writers_free(buffer->transfers, buffer->kept_for_good);
    count_owned(buffer->owner, -1);
    free(buffer);
}

static void free_now(Call *call, Range **layer, Buffer *buffer) {
    Free draft = {call_event(call, EVENT_FREE, CUDA_SUCCESS), buffer->range.start};
    Event *freed = history_add(&draft.event, sizeof draft);
    range_remove(layer, &buffer->range);
    retire(buffer, freed);
    history_release(freed);
}

/* Whatever a new buffer overlaps was freed in a way that we did not see, such as by a graph's node. */
static void insert(Call *call, Buffer *buffer) {
    Range **layer = layer_for(call);
    for (Range *stale; (stale = range_from(*layer, buffer->range.start)) && stale->start < buffer->range.end;) {
        range_remove(layer, stale);
        retire((Buffer *)stale, NULL);
    }
    range_insert(layer, &buffer->range);
}

uint64_t buffers_allocated(Call *call, Allocation *draft, CUresult result, const void *owner) {
    call_take_stacks(call);
    draft->event = call_event(call, EVENT_ALLOCATION, result);
    Buffer *buffer = result == CUDA_SUCCESS && draft->address && draft->size ? malloc(sizeof *buffer) : NULL;
    store_lock();
    Event *event = history_add(&draft->event, sizeof *draft);
    uint64_t number = store_header()->events;
    if (buffer && event) {
        *buffer = (Buffer){.range = {.start = draft->address, .end = draft->address + draft->size},
                           .allocation = (Allocation *)event,
                           .number = number,
                           .owner = owner,
                           .holds_tensors = draft->kind != KIND_TENSOR && pools_is_growing() &&
                                            settings()->memcheck != MEMCHECK_TENSORS,
                           .is_tensor = draft->kind == KIND_TENSOR};
        lowest = lowest ? smaller(lowest, buffer->range.start) : buffer->range.start;
        highest = larger(highest, buffer->range.end);
        count_owned(owner, 1);
        insert(call, buffer);
    } else {
        if (result != CUDA_SUCCESS) history_shelve(SHELF_RARE, event);
        history_release(event);
        free(buffer);
    }
    store_unlock();
    call->fatal_is_logged = true;
    return number;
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

Buffer *buffers_freeing(Call *call, uint64_t address) {
    call_log(call, EVENT_FREE, &(Free){.address = address}.event, sizeof(Free));
    store_lock();
    Buffer *buffer = starting_at(*layer_for(call), address);
    if (buffer) range_remove(layer_for(call), &buffer->range);
    store_unlock();
    return call->freeing = buffer;
}

CUresult buffers_freed(Call *call, Buffer *buffer, CUresult result) {
    if (!buffer) return result;
    store_lock();
    if (result == CUDA_SUCCESS) retire(buffer, call->pending);
    else insert(call, buffer);
    store_unlock();
    return result;
}

void buffers_free_range(Call *call, uint64_t start, uint64_t end) {
    call_take_stacks(call);
    store_lock();
    for (Range *range; (range = range_from(blocks, start)) && range->start < end;) free_now(call, &blocks, (Buffer *)range);
    store_unlock();
}

void buffers_free_owned(Call *call, const void *owner) {
    call_take_stacks(call);
    store_lock();
    Range *range;
    for (uint64_t next = 0; table_get(&owned_counts, (uintptr_t)owner) && (range = range_from(blocks, next));) {
        next = range->end;
        if (((Buffer *)range)->owner == owner) free_now(call, &blocks, (Buffer *)range);
    }
    store_unlock();
}

static void keep_in(Range *range, Event *event) {
    Buffer *buffer = (Buffer *)range;
    if (buffer && buffer->number < event->number)
        writers_add(event->type == EVENT_LAUNCH ? &buffer->launches : &buffer->transfers, event);
}

static void keep_at(uint64_t address, Event *event) {
    if (address < lowest || address >= highest) return;
    Range *tensor = range_at(tensors, address), *block = tensor ? NULL : range_at(blocks, address);
    keep_in(block && !((Buffer *)block)->holds_tensors ? block : tensor, event);
}

void buffers_keep_for_good(Call *call, uint64_t address) {
    bool is_freeing = call->freeing && call->freeing->range.start == address;
    Buffer *buffer = is_freeing ? call->freeing : starting_at(blocks, address);
    if (!buffer) return;
    buffer->kept_for_good = true;
    if (is_freeing) insert(call, buffer);
    history_visit_window(buffers_keep_writer);
    if (is_freeing) range_remove(&blocks, &buffer->range);
}

void buffers_keep_writer(Event *event) {
    if (LOAD(event->result) > 0) return;
    if (event->type == EVENT_COPY || event->type == EVENT_MEMSET) keep_at(written_by(event).start, event);
    if (event->type != EVENT_LAUNCH) return;
    const Launch *launch = (const Launch *)event;
    for (size_t offset = 0; offset + 8 <= launch->size; offset += 8) {
        uint64_t word;
        memcpy(&word, launch->arguments + offset, sizeof word);
        keep_at(word, event);
    }
}
