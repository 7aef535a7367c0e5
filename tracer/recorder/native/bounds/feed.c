#include "bounds/feed.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "bounds/code.h"
#include "bounds/extents.h"
#include "bounds/files.h"
#include "driver/functions.h"
#include "ledger/store.h"

enum { MAX_ENTRIES = 1 << 14, MAX_ENTRIES_OF_KERNEL = 1 << 11, MAX_FILE_BYTES = 32 << 20, MAX_NODES = 1 << 14 };
enum { RESERVED_FOR_LAST = 1 << 10 };

typedef struct {
    uint8_t *bytes;
    size_t size;
    bool failed;
} Entry;

/* A launch that waits: in a graph for its first replay, or past the limit for a later one of its kernel. */
typedef struct Held {
    struct Held *next;
    const KernelCode *kernel;
    Launch *launch;
    Entry buffers;
    uint64_t key;
} Held;

typedef struct {
    Held *nodes;
    uint64_t of_libraries, past_limit;
    bool is_changed;
} Captured;

DIGEST_STATE Table listed, entries_by_kernel, latest_by_kernel, graphs;
DIGEST_STATE uint64_t *tallies;
DIGEST_STATE size_t entries, file_size, nodes;

static void put(Entry *entry, const void *bytes, size_t size) {
    if (!size) return;
    uint8_t *longer = entry->failed ? NULL : realloc(entry->bytes, entry->size + round_up(size, 8));
    entry->failed = !longer;
    if (!longer) return;
    memset(longer + entry->size, 0, round_up(size, 8));
    memcpy(longer + entry->size, bytes, size);
    *entry = (Entry){longer, entry->size + round_up(size, 8), false};
}

static void put_piece(Entry *entry, const void *bytes, size_t size) {
    put(entry, &(uint64_t){size}, sizeof(uint64_t));
    put(entry, bytes, size);
}

static size_t size_of(const Launch *launch) { return sizeof *launch + launch->size; }

static uint64_t word_at(const Launch *launch, size_t offset) {
    uint64_t word = 0;
    memcpy(&word, launch->arguments + offset, smaller(sizeof word, launch->size - offset));
    return word;
}

/* Equal for launches that differ only in where their buffers lie. */
static uint64_t key_of(const Launch *launch) {
    uint64_t key = hash_with(hash_with(hash_of(launch->grid, sizeof launch->grid), launch->kernel), launch->shared_bytes);
    key = hash_with(key, hash_of(launch->block, sizeof launch->block));
    for (size_t offset = 0; offset < launch->size; offset += sizeof(uint64_t)) {
        uint64_t word = word_at(launch, offset);
        Surroundings around;
        if (extents_around(word, launch->event.graph, &around) && around.inside) {
            const Extent *buffer = around.inside;
            key = hash_with(hash_with(key, buffer->allocation.size), around.is_exact + 2u * buffer->freed.event.type);
            word -= buffer->range.start;
        }
        key = hash_with(key, word);
    }
    return key ? key : 1;
}

static Entry buffers_of(const Launch *launch) {
    Entry entry = {0};
    for (uint32_t offset = 0; offset + sizeof(uint64_t) <= launch->size; offset += sizeof(uint64_t)) {
        Surroundings around;
        if (!extents_around(word_at(launch, offset), launch->event.graph, &around) || !around.is_exact) continue;
        const Extent *buffers[] = {around.inside, around.below, around.above};
        for (size_t i = 0; i < COUNT(buffers); i++) {
            if (!buffers[i]) continue;
            put_piece(&entry, &(Nearby){offset, i == 0}, sizeof(Nearby));
            put_piece(&entry, &buffers[i]->allocation, sizeof(Allocation));
            put_piece(&entry, &buffers[i]->freed, buffers[i]->freed.event.type ? sizeof(Free) : 0);
        }
    }
    return entry;
}

static Held *hold(const KernelCode *kernel, const Launch *launch, uint64_t key) {
    Held *held = malloc(sizeof *held + size_of(launch));
    if (!held) return NULL;
    *held = (Held){NULL, kernel, (Launch *)(held + 1), buffers_of(launch), key};
    copy_event(held->launch, &launch->event, size_of(launch));
    return held;
}

static void let_go(Held *held) {
    if (held) free(held->buffers.bytes);
    free(held);
}

static bool has_room(const KernelCode *kernel) {
    return entries < MAX_ENTRIES - RESERVED_FOR_LAST && file_size < MAX_FILE_BYTES &&
           table_get(&entries_by_kernel, kernel->name) < MAX_ENTRIES_OF_KERNEL;
}

static bool count_again(uint64_t key) {
    uint64_t number = table_get(&listed, key);
    if (number) tallies[LEFT_OUT_REASONS + number - 1]++;
    return number;
}

static bool write_entry(const Held *held, const GraphLaunch *replay) {
    const Blob *name = store_blob_at(held->kernel->name);
    size_t replay_size = replay ? sizeof *replay + replay->count * sizeof *replay->graphs : 0;
    void *replay_copy = __builtin_alloca(replay_size);
    if (replay) copy_event(replay_copy, &replay->event, replay_size);
    Entry entry = {.failed = held->buffers.failed || entries == MAX_ENTRIES};
    put_piece(&entry, NULL, 0); /* the place of the entry's length */
    put_piece(&entry, held->kernel, sizeof *held->kernel);
    put_piece(&entry, name->bytes, name->size);
    put_piece(&entry, held->launch, size_of(held->launch));
    put_piece(&entry, replay_copy, replay_size);
    put(&entry, held->buffers.bytes, held->buffers.size);
    if (!entry.failed) *(uint64_t *)entry.bytes = entry.size - sizeof(uint64_t);
    bool is_written = !entry.failed && file_put("launches", file_size, entry.bytes, entry.size);
    free(entry.bytes);
    if (!is_written) return false;
    file_size += entry.size;
    tallies[LEFT_OUT_REASONS + entries++] = 1;
    table_put(&listed, held->key, entries);
    table_put(&entries_by_kernel, held->kernel->name, table_get(&entries_by_kernel, held->kernel->name) + 1);
    return true;
}

/* A loop that goes too far does so in its last turn. */
static void keep_as_latest(Held *held) {
    Held *earlier = (Held *)table_get(&latest_by_kernel, held->kernel->name);
    let_go(table_put(&latest_by_kernel, held->kernel->name, (uintptr_t)held) ? earlier : held);
}

static void launched(const Launch *launch) {
    const KernelCode *kernel = code_of(launch->kernel);
    tallies[OF_LIBRARIES] += !kernel;
    if (!kernel) return;
    uint64_t key = key_of(launch);
    if (count_again(key)) return;
    Held *held = hold(kernel, launch, key);
    if (held && has_room(kernel) && write_entry(held, NULL)) return let_go(held);
    tallies[PAST_LIMIT]++;
    if (held) keep_as_latest(held);
}

static void captured(const Event *event) {
    Captured *graph = (Captured *)table_get(&graphs, event->graph);
    if (!graph && (graph = calloc(1, sizeof *graph))) table_put(&graphs, event->graph, (uintptr_t)graph);
    if (!graph) return;
    bool is_change = event->replaces && !strstr(api_name(event->api), "GraphAdd");
    graph->is_changed |= is_change;
    if (event->type != EVENT_LAUNCH || is_change) return;
    const Launch *launch = (const Launch *)event;
    const KernelCode *kernel = code_of(launch->kernel);
    uint64_t key = key_of(launch); /* also for a library's kernel, to learn which pools serve graphs */
    Held *held = kernel && nodes < MAX_NODES ? hold(kernel, launch, key) : NULL;
    graph->of_libraries += !kernel;
    graph->past_limit += kernel && !held;
    if (!held) return;
    nodes++;
    held->next = graph->nodes;
    graph->nodes = held;
}

/* Once a node has been given other arguments, which of them ran is not followed. */
static void replayed(const GraphLaunch *replay) {
    bool is_changed = false;
    for (uint32_t i = 0; i < replay->count; i++) {
        const Captured *graph = (const Captured *)table_get(&graphs, replay->graphs[i].graph);
        is_changed |= graph && graph->is_changed;
    }
    for (uint32_t i = 0; i < replay->count; i++) {
        const Captured *graph = (const Captured *)table_get(&graphs, replay->graphs[i].graph);
        if (!graph) continue;
        tallies[OF_LIBRARIES] += graph->of_libraries;
        tallies[PAST_LIMIT] += graph->past_limit;
        for (const Held *node = graph->nodes; node; node = node->next) {
            if (node->launch->event.number > replay->graphs[i].as_of) continue;
            if (is_changed) tallies[IN_CHANGED_GRAPHS]++;
            else if (!count_again(node->key) && !(has_room(node->kernel) && write_entry(node, replay))) tallies[PAST_LIMIT]++;
        }
    }
}

bool feed_follow(const Event *event, bool may_wait) {
    int result = LOAD(event->result);
    bool is_launch = event->type == EVENT_LAUNCH || event->type == EVENT_GRAPH_LAUNCH;
    if (result == PENDING && may_wait && (is_launch || event->graph || event->type == EVENT_FREE)) return false;
    if (!tallies && !(tallies = map_pages((LEFT_OUT_REASONS + MAX_ENTRIES) * sizeof *tallies))) return true;
    if (result == CUDA_SUCCESS || (result == PENDING && !is_launch)) extents_follow(event);
    if (result != CUDA_SUCCESS) return true;
    if (event->graph) captured(event);
    else if (event->type == EVENT_GRAPH_LAUNCH) replayed((const GraphLaunch *)event);
    else if (is_launch) launched((const Launch *)event);
    return true;
}

void feed_write_tallies(void) {
    if (tallies) file_put("tallies", 0, tallies, (LEFT_OUT_REASONS + entries) * sizeof *tallies);
}

void feed_finish(void) {
    for (size_t i = 0; i < latest_by_kernel.capacity; i++) {
        Held *held = latest_by_kernel.slots[i].key ? (Held *)latest_by_kernel.slots[i].value : NULL;
        if (held && write_entry(held, NULL)) tallies[PAST_LIMIT]--;
        let_go(held);
    }
    table_clear(&latest_by_kernel);
    feed_write_tallies();
}
