/* A launch that is given a pointer may only read through it, so a later launch does not make an earlier
 * one redundant unless it is the same kernel from the same place. When a list is full it loses the
 * middle: what set a buffer up and never ran again is at the old end, whatever has read it since. */
#include "ledger/writers.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "ledger/holds.h"
#include "ledger/store.h"

enum { MAX_WRITERS = 64, OLDEST_KEPT = 16, BYTES_FOR_MORE_THAN_ONE = 32 << 20 };

typedef struct {
    uint64_t key;
    Event *event;
} Writer;

struct Writers {
    size_t count;
    Writer oldest_first[];
};

DIGEST_STATE size_t held_bytes;

Range written_by(const Event *transfer) {
    const Copy *copy = (const Copy *)transfer;
    const Memset *fill = (const Memset *)transfer;
    if (transfer->type == EVENT_COPY)
        return (Range){.start = copy->destination,
                       .end = copy->destination + (copy->rows - 1) * copy->destination_pitch + copy->size};
    return (Range){.start = fill->destination,
                   .end = fill->destination + (fill->rows - 1) * fill->destination_pitch + fill->size};
}

uint64_t writer_key(const Event *event) {
    if (event->type == EVENT_LAUNCH)
        return hash_with(hash_with(0, ((const Launch *)event)->kernel), (uint64_t)event->stack << 32 | event->python);
    Range range = written_by(event);
    return hash_with(hash_with(0, range.start), range.end);
}

static bool make_room(Writers **writers, size_t count) {
    if (count == MAX_WRITERS || (count && LOAD(held_bytes) > BYTES_FOR_MORE_THAN_ONE)) return false;
    if (count & (count - 1)) return true; /* the capacity is a power of two */
    Writers *wider = realloc(*writers, sizeof *wider + larger(1, 2 * count) * sizeof(Writer));
    if (wider) *writers = wider;
    return wider;
}

void writers_add(Writers **writers, Event *event) {
    uint64_t key = writer_key(event);
    size_t count = *writers ? (*writers)->count : 0, leaving = 0;
    while (leaving < count && (*writers)->oldest_first[leaving].key != key) leaving++;
    if (leaving < count && (*writers)->oldest_first[leaving].event->number >= event->number) return;
    if (leaving == count && !make_room(writers, count)) {
        if (!count) return;
        leaving = smaller(OLDEST_KEPT, count / 2);
    }
    Writer *list = (*writers)->oldest_first;
    ADD(held_bytes, store_block_size(event_hold(event)));
    if (leaving < count) {
        ADD(held_bytes, -store_block_size(list[leaving].event));
        event_release(list[leaving].event);
        memmove(list + leaving, list + leaving + 1, (--count - leaving) * sizeof *list);
    }
    list[count] = (Writer){key, event};
    (*writers)->count = count + 1;
}

void writers_free(Writers *writers, bool for_good) {
    for (size_t i = 0; writers && !for_good && i < writers->count; i++) {
        ADD(held_bytes, -store_block_size(writers->oldest_first[i].event));
        event_release(writers->oldest_first[i].event);
    }
    free(writers);
}
