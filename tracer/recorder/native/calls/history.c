/* The program's threads only append to the window. A thread of ours digests it: that follows the tensors,
 * gives the oldest events to the buffers that they may have written, and lets go of them. Events go oldest
 * first, so a process that is stopped meanwhile never shows an allocation without its free. */
#include "calls/history.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bounds/feed.h"
#include "ledger/holds.h"
#include "ledger/live_buffers.h"
#include "ledger/store.h"
#include "watches/plan.h"

typedef struct {
    size_t events, bytes;
} Amount;

/* A third of the window goes when it is due. Should it fill first, the program's thread does the work. */
static const Amount DUE = {24576, 16 << 20}, FULL = {32768, 24 << 20};
enum { FOLLOW_EVERY_NS = 25000000, ROUNDS_BETWEEN_TALLIES = 40, FINISH_WAITS = 2500, FINISH_WAIT_US = 100 };
enum { KEPT_ON_FULL_DISK = 256, RETIRED_ON_FULL_DISK = 64 };

HOT_STATE Event **window;
HOT_STATE Amount added, removed;
PER_PROCESS int digest_is_due;
PER_PROCESS int following; /* the process id: a child of vfork shares this memory, and has no digest */
PER_PROCESS bool finish_is_due;

DIGEST_STATE pthread_mutex_t digest_lock;
DIGEST_STATE size_t caught_up, followed, bytes_leaving;

static size_t length(void) { return LOAD(added.events) - LOAD(removed.events); }
static bool has_reached(Amount limit) { return length() >= limit.events || LOAD(added.bytes) - LOAD(removed.bytes) >= limit.bytes; }

/* An old event is in no cache of this processor's, so one a little ahead is fetched meanwhile. */
static void visit_window(size_t first, size_t end, void (*visit)(Event *)) {
    Event **events = LOAD(window); /* once, as the program's threads keep writing beside it */
    for (size_t i = first; i < end; i++) {
        const char *ahead = (const char *)events[smaller(i + 8, end - 1) % FULL.events];
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + CACHE_LINE);
        visit(events[i % FULL.events]);
    }
}

static void leave_window(Event *event) {
    bytes_leaving += store_block_size(event);
    event_release(event);
}

/* Events before `due` are about to go, and so are not waited for. */
static void follow(size_t due) {
    size_t newest = LOAD(added.events);
    Event **events = LOAD(window);
    while (followed < newest && feed_follow(events[followed % FULL.events], followed >= due)) followed++;
}

/* Writers are matched to buffers only now, when most short-lived buffers are gone already. */
static void retire_oldest(size_t count) {
    size_t newest = LOAD(added.events), end = removed.events + count;
    if (settings()->checks_bounds) follow(end);
    visit_window(caught_up, newest, buffers_catch_up);
    caught_up = newest;
    visit_window(removed.events, end, buffers_keep_writer);
    buffers_finish_keeping();
    visit_window(removed.events, end, leave_window);
    STORE(removed.bytes, bytes_leaving);
    STORE(removed.events, end);
}

static void digest(void) {
    pthread_mutex_lock(&digest_lock);
    if (has_reached(DUE)) retire_oldest(length() / 3);
    pthread_mutex_unlock(&digest_lock);
}

static void keep_up(unsigned round) {
    bool finishes = LOAD(finish_is_due);
    pthread_mutex_lock(&digest_lock);
    follow(finishes ? SIZE_MAX : 0);
    if (finishes) feed_finish();
    else if (round % ROUNDS_BETWEEN_TALLIES == 0) feed_write_tallies();
    pthread_mutex_unlock(&digest_lock);
    if (finishes) STORE(finish_is_due, false);
}

static void *digest_when_due(void *unused) {
    this_thread.in_hook = true;
    for (unsigned round = 1;; round++) {
        const struct timespec *limit = LOAD(following) ? &(struct timespec){.tv_nsec = FOLLOW_EVERY_NS} : NULL;
        syscall(SYS_futex, &digest_is_due, FUTEX_WAIT_PRIVATE, false, limit);
        if (LOAD(digest_is_due)) {
            digest();
            STORE(digest_is_due, false);
        }
        if (LOAD(following)) keep_up(round);
    }
    return unused;
}

/* Where the thread cannot start, a digest stays due for good, and is done whenever the window is full. */
static void ask_for_digest(void) {
    PER_PROCESS bool started;
    if (EXCHANGE(digest_is_due, true)) return;
    if (EXCHANGE(started, true)) syscall(SYS_futex, &digest_is_due, FUTEX_WAKE_PRIVATE, 1);
    else start_thread(digest_when_due, NULL);
}

void history_start_following(void) {
    if (!EXCHANGE(following, getpid())) ask_for_digest();
}

void history_finish_following(void) {
    if (LOAD(following) != getpid()) return;
    STORE(finish_is_due, true);
    ask_for_digest();
    for (int waits = 0; waits < FINISH_WAITS && LOAD(finish_is_due); waits++) sleep_us(FINISH_WAIT_US);
}

static COLD void make_room(void) {
    while (has_reached(LOAD(digest_is_due) ? FULL : DUE)) {
        store_unlock();
        if (has_reached(FULL)) digest();
        else ask_for_digest();
        store_lock();
        if (!has_reached(FULL)) return;
    }
}

/* The latest events are worth more than the oldest. */
static COLD void make_room_on_disk(void) {
    store_unlock();
    pthread_mutex_lock(&digest_lock);
    if (length() > KEPT_ON_FULL_DISK) retire_oldest(RETIRED_ON_FULL_DISK);
    pthread_mutex_unlock(&digest_lock);
    store_lock();
    make_room();
}

static Event *take_block(size_t *size) {
    if (!window) STORE(window, map_pages(FULL.events * sizeof *window));
    if (!window) return NULL;
    if (has_reached(DUE)) make_room();
    Event *block = store_take(size);
    if (block) return block;
    make_room_on_disk();
    return store_take(size);
}

HOT Event *history_add(const Event *draft, size_t size) {
    Header *header = store_header();
    size_t block_size = size;
    Event *event = take_block(&block_size);
    STORE(header->events, header->events + 1);
    if (!event) return NULL;
    memcpy((char *)event + 1, (const char *)draft + 1, size - 1);
    event->number = header->events;
    event->holders = 1 + (draft->result == PENDING);
    STORE(event->type, draft->type);
    window[added.events % FULL.events] = event;
    prefetch_for_writing(&window[(added.events + CACHE_LINE / sizeof event) % FULL.events]);
    STORE(added.bytes, added.bytes + block_size);
    STORE(added.events, added.events + 1);
    if (settings()->watches) plan_match(event);
    return event;
}

void history_pause(void) { pthread_mutex_lock(&digest_lock); }
void history_resume(void) { pthread_mutex_unlock(&digest_lock); }
void history_visit(void (*visit)(Event *)) { visit_window(removed.events, added.events, visit); }
