#include "watches/host_stores.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "snapshots/frames.h"
#include "stacks/python_stacks.h"
#include "stacks/torch_autograd.h"
#include "stacks/unwind.h"
#include "watches/watchpoints.h"

/* Keys for saved frames start above those of the orders. */
enum { FIRST_FRAMES_KEY = 1000, MAX_FRAMES_SAVED = 16, MAX_TRAPS = 200000 };

typedef struct {
    size_t length; /* 0 while the bytes hold another value, or no store of it was seen */
    HostStore stores[MAX_TRAIL];
} Trail;

typedef struct {
    uintptr_t block, address; /* 0 before its allocation and after its free */
    bool holds_value;
    Trail trail;
} Station;

PER_PROCESS Order *order;
PER_PROCESS Station stations[MAX_HOPS];
PER_PROCESS uint32_t watched_thread, frames_saved, traps;
static __thread unsigned copying __attribute__((tls_model("initial-exec")));

#define EACH_LIVE(station) \
    for (Station *station = stations; order && station < stations + order->hop_count; station++) \
        if (station->address)

static bool holds_value(const Station *station) { return !memcmp((void *)station->address, order->value, order->size); }

static void place_watchpoints(void) {
    uintptr_t addresses[WATCHPOINTS] = {0};
    size_t count = 0;
    EACH_LIVE(station) if (count < WATCHPOINTS) addresses[count++] = station->address;
    int error = watched_thread ? watchpoints_set(watched_thread, addresses, order->size) : 0;
    if (error) order->error = (uint32_t)error;
}

static void stop_watching(int error) {
    if (!order) return;
    memset(stations, 0, sizeof stations);
    place_watchpoints();
    if (error) order->error = (uint32_t)error;
    order = NULL;
}

/* When the trail is full, the birth and the latest store are worth most. */
static void extend(Trail *trail, const Walked *walked, const ucontext_t *trap) {
    bool was_in_hook = EXCHANGE(this_thread.in_hook, true);
    HostStore store = {stack_of(walked->addresses, walked->count), python_stack(autograd_waiting_stack(), NULL), .is_copy = !trap};
    if (!trail->length && frames_saved < MAX_FRAMES_SAVED) frames_save(store.frames = FIRST_FRAMES_KEY + frames_saved++, trap);
    trail->length = smaller(trail->length + 1, MAX_TRAIL);
    trail->stores[trail->length - 1] = store;
    this_thread.in_hook = was_in_hook;
}

/* A trap does not say which watchpoint it was, but the bytes do. A store of what they held already is only
 * known to be theirs when there is no other watchpoint. */
static void on_trap(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    int before = errno;
    size_t live = 0;
    EACH_LIVE(station) live++;
    EACH_LIVE(station) if (!copying) {
        bool held = EXCHANGE(station->holds_value, holds_value(station));
        if (!station->holds_value || this_thread.in_hook) {
            station->trail.length = 0;
        } else if (!held || (live == 1 && !station->trail.length)) {
            Walked walked;
            unwind_from_signal(context, &walked);
            walked.addresses[0]--; /* the trap comes after the store */
            extend(&station->trail, &walked, context);
        }
    }
    if (++traps > MAX_TRAPS) stop_watching(E2BIG);
    errno = before;
}

void host_stores_prepare(void) {
    for (Orders left = plan_orders(); left.begin < left.end; left.begin++)
        if (left.begin->kind == FOLLOW_SOURCE && left.begin->hop_count) order = left.begin;
}

void host_stores_allocated(uint32_t key, uint32_t ordinal, uintptr_t block) {
    for (size_t i = 0; order && i < order->hop_count; i++) {
        if (order->hops[i].key != key || order->hops[i].ordinal != ordinal) continue;
        stations[i] = (Station){.block = block, .address = block + order->hops[i].offset};
        stations[i].holds_value = holds_value(&stations[i]);
        if (REPLACE(watched_thread, 0, thread_id()))
            sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
        place_watchpoints();
    }
}

void host_stores_freeing(uintptr_t block) {
    EACH_LIVE(station) if (station->block == block) station->address = 0, place_watchpoints();
}

void host_stores_copy_begins(void) { copying++; }

void host_stores_copied(uintptr_t to, uintptr_t from, size_t size, void *const *frame) {
    EACH_LIVE(station) if (station->address - to < size) {
        Trail trail = {0};
        EACH_LIVE(source) if (source->address == from + (station->address - to)) trail = source->trail;
        if ((station->holds_value = holds_value(station))) {
            Walked walked;
            unwind_from_hook(frame, false, &walked);
            extend(&trail, &walked, NULL);
        }
        station->trail = station->holds_value ? trail : (Trail){0};
    }
    copying--;
}

void host_stores_answer(Order *asked, uintptr_t address) {
    EACH_LIVE(station) if (asked == order && station->address == address && holds_value(station)) {
        memcpy(asked->trail, station->trail.stores, sizeof asked->trail);
        asked->count = station->trail.length;
    }
    if (asked == order) stop_watching(0);
    asked->is_done = true;
}
