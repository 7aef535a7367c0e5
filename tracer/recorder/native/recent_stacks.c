/* Programs repeat themselves, so the stack that followed the last one before is tried first. It is right
 * if every return address is where it was: each one fixes where the next must be. Those loads do not
 * wait for one another, as the steps of a walk do. */
#include "recent_stacks.h"

#include "loader.h"
#include "stacks.h"
#include "store.h"
#include "table.h"
#include "unwind.h"

enum { GUESSES = 4096 };

typedef struct {
    uint64_t key;
    Ref stack;
    uint32_t count;
    struct __attribute__((packed)) {
        uint32_t distance; /* from the hook's frame */
        uintptr_t address;
    } frames[MAX_NATIVE_FRAMES];
} Guess;

PER_PROCESS Guess *guesses;
static __thread Ref previous __attribute__((tls_model("initial-exec")));

static __attribute__((no_sanitize("address", "thread"))) bool is_right(const Guess *guess, void *const *frame) {
    for (size_t i = 0; i < guess->count; i++)
        if (*(const uintptr_t *)((const char *)frame + guess->frames[i].distance) != guess->frames[i].address) return false;
    return true;
}

static Ref guessed(uint64_t key, void *const *frame) {
    store_lock();
    const Guess *guess = guesses ? &guesses[key % GUESSES] : NULL;
    for (size_t offset = 64; guess && offset < sizeof *guess / 2; offset += 64) __builtin_prefetch((const char *)guess + offset);
    Ref stack = guess && guess->key == key && is_right(guess, frame) ? guess->stack : 0;
    store_unlock();
    return stack;
}

static void remember(uint64_t key, Ref stack, const Walked *walked, void *const *frame) {
    store_lock();
    if (guesses || (guesses = map_pages(GUESSES * sizeof *guesses))) {
        Guess *guess = &guesses[key % GUESSES];
        guess->key = key;
        guess->stack = stack;
        guess->count = (uint32_t)walked->count;
        for (size_t i = 0; i < walked->count; i++) {
            guess->frames[i].distance = (uint32_t)(walked->places[i] - (uintptr_t)frame);
            guess->frames[i].address = walked->addresses[i];
        }
    }
    store_unlock();
}

Ref native_stack(void *const *frame, Ref python) {
    uint64_t key = hash_with(hash_with(loader_generation(), (uintptr_t)frame), (uint64_t)python << 32 | previous);
    Ref stack = guessed(key, frame);
    if (!stack) {
        Walked walked;
        unwind_from_hook(frame, python, &walked);
        stack = stack_of(walked.addresses, walked.count);
        if (walked.has_places) remember(key, stack, &walked, frame);
    }
    return previous = stack;
}
