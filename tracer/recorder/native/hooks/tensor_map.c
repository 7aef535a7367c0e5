/* Tensor maps, the descriptors from which a bulk tensor copy takes its addresses. A program copies them as plain
 * bytes, so each is logged with its bytes, by which it can be recognised wherever it turns up. */
#include <string.h>

#include "base/table.h"
#include "calls/call.h"
#include "calls/history.h"
#include "ledger/holds.h"
#include "ledger/store.h"

/* Some programs encode a map once and use it for hours, and others encode the same ones before each launch. */
enum { DISTINCT_KEPT = 2048 };

typedef struct {
    uint64_t key;
    Event *latest, *encoding; /* the same, unless the address was replaced */
} Kept;

PER_PROCESS Kept *kept; /* all three under the store's lock */
PER_PROCESS size_t kept_count;
PER_PROCESS Table by_key;

/* CUTLASS and Triton clear this bit of the second word after encoding, to avoid a fault in drivers up to 13.1. */
static const uint64_t CLEARED_BY_LIBRARIES = 1 << 21;

static uint64_t key_of(const void *descriptor) {
    uint64_t words[sizeof(CUtensorMap) / sizeof(uint64_t)], key = 1;
    memcpy(words, descriptor, sizeof words);
    words[1] &= ~CLEARED_BY_LIBRARIES;
    for (size_t i = 0; i < COUNT(words); i++) key = hash_with(key, words[i]);
    return key ?: 1;
}

static void keep(uint64_t key, Event *latest, Event *encoding) {
    if (!latest || !(kept || (kept = map_pages(DISTINCT_KEPT * sizeof *kept)))) return;
    Kept *place = (Kept *)table_get(&by_key, key) ?: &kept[kept_count++ % DISTINCT_KEPT], before = *place;
    if (before.key != key) {
        if (before.key) table_remove(&by_key, before.key);
        table_put(&by_key, key, (uintptr_t)place);
    }
    *place = (Kept){key, event_hold(latest), event_hold(encoding)};
    event_release(before.latest);
    event_release(before.encoding);
}

/* The caller holds `encoding`, which is NULL where this call is the encoding or that is not known. */
static void log_map(Call *call, TensorMap *draft, const CUtensorMap *map, Event *encoding) {
    memcpy(draft->descriptor, map, sizeof draft->descriptor);
    call_take_stacks(call);
    call_describe(call, &draft->event, EVENT_TENSOR_MAP, CUDA_SUCCESS);
    store_lock();
    Event *event = history_add(&draft->event, sizeof *draft);
    keep(key_of(map), event, encoding ?: event);
    store_unlock();
}

/* The parameters that all three kinds of map begin with. */
#define SHAPE_PARAMETERS \
    CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address, const cuuint64_t *sizes, const cuuint64_t *strides
#define SHAPE_ARGUMENTS map, type, rank, address, sizes, strides

static void log_encoding(Call *call, SHAPE_PARAMETERS, CUtensorMapInterleave interleave) {
    if (!rank || rank > MAX_TENSOR_RANK) return;
    TensorMap draft = {.address = (uintptr_t)address, .rank = rank, .data_type = (uint32_t)type, .interleave = (uint32_t)interleave};
    memcpy(draft.sizes, sizes, rank * sizeof *sizes);
    if (rank > 1) memcpy(draft.strides, strides, (rank - 1) * sizeof *strides);
    log_map(call, &draft, map, NULL);
}

#define ENCODE_HOOK(symbol, parameters, arguments)                                                                   \
    HOOK(symbol,                                                                                                     \
         (SHAPE_PARAMETERS, SPREAD parameters, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,         \
          CUtensorMapFloatOOBfill fill),                                                                             \
         (SHAPE_ARGUMENTS, SPREAD arguments, swizzle, promotion, fill)) {                                            \
        CUresult result = real(SHAPE_ARGUMENTS, SPREAD arguments, swizzle, promotion, fill);                         \
        if (result == CUDA_SUCCESS) log_encoding(call, SHAPE_ARGUMENTS, interleave);                                 \
        return result;                                                                                               \
    }

ENCODE_HOOK(cuTensorMapEncodeTiled, (const cuuint32_t *box, const cuuint32_t *steps, CUtensorMapInterleave interleave),
            (box, steps, interleave))
ENCODE_HOOK(cuTensorMapEncodeIm2col,
            (const int *lower, const int *upper, cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
             CUtensorMapInterleave interleave),
            (lower, upper, channels, pixels, steps, interleave))
ENCODE_HOOK(cuTensorMapEncodeIm2colWide,
            (int lower, int upper, cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
             CUtensorMapInterleave interleave, CUtensorMapIm2ColWideMode mode),
            (lower, upper, channels, pixels, steps, interleave, mode))

/* Fills `draft` with what is known of `map`, and holds the event that encoded it. */
static Event *recall(const CUtensorMap *map, TensorMap *draft) {
    store_lock();
    const Kept *known = map ? (const Kept *)table_get(&by_key, key_of(map)) : NULL;
    Event *encoding = known ? event_hold(known->encoding) : NULL;
    if (known) {
        memcpy(&draft->address, &((const TensorMap *)known->latest)->address, sizeof *draft - offsetof(TensorMap, address));
        draft->encoding = encoding->number;
    }
    store_unlock();
    return encoding;
}

HOOK(cuTensorMapReplaceAddress, (CUtensorMap *map, void *address), (map, address)) {
    TensorMap draft = {0};
    Event *encoding = recall(map, &draft);
    CUresult result = real(map, address);
    draft.address = (uintptr_t)address;
    if (result == CUDA_SUCCESS) log_map(call, &draft, map, encoding);
    event_release(encoding);
    return result;
}
