#include "guards/pending_frees.h"

#include <pthread.h>
#include <string.h>

#include "ledger/store.h"

enum { BUSY_BEFORE_GIVING_UP = 4 };
/* The stream may be waiting for the host, and the launch may never use its stale pointer. */
static const uint64_t AWAIT_LIMIT_NS = 5000000000;

typedef enum { PASS, TAKE, STOP } Choice;

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS Guard *first, *last;
PER_PROCESS Range *by_address;
PER_PROCESS uint64_t tickets, not_counted, counted_until;

uint64_t pending_ticket(void) { return LOAD(tickets); }

void pending_add(Guard *guard, Context *waits_in) {
    pthread_mutex_lock(&lock);
    guard->waits_in = waits_in;
    guard->ticket = ADD(tickets, 1);
    guard->next = NULL;
    if (last) last->next = guard;
    else STORE(first, guard);
    last = guard;
    range_insert(&by_address, &guard->range);
    not_counted++;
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
        range_remove(&by_address, &guard->range);
        not_counted -= guard->ticket > counted_until;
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

static Choice if_same(Guard *guard, void *wanted) { return guard == wanted ? TAKE : PASS; }

static Guard *take_holder_of(uint64_t address) {
    pthread_mutex_lock(&lock);
    Guard *guard = (Guard *)range_at(by_address, address);
    if (guard && (!guard->done || guard->was_awaited)) guard = NULL;
    if (guard) guard->was_awaited = true;
    pthread_mutex_unlock(&lock);
    return guard ? take(if_same, guard) : NULL;
}

void pending_await_arguments(Call *call, const void *arguments, size_t size) {
    for (size_t at = 0; LOAD(first) && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)arguments + at, sizeof word);
        Guard *guard = take_holder_of(word);
        if (!guard) continue;
        Visit visit = context_visit(NULL);
        if (poll_until_ready(REAL(cuEventQuery), guard->done, AWAIT_LIMIT_NS)) pending_add(guard, guard->waits_in);
        else guard_release(call, guard);
        context_end_visit(visit);
    }
}

void pending_count_exposed(void) {
    if (!LOAD(first)) return;
    pthread_mutex_lock(&lock);
    ADD(store_header()->unquarantined, not_counted);
    not_counted = 0;
    counted_until = LOAD(tickets);
    pthread_mutex_unlock(&lock);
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
