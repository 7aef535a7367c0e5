#include "ledger/matching.h"

#include <string.h>

#include "base/table.h"
#include "ledger/writers.h"

enum { MAX_NOTED = 8192, SLOTS = 4 * MAX_NOTED };

typedef struct {
    uint64_t key, address;
    Event *newest;
} Noted;

static Noted noted[MAX_NOTED];
static uint16_t slots[SLOTS]; /* indices into `noted`, which may be stale */
DIGEST_STATE size_t count;

void matching_finish(Match *match) {
    for (size_t i = 0; i < count; i++) match(noted[i].address, noted[i].newest);
    count = 0;
}

static void note(uint64_t key, uint64_t address, Event *event, Match *match) {
    uint16_t *slot = &slots[hash_with(key, address) % SLOTS];
    if (*slot >= count || noted[*slot].key != key || noted[*slot].address != address) {
        if (count == MAX_NOTED) matching_finish(match);
        *slot = (uint16_t)count++;
    }
    noted[*slot] = (Noted){key, address, event};
}

void matching_add(Event *event, Range bounds, Match *match) {
    if (LOAD(event->result) > 0) return;
    if (event->type == EVENT_COPY || event->type == EVENT_MEMSET) note(writer_key(event), written_by(event).start, event, match);
    if (event->type != EVENT_LAUNCH) return;
    const Launch *launch = (const Launch *)event;
    uint64_t key = writer_key(event), span = bounds.end - bounds.start;
    for (size_t offset = 0, size = launch->size; offset + 8 <= size; offset += 8) {
        uint64_t word;
        memcpy(&word, launch->arguments + offset, sizeof word);
        if (word - bounds.start < span) note(key, word, event, match);
    }
}
