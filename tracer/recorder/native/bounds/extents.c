#include "bounds/extents.h"

#include <stdlib.h>
#include <string.h>

#include "driver/functions.h"

enum { PADDING_UNIT = 512, NEARBY = 1 << 20 };

/* Neither grows without bound: a freed buffer is forgotten when its addresses are used again, or in its turn. */
enum { FREES_KEPT = 4096 };
DIGEST_STATE Range *blocks, *tensors;
DIGEST_STATE Range whole; /* of every block so far */
DIGEST_STATE struct {
    uint64_t start, number;
    Range **layer;
} frees[FREES_KEPT];
DIGEST_STATE size_t free_count;

void copy_event(void *copy, const Event *event, size_t size) {
    *(Event *)copy = (Event){.type = event->type, .api = event->api, .thread = event->thread, .number = event->number,
                             .stream = event->stream, .stack = event->stack, .python = event->python,
                             .owners = event->owners, .graph = event->graph, .node = LOAD(event->node), .replaces = event->replaces};
    memcpy((Event *)copy + 1, event + 1, size - sizeof *event);
}

static void forget(Range **layer, uint64_t start, uint64_t end) {
    for (Range *range; (range = range_from(*layer, start)) && range->start < end; free(range)) range_remove(layer, range);
}

static void allocated(const Allocation *allocation) {
    bool is_tensor = allocation->kind == KIND_TENSOR;
    uint64_t start = allocation->address, end = start + allocation->size;
    if (!start || end <= start) return;
    forget(&tensors, start, end);
    if (!is_tensor) forget(&blocks, start, end);
    Extent *extent = calloc(1, sizeof *extent), *block = is_tensor ? (Extent *)range_at(blocks, start) : NULL;
    if (block) block->holds_tensors = true;
    if (!extent) return;
    extent->range = (Range){.start = start, .end = end};
    copy_event(&extent->allocation, &allocation->event, is_tensor ? offsetof(Allocation, guard) : sizeof *allocation);
    range_insert(is_tensor ? &tensors : &blocks, &extent->range);
    whole = (Range){.start = whole.start ? smaller(whole.start, start) : start, .end = larger(whole.end, end)};
}

/* Host memory and a graph's come back at the same addresses in ways that leave no event. */
static bool stays_unusable(const Extent *extent, const Free *event) {
    int kind = extent->allocation.kind;
    bool is_plain = kind == KIND_DEVICE || kind == KIND_PITCHED || kind == KIND_ASYNC || kind == KIND_MANAGED;
    return (is_plain || kind == KIND_TENSOR) && !event->event.graph && !extent->allocation.event.graph;
}

static void keep_for_a_while(Range **layer, const Extent *extent) {
    __typeof__(*frees) *oldest = &frees[free_count++ % FREES_KEPT];
    Extent *due = oldest->layer ? (Extent *)range_at(*oldest->layer, oldest->start) : NULL;
    if (due && due->freed.event.number == oldest->number) forget(oldest->layer, oldest->start, oldest->start + 1);
    *oldest = (__typeof__(*frees)){extent->range.start, extent->freed.event.number, layer};
}

static void freed(const Free *event) {
    Range **layer = event->event.api == API_TENSOR_FREE ? &tensors : &blocks;
    Extent *extent = (Extent *)range_at(*layer, event->address);
    if (!extent || extent->range.start != event->address || extent->freed.event.type) return;
    if (layer == &blocks) forget(&tensors, extent->range.start, extent->range.end);
    if (!stays_unusable(extent, event)) return forget(layer, event->address, event->address + 1);
    copy_event(&extent->freed, &event->event, sizeof *event);
    extent->holds_tensors = false;
    keep_for_a_while(layer, extent);
}

void extents_follow(const Event *event) {
    if (event->type == EVENT_ALLOCATION) allocated((const Allocation *)event);
    if (event->type == EVENT_FREE) freed((const Free *)event);
}

/* The padding of a small variable holds the next one, and what follows host memory or a mapping is unknown. */
static bool is_padded(const Extent *extent) {
    int kind = extent->allocation.kind;
    return kind == KIND_DEVICE || kind == KIND_PITCHED || kind == KIND_ASYNC || kind == KIND_MANAGED || kind == KIND_TENSOR;
}

static bool has_bounds(const Extent *extent) {
    return is_padded(extent) || extent->allocation.kind == KIND_PINNED || extent->allocation.kind == KIND_SYMBOL;
}

bool extents_around(uint64_t word, bool is_captured, Surroundings *found) {
    if (word + NEARBY < whole.start || word > whole.end + NEARBY || !whole.start) return false;
    Extent *block = (Extent *)range_at(blocks, word);
    if (block && is_captured) block->serves_graphs = true;
    Range *layer = block && block->holds_tensors ? tensors : blocks;
    const Extent *inside = (Extent *)range_at(layer, word);
    const Extent *below = (Extent *)range_before(layer, inside ? inside->range.start : word);
    const Extent *above = (Extent *)range_from(layer, inside ? inside->range.end : word);
    if (!inside && below && is_padded(below) && !below->freed.event.type && word < round_up(below->range.end, PADDING_UNIT)) {
        inside = below;
        below = (Extent *)range_before(layer, inside->range.start);
    }
    /* PyTorch hands out the results of a replay without telling its allocator, and graphs pass each other freed tensors. */
    bool is_exact = !(block && block->holds_tensors && block->serves_graphs) || (is_captured && inside && !inside->freed.event.type);
    *found = (Surroundings){inside, below && has_bounds(below) ? below : NULL, above && has_bounds(above) ? above : NULL,
                            is_exact && (!inside || has_bounds(inside))};
    return inside || (below && word - below->range.end < NEARBY) || (above && above->range.start - word < NEARBY);
}
