/* A guard never makes the program wait for something that the program has yet to do: every wait that
 * the driver's own call would not make has a time limit. */
#include "guards.h"

#include <pthread.h>
#include <stdlib.h>

#include "buffers.h"
#include "ending.h"
#include "graphs.h"
#include "mappings.h"
#include "poison.h"
#include "pools.h"
#include "sites.h"
#include "store.h"

enum { PROMISED_ALIGNMENT = 256, FREES_POLLED = 4 };
static const uint64_t FREE_LIMIT_NS = 200000000, ROOM_LIMIT_NS = 10000000000;

struct Guard {
    Range range;
    Mapping mapping;
    Context *context; /* NULL once a stream-ordered buffer has outlived it */
    uint64_t allocation;
    bool stream_ordered, checked, slack_is_clean;

    /* A buffer that is freed while the GPU may still use it waits for `done`, or else for the next
     * time that a free synchronises `waits_in`. */
    Context *waits_in;
    CUevent done;
    CUstream stream;
    uint64_t ticket;
    Guard *next;
};

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS Range *live;
PER_PROCESS Guard *first_waiting, *last_waiting;
PER_PROCESS uint64_t tickets, wasted[MAX_DEVICES];
PER_PROCESS size_t raised_alignment;

/* The driver packs small buffers together, and rounds large ones up as we do. */
static uint64_t waste_of(const DeviceFacts *device, size_t size) { return size < device->granule ? device->granule - size : 0; }

static uint64_t guard_waste(const Guard *guard) {
    return waste_of(device_facts(guard->mapping.device), guard->range.end - guard->range.start);
}

static Extent extent_of(const Guard *guard) {
    return (Extent){guard->range.start, guard->range.end, guard->mapping.place, guard->allocation};
}

static void check_slack(Call *call, Guard *guard) {
    if (!guard->slack_is_clean || !guard->context) return;
    Extent extent = extent_of(guard);
    Visit visit = context_visit(guard->context);
    guard->slack_is_clean = !poison_check_slack(call, guard->context, &extent);
    context_end_visit(visit);
}

static void forget(Guard *guard) {
    if (guard->done) REAL(cuEventDestroy_v2)(guard->done);
    ADD(wasted[guard->mapping.device], -guard_waste(guard));
    free(guard);
}

/* The GPU has finished with the buffer. */
static void release(Call *call, Guard *guard) {
    check_slack(call, guard);
    if (guard->checked) mapping_quarantine(&guard->mapping);
    else mapping_recycle(&guard->mapping);
    forget(guard);
}

static void make_live(Guard *guard) {
    pthread_mutex_lock(&lock);
    mapping_update_peers(&guard->mapping);
    range_insert(&live, &guard->range);
    pthread_mutex_unlock(&lock);
}

/* Buffers that wait to be released */

static void release_later(Guard *guard, Context *waits_in) {
    pthread_mutex_lock(&lock);
    guard->waits_in = waits_in;
    guard->ticket = ADD(tickets, 1);
    guard->next = NULL;
    if (last_waiting) last_waiting->next = guard;
    else STORE(first_waiting, guard);
    last_waiting = guard;
    pthread_mutex_unlock(&lock);
}

typedef enum { PASS, TAKE, STOP } Choice;

static Guard *take_waiting(Choice (*choose)(Guard *, void *), void *argument) {
    if (!LOAD(first_waiting)) return NULL;
    pthread_mutex_lock(&lock);
    Guard *before = NULL, *guard = first_waiting;
    Choice choice = STOP;
    while (guard && (choice = choose(guard, argument)) == PASS) before = guard, guard = guard->next;
    if (choice == TAKE) {
        if (before) before->next = guard->next;
        else STORE(first_waiting, guard->next);
        if (last_waiting == guard) last_waiting = before;
    }
    pthread_mutex_unlock(&lock);
    return choice == TAKE ? guard : NULL;
}

typedef struct {
    Context *synchronised; /* after `ticket` was given out */
    uint64_t ticket;
    size_t polls_left;
    bool saw_busy;
} Progress;

static Choice if_finished(Guard *guard, void *argument) {
    Progress *progress = argument;
    if (guard->waits_in == progress->synchronised && guard->ticket <= progress->ticket) return TAKE;
    if (!guard->done) return PASS;
    CUresult result = REAL(cuEventQuery)(guard->done);
    if (result == CUDA_SUCCESS) return TAKE;
    progress->saw_busy |= result == CUDA_ERROR_NOT_READY;
    return --progress->polls_left ? PASS : STOP;
}

static bool release_finished(Call *call, Progress *progress) {
    if (!LOAD(first_waiting)) return false;
    bool any = false;
    Visit visit = context_visit(NULL);
    for (Guard *guard; (guard = take_waiting(if_finished, progress)); any = true) release(call, guard);
    context_end_visit(visit);
    return any;
}

static Choice if_follows(Guard *freed, void *argument) {
    const Guard *wanted = argument;
    return freed->done && !freed->checked && freed->stream == wanted->stream && freed->waits_in == wanted->context &&
                   freed->mapping.size == wanted->mapping.size && freed->mapping.device == wanted->mapping.device
               ? TAKE
               : PASS;
}

/* As the driver's pool does, reuse what the same stream has freed, however far the host has run ahead.
 * The wait is for a handle that stands for several streams, such as the per-thread one. */
static bool inherit_mapping(Guard *guard) {
    Guard *freed = take_waiting(if_follows, guard);
    if (!freed) return false;
    if (REAL(cuStreamWaitEvent)(guard->stream, freed->done, 0)) {
        release_later(freed, freed->waits_in);
        return false;
    }
    guard->mapping = freed->mapping;
    forget(freed);
    return true;
}

/* Allocating */

static bool is_nearly_full(const DeviceFacts *device) {
    size_t available, total;
    return REAL(cuMemGetInfo_v2)(&available, &total) || available < device->total / 16;
}

/* Returns why there is no mapping, or NULL. */
static const char *find_mapping(Call *call, Guard *guard, const DeviceFacts *facts, bool wasteful) {
    CUdevice device = guard->mapping.device;
    size_t size = guard->mapping.size;
    if (guard->stream_ordered && !guard->checked && inherit_mapping(guard)) return NULL;
    release_finished(call, &(Progress){.polls_left = FREES_POLLED});
    if (mapping_from_spares(&guard->mapping, device, size)) return NULL;
    if (wasteful && is_nearly_full(facts)) return "the GPU was nearly full";
    if (mapping_create(&guard->mapping, device, size)) return NULL;
    if (guards_make_room(call, true) && mapping_create(&guard->mapping, device, size)) return NULL;
    return "the driver refused a mapping";
}

static size_t alignment_for(const Allocation *draft, const DeviceFacts *device, Site site) {
    if (draft->kind == KIND_PITCHED || site.maker == MADE_BY_NVIDIA_LIBRARY) return device->texture_alignment;
    size_t natural = smaller(draft->size & -draft->size, PROMISED_ALIGNMENT);
    return larger(larger(natural, device->widest_access), larger(settings()->align, LOAD(raised_alignment)));
}

/* Half of the allowance is kept for new sites, so that one loop cannot leave the rest of a program bare. */
static bool affords_waste(CUdevice device, Site site, uint64_t waste) {
    uint64_t allowance = device_facts(device)->total / (settings()->memcheck == MEMCHECK_TENSORS ? 4 : 32);
    return !waste || LOAD(wasted[device]) + waste <= (site.is_new ? allowance : allowance / 2);
}

static const char *place_buffer(Call *call, Guard *guard, Allocation *draft, Site site) {
    const DeviceFacts *facts = device_facts(draft->device);
    uint64_t waste = waste_of(facts, draft->size);
    if (!affords_waste(draft->device, site, waste)) return "too many small buffers";
    guard->checked = site_affords_checks(site);
    guard->mapping = (Mapping){.size = round_up(draft->size, facts->granule), .device = draft->device};
    const char *why_not = find_mapping(call, guard, facts, waste);
    if (why_not) return why_not;

    Placement place = guard->mapping.place;
    uint64_t start = place.mapped_end - round_up(draft->size, alignment_for(draft, facts, site));
    if (settings()->memcheck == MEMCHECK_GUARD_BEFORE) start = place.mapped_start;
    guard->range = (Range){.start = start, .end = start + draft->size};
    ADD(wasted[draft->device], waste);
    return NULL;
}

static bool poison(Guard *guard) {
    Extent extent = extent_of(guard);
    return guard->slack_is_clean = poison_fill(guard->context, &extent);
}

static const char *obstacle(Call *call, const Allocation *draft, const Context *context, Site site) {
    CUcontext of_stream;
    if (!device_facts(draft->device)->granule) return "the GPU cannot map virtual memory";
    if (draft->kind == KIND_ASYNC ? call->graph != NULL : graphs_any_capture()) return "made during stream capture";
    if (draft->kind == KIND_ASYNC && (REAL(cuStreamGetCtx)(call->stream, &of_stream) || of_stream != context->handle))
        return "made on another context's stream";
    if (site.maker == MADE_TO_BE_SHARED) return "made by a communication library";
    /* A guard there would watch only the block's last tensor, and stop tensors being shared by IPC. */
    if (pools_is_growing() && settings()->memcheck != MEMCHECK_TENSORS) return "blocks of PyTorch's pool";
    return NULL;
}

bool guards_allocate(Call *call, Allocation *draft, const char **why_not) {
    Context *context = context_current();
    Header *header = store_header();
    *why_not = NULL;
    if (!context || !draft->size || LOAD(header->fatal_result)) return false;
    draft->device = (int16_t)context->device;
    Site site = site_of(call);
    if ((*why_not = obstacle(call, draft, context, site)) || draft->size > device_facts(draft->device)->total) return false;
    Guard *guard = malloc(sizeof *guard);
    if (!guard) return false;
    *guard = (Guard){.context = context, .stream_ordered = draft->kind == KIND_ASYNC, .stream = call->stream};

    Visit visit = context_visit(NULL);
    if ((*why_not = place_buffer(call, guard, draft, site))) {
        free(guard);
    } else if (guard->checked && !poison(guard)) {
        *why_not = "the GPU was too busy to poison it";
        release_later(guard, context);
    }
    context_end_visit(visit);
    if (*why_not) return false;

    draft->address = guard->range.start;
    draft->guard = guard->mapping.place;
    draft->poisoned = guard->checked;
    guard->allocation = buffers_allocated(call, draft, CUDA_SUCCESS, guard->stream_ordered ? NULL : context);
    ADD(header->guarded, 1);
    if (!guard->checked) ADD(header->unquarantined, 1);
    make_live(guard);
    ending_watch();
    return true;
}

bool guards_make_room(Call *call, bool patiently) {
    bool any = false;
    for (uint64_t deadline = now_ns() + ROOM_LIMIT_NS;; sleep_us(200)) {
        Progress progress = {.polls_left = SIZE_MAX};
        any |= release_finished(call, &progress);
        if (!patiently || !progress.saw_busy || now_ns() > deadline) return mappings_drop_spares() || any;
    }
}

void guards_explain_refusal(size_t size) {
    PER_PROCESS bool told;
    size_t available, total;
    CUdevice device = context_device(context_current());
    uint64_t waste = device < MAX_DEVICES ? LOAD(wasted[device]) : 0;
    if (!waste || REAL(cuMemGetInfo_v2)(&available, &total) || size > available + waste || EXCHANGE(told, true)) return;
    tell_user("tracer: the GPU is out of memory, and guards are using enough to be the reason; try --memcheck=off\n");
}

/* Freeing */

Guard *guards_take(uint64_t address) {
    pthread_mutex_lock(&lock);
    Range *range = range_at(live, address);
    if (range && range->start != address) range = NULL;
    if (range) range_remove(&live, range);
    pthread_mutex_unlock(&lock);
    return (Guard *)range;
}

static CUresult synchronise(Context *context) {
    if (!context) return CUDA_SUCCESS;
    Visit visit = context_visit(context);
    CUresult result = context_wait(context, NULL, NULL);
    context_end_visit(visit);
    return result;
}

CUresult guards_free(Call *call, Guard *guard) {
    Context *current = context_current(), *owner = guard->context ? guard->context : current;
    Progress progress = {.synchronised = owner, .ticket = LOAD(tickets), .polls_left = FREES_POLLED};
    /* Synchronising a context ruins any capture in it, which the driver's own free need not do. */
    if (!graphs_hold_off_captures()) {
        release_later(guard, owner);
        return CUDA_SUCCESS;
    }
    CUresult result = synchronise(owner);
    if (result == CUDA_SUCCESS && current != owner) result = synchronise(current);
    graphs_allow_captures();
    if (result != CUDA_SUCCESS) {
        make_live(guard);
        return result;
    }
    release(call, guard);
    release_finished(call, &progress);
    return CUDA_SUCCESS;
}

/* The next launch can be made to fault only if the stream gets here before the host goes on. */
static CUresult wait_for_stream(const Guard *guard) {
    uint64_t start = now_ns();
    CUresult result = poll_until_ready(REAL(cuEventQuery), guard->done, FREE_LIMIT_NS);
    sites_charge(now_ns() - start);
    if (result == CUDA_ERROR_NOT_READY) ADD(store_header()->unquarantined, 1);
    return result;
}

CUresult guards_free_in_order(Call *call, Guard *guard) {
    CUcontext handle;
    /* A graph can free only what a graph allocated. */
    CUresult result = call->graph ? CUDA_ERROR_INVALID_VALUE : REAL(cuStreamGetCtx)(call->stream, &handle);
    Context *context = result ? NULL : context_find(handle);
    if (!result && !context) return guards_free(call, guard);
    Visit visit = context_visit(context);
    guard->stream = call->stream;
    if (!result) result = REAL(cuEventCreate)(&guard->done, CU_EVENT_DISABLE_TIMING);
    if (!result) result = REAL(cuEventRecord)(guard->done, call->stream);
    if (result) {
        if (guard->done) REAL(cuEventDestroy_v2)(EXCHANGE(guard->done, NULL));
        make_live(guard);
    } else if (guard->checked && wait_for_stream(guard) == CUDA_SUCCESS) {
        release(call, guard);
    } else {
        release_later(guard, context);
    }
    context_end_visit(visit);
    return result;
}

/* Every buffer */

static Guard *live_from(uint64_t address) { return (Guard *)range_from(live, address); }

bool guards_find(uint64_t address, GuardedRange *found) {
    pthread_mutex_lock(&lock);
    const Guard *guard = (Guard *)range_at(live, address);
    if (guard)
        *found = (GuardedRange){guard->range.start, guard->range.end - guard->range.start,
                                guard->stream_ordered ? NULL : guard->context->handle, guard->mapping.device};
    pthread_mutex_unlock(&lock);
    return guard;
}

void guards_add_peer(CUdevice device, CUdevice peer) {
    pthread_mutex_lock(&lock);
    mappings_add_peer(device, peer);
    for (Guard *guard = live_from(0); guard; guard = live_from(guard->range.end)) mapping_update_peers(&guard->mapping);
    pthread_mutex_unlock(&lock);
}

void guards_raise_alignment(size_t alignment) { STORE(raised_alignment, alignment); }

void guards_check(Call *call, Context *context) {
    pthread_mutex_lock(&lock);
    for (Guard *guard = live_from(0); guard; guard = live_from(guard->range.end))
        if (guard->context == context) check_slack(call, guard);
    for (Guard *guard = first_waiting; guard; guard = guard->next)
        if (guard->context == context) check_slack(call, guard);
    pthread_mutex_unlock(&lock);
}

static Choice if_waits_in(Guard *guard, void *context) {
    if (guard->context == context) guard->context = NULL;
    return guard->waits_in == context ? TAKE : PASS;
}

static void discard(Guard *guard) {
    guard->done = NULL; /* it went with its context */
    mapping_quarantine(&guard->mapping);
    forget(guard);
}

void guards_forget(Context *context) {
    for (Guard *guard; (guard = take_waiting(if_waits_in, context));) discard(guard);
    pthread_mutex_lock(&lock);
    Guard *guard;
    for (uint64_t next = 0; (guard = live_from(next));) {
        next = guard->range.end;
        if (guard->context != context) continue;
        guard->context = NULL;
        if (guard->stream_ordered) continue;
        range_remove(&live, &guard->range);
        discard(guard);
    }
    pthread_mutex_unlock(&lock);
    mappings_drop_spares();
}
