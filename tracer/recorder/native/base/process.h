/* The settings, and the state that belongs to this process or to one of its threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ADD(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_ACQ_REL)
#define EXCHANGE(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_ACQ_REL)
#define REPLACE(place, expected, value) __sync_bool_compare_and_swap(&(place), expected, value)

/* A HOT function runs in every call, and takes in all that it calls, except what is itself HOT or COLD. */
#define HOT __attribute__((hot, flatten, noinline))
#define COLD __attribute__((cold, noinline))

/* State that starts as zero, and is zeroed again in a forked child: the child inherits neither the
 * parent's GPU nor its ledger, and a lock held by a thread that was not copied must not stay held. */
#define PER_PROCESS static __attribute__((section("per_process")))
/* The same, for what every call reads. Side by side, these take only a few cache lines. */
#define HOT_STATE static __attribute__((section("hot_state")))

/* The same, for what the history's digest uses: sharing a cache line with it would slow the program's threads. */
#define DIGEST_STATE static __attribute__((section("digest_state"), aligned(CACHE_LINE)))

enum { CACHE_LINE = 64 };

typedef enum { MEMCHECK_OFF, MEMCHECK_GUARD, MEMCHECK_GUARD_BEFORE } Memcheck;

typedef struct {
    bool is_loaded;
    Memcheck memcheck;
    size_t align;
    bool pools_off; /* the frameworks ask the driver for each array */
    bool armed;     /* the driver is set to stop at a fault, for a debugger or for a core */
    bool checks_bounds;
    bool dumps_core, hold, patch_exits, paces;
    bool watches, follows_host_bytes; /* a watched rerun, which has a plan */
    int controller;
    int launchers_group; /* the process group that a job launcher will kill, or 0 */
    uint64_t trap_at; /* a launch, counted from 1 */
    char directory[4000]; /* empty when the recorder was loaded without tracer, and then it is idle */
} Settings;

typedef struct {
    uint32_t id;
    bool in_hook;
    const char *python_state; /* CPython's, if the thread had Python frames at its last recorded call */
    size_t tensor_bytes;      /* that were asked for, while the thread is inside PyTorch's allocator */
    struct Gate *gate; /* that the thread is entering */
} Thread;

extern __thread Thread this_thread __attribute__((tls_model("initial-exec")));

const Settings *settings(void);

/* Whether a block that this thread now asks of the driver is for PyTorch's pool. */
static inline bool pool_is_growing(void) { return this_thread.tensor_bytes && !settings()->pools_off; }

uint32_t thread_id(void);
uint64_t now_ns(void);
void sleep_us(unsigned microseconds);

/* Run `work` on a detached thread that takes none of the program's signals. */
bool start_thread(void *(*work)(void *), void *argument);

/* Zeroed memory that does not come from malloc, which a crashing program may have broken. */
void *map_pages(size_t size);

/* Whether `name` starts with one of `prefixes`, which end with NULL. */
bool has_prefix(const char *name, const char *const *prefixes);

/* One line on the program's standard error. */
void tell_user(const char *line);

/* For x86-64, compilers make a plain prefetch of the builtin, and the store must still ask the other cores. */
static inline void prefetch_for_writing(const void *address) {
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static inline uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }
static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }
