#include "watches/heap.h"

#include <sys/auxv.h>

#include "base/modules.h"
#include "base/table.h"
#include "watches/host_stores.h"

enum { LOG_ENTRIES = 1 << 22, COUNTERS = 1 << 20, PAGE_MASK = 0xfff };

typedef struct {
    uint64_t order; /* among the entries of both logs */
    uintptr_t start;
    size_t size;
    union {
        uintptr_t source;
        struct {
            uint32_t key, ordinal;
        };
    };
} Entry;

typedef struct {
    Entry *entries; /* a ring */
    uint64_t count;
} Log;

/* Apart, so that the many copies cannot push an old block out. */
PER_PROCESS Log blocks, copies;
PER_PROCESS uint32_t *counters, main_thread;
PER_PROCESS uint64_t entries;

static bool is_programs(void) { return LOAD(counters) && !this_thread.in_hook; }

static void append(Log *log, Entry entry) {
    entry.order = ADD(entries, 1);
    log->entries[(ADD(log->count, 1) - 1) % LOG_ENTRIES] = entry;
}

/* Walking a stack at each malloc would be slow. The caller's offset in its page is the same in every run. */
static void note(uintptr_t start, size_t size, uintptr_t caller) {
    uint32_t key = (uint32_t)hash_with(hash_with(thread_id() == main_thread, size), caller & PAGE_MASK);
    uint32_t ordinal = ADD(counters[key % COUNTERS], 1);
    append(&blocks, (Entry){.start = start, .size = size, .key = key, .ordinal = ordinal});
    host_stores_allocated(key, ordinal, start);
}

void heap_note_block(uintptr_t start, size_t size) {
    if (LOAD(counters)) note(start, size, 0);
}

void tracer_heap_allocated(const void *block, size_t size, void *const *frame) {
    if (block && is_programs()) note((uintptr_t)block, size, (uintptr_t)frame[1]);
}

void tracer_heap_freeing(const void *block) {
    if (is_programs()) host_stores_freeing((uintptr_t)block);
}

void tracer_heap_copy_begins(void) { host_stores_copy_begins(); }

void tracer_heap_copied(const void *to, const void *from, size_t size, void *const *frame) {
    if (is_programs()) append(&copies, (Entry){.start = (uintptr_t)to, .size = size, .source = (uintptr_t)from});
    host_stores_copied((uintptr_t)to, (uintptr_t)from, is_programs() ? size : 0, frame);
}

static const Entry *last_holding(const Log *log, uintptr_t address, uint64_t after, uint64_t before) {
    uint64_t count = LOAD(log->count);
    for (uint64_t back = 1; back <= smaller(count, LOG_ENTRIES); back++) {
        const Entry *entry = &log->entries[(count - back) % LOG_ENTRIES];
        if (entry->order < after) break;
        if (entry->order < before && address - entry->start < entry->size) return entry;
    }
    return NULL;
}

size_t heap_hops_to(uintptr_t address, Hop *hops) {
    size_t count = 0;
    const Entry *block, *copy = &(Entry){.order = UINT64_MAX};
    while (copy && count < MAX_HOPS && (block = last_holding(&blocks, address, 0, copy->order))) {
        hops[count++] = (Hop){block->key, block->ordinal, address - block->start};
        if ((copy = last_holding(&copies, address, block->order, copy->order))) address += copy->source - copy->start;
    }
    return count;
}

__attribute__((constructor)) static void begin_logging(void) {
    if (!settings()->follows_host_bytes) return;
    blocks.entries = map_pages(LOG_ENTRIES * sizeof(Entry));
    copies.entries = map_pages(LOG_ENTRIES * sizeof(Entry));
    if (!blocks.entries || !copies.entries) return;
    main_thread = thread_id();
    host_stores_prepare();
    STORE(counters, map_pages(COUNTERS * sizeof *counters));
    Module program; /* for its global arrays */
    if (module_at(getauxval(AT_ENTRY), &program)) heap_note_block(program.start, program.end - program.start);
}
