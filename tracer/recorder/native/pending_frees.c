#include "pending_frees.h"

#include <pthread.h>

enum { BUSY_BEFORE_GIVING_UP = 4 };

typedef enum { PASS, TAKE, STOP } Choice;

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS Guard *first, *last;
PER_PROCESS uint64_t tickets;

uint64_t pending_ticket(void) { return LOAD(tickets); }

void pending_add(Guard *guard, Context *waits_in) {
    pthread_mutex_lock(&lock);
    guard->waits_in = waits_in;
    guard->ticket = ADD(tickets, 1);
    guard->next = NULL;
    if (last) last->next = guard;
    else STORE(first, guard);
    last = guard;
    pthread_mutex_unlock(&lock);
}

static Guard *take(Choice (*choose)(Guard *, void *), void *argument) {
    if (!LOAD(first)) return NULL;
    pthread_mutex_lock(&lock);
    Guard *before = NULL, *guard = first;
    Choice choice = STOP;
    while (guard && (choice = choose(guard, argument)) == PASS) before = guard, guard = guard->next;
    if (choice == TAKE) {
        if (before) before->next = guard->next;
        else STORE(first, guard->next);
        if (last == guard) last = before;
    }
    pthread_mutex_unlock(&lock);
    return choice == TAKE ? guard : NULL;
}

static Choice if_finished(Guard *guard, void *argument) {
    Progress *progress = argument;
    if (guard->waits_in == progress->synchronised && guard->ticket <= progress->ticket) return TAKE;
    if (!guard->done) return PASS;
    CUresult result = REAL(cuEventQuery)(guard->done);
    if (result == CUDA_SUCCESS) return TAKE;
    progress->busy += result == CUDA_ERROR_NOT_READY;
    return progress->thorough || progress->busy < BUSY_BEFORE_GIVING_UP ? PASS : STOP;
}

bool pending_release_finished(Call *call, Progress *progress) {
    if (!LOAD(first)) return false;
    bool any = false;
    Visit visit = context_visit(NULL);
    for (Guard *guard; (guard = take(if_finished, progress)); any = true) guard_release(call, guard);
    context_end_visit(visit);
    return any;
}

static Choice if_fits(Guard *freed, void *argument) {
    const Guard *wanted = argument;
    bool same_stream = freed->done && freed->stream == wanted->stream && freed->waits_in == wanted->context;
    bool same_memory = freed->mapping.size == wanted->mapping.size && freed->mapping.device == wanted->mapping.device;
    return same_stream && same_memory && !freed->to_quarantine ? TAKE : PASS;
}

bool pending_hand_on(Guard *guard) {
    Guard *freed = take(if_fits, guard);
    if (!freed) return false;
    /* One handle can stand for several streams, as the per-thread one does. */
    if (REAL(cuStreamWaitEvent)(guard->stream, freed->done, 0)) {
        pending_add(freed, freed->waits_in);
        return false;
    }
    guard->mapping = freed->mapping;
    guard_delete(freed);
    return true;
}

void pending_check_slack(Call *call, Context *context) {
    pthread_mutex_lock(&lock);
    for (Guard *guard = first; guard; guard = guard->next)
        if (guard->context == context) guard_check_slack(call, guard);
    pthread_mutex_unlock(&lock);
}

static Choice if_waits_in(Guard *guard, void *context) {
    if (guard->context == context) guard->context = NULL;
    return guard->waits_in == context ? TAKE : PASS;
}

void pending_forget(Context *context) {
    for (Guard *guard; (guard = take(if_waits_in, context));) guard_discard(guard);
}
