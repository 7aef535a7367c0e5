/* Between two of the program's calls, little of our data stays in the processor's caches. But programs repeat
 * themselves, so the stacks that followed the last ones before are fetched meanwhile, and are tried first.
 *
 * A Python stack is known by its fingerprint. A native one is right if every return address is where it was:
 * each one fixes where the next must be. Those loads do not wait for one another, as the steps of a walk do. */
#include "stacks/recent_stacks.h"

#include "base/loader.h"
#include "base/table.h"
#include "ledger/store.h"
#include "python/runtime.h"
#include "stacks/native_stacks.h"
#include "stacks/python_stacks.h"
#include "stacks/torch_autograd.h"
#include "stacks/unwind.h"

/* Calls that share a key differ in their native stacks, and are told apart by trying each. */
enum { ARENA_BYTES = 4 << 20, VARIANTS = 8, STEP_BITS = 16 };

/* Shared by all the calls that have it, and so likely to be in the cache. */
typedef struct {
    size_t count;
    uint64_t frames[]; /* a return address, above the words to it from the one before */
} Returns;

typedef struct Recent {
    uint64_t key;
    struct Recent *next; /* the other that followed it last time */
    Stacks stacks;
    uint32_t returns; /* in the arena; 0 without a native stack */
} Recent;

HOT_STATE char *arena;
PER_PROCESS size_t arena_used;
PER_PROCESS Table by_key, returns_by_hash;
HOT_STATE Recent *latest;
static __thread Ref previous __attribute__((tls_model("initial-exec")));

static __attribute__((no_sanitize("address", "thread"))) bool is_right(const Recent *recent, void *const *frame) {
    const Returns *returns = (const Returns *)(arena + recent->returns);
    for (size_t i = 0; recent->returns && i < returns->count; i++) {
        frame += (uint16_t)returns->frames[i];
        if ((uintptr_t)*frame != returns->frames[i] >> STEP_BITS) return false;
    }
    return true;
}

static Recent *find(uint64_t key, void *const *frame) {
    Recent *recent = !latest || latest->key == key ? latest : latest->next;
    if (recent && recent->key == key && is_right(recent, frame)) return recent;
    for (size_t variant = 0; variant < VARIANTS && (recent = (Recent *)table_get(&by_key, key + variant)); variant++)
        if (is_right(recent, frame)) return recent;
    return NULL;
}

static void follow_with(Recent *recent) {
    if (recent == latest) return;
    if (latest && latest->next != recent) latest->next = recent;
    latest = recent;
    __builtin_prefetch(recent->next);
}

static void *carve(size_t size) {
    size = round_up(size, sizeof(Recent));
    return arena + (arena_used += size) - size;
}

static bool make_room(void) {
    if (!arena && !(arena = map_pages(ARENA_BYTES))) return false;
    if (arena_used && arena_used < ARENA_BYTES - sizeof(Walked)) return true;
    table_clear(&by_key);
    table_clear(&returns_by_hash);
    latest = NULL;
    arena_used = sizeof(Recent);
    return true;
}

/* 0 for a stack that cannot be checked so. */
static uint32_t share_returns(const Walked *walked, void *const *frame) {
    Returns *returns = (Returns *)(arena + arena_used);
    uint64_t hash = returns->count = walked->count;
    for (size_t i = 0; i < walked->count; i++) {
        uint64_t words = (walked->places[i] - (i ? walked->places[i - 1] : (uintptr_t)frame)) / sizeof *frame;
        if (words >> STEP_BITS || walked->addresses[i] >> (64 - STEP_BITS)) return 0;
        hash = hash_with(hash, returns->frames[i] = walked->addresses[i] << STEP_BITS | words);
    }
    if (!table_get(&returns_by_hash, hash) && table_put(&returns_by_hash, hash, arena_used))
        carve(sizeof *returns + walked->count * sizeof *returns->frames);
    return (uint32_t)table_get(&returns_by_hash, hash);
}

static void remember(uint64_t key, Stacks stacks, const Walked *walked, void *const *frame) {
    uint32_t returns = 0;
    if (!make_room() || (walked->count && !(returns = share_returns(walked, frame)))) return;
    Recent *recent = carve(sizeof *recent);
    *recent = (Recent){key, NULL, stacks, returns};
    size_t variant = 0;
    while (variant < VARIANTS - 1 && table_get(&by_key, key + variant)) variant++;
    table_put(&by_key, key + variant, (uintptr_t)recent);
    follow_with(recent);
}

static COLD void learn(uint64_t key, void *const *frame, bool needs_native, Ref waiting, Stacks *found) {
    Stacks stacks = {0};
    Walked walked = {.has_places = true};
    stacks.python = python_stack(waiting, &stacks.owners);
    if (needs_native || !stacks.python) {
        unwind_from_hook(frame, stacks.python, &walked);
        stacks.native = stack_of(walked.addresses, walked.count);
    }
    store_lock();
    if (walked.has_places) remember(key, stacks, &walked, frame);
    store_unlock();
    *found = stacks;
}

HOT void stacks_at(void *const *frame, bool needs_native, Stacks *stacks) {
    Ref waiting = autograd_waiting_stack();
    uint64_t key = hash_with(hash_with(loader_generation(), (uintptr_t)frame + needs_native), (uint64_t)waiting << 32 | previous);
    key = hash_with(key, python_fingerprint());
    store_lock();
    Recent *recent = find(key, frame);
    if (recent) *stacks = recent->stacks, follow_with(recent);
    store_unlock();
    if (!recent) learn(key, frame, needs_native, waiting, stacks);
    if (stacks->native) previous = stacks->native;
}
