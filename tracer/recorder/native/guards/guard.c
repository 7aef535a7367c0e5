/* The live guarded buffers, and the end of each. */
#include "guards/guard.h"

#include <pthread.h>
#include <stdlib.h>

PER_PROCESS pthread_mutex_t lock;
PER_PROCESS Range *live;
PER_PROCESS uint64_t wasted[MAX_DEVICES], ordered[MAX_DEVICES];

static Guard *live_from(uint64_t address) { return (Guard *)range_from(live, address); }

Extent guard_extent(const Guard *guard) {
    return (Extent){guard->range.start, guard->range.end, guard->mapping.place, guard->allocation};
}

void guard_make_live(Guard *guard) {
    memory_pool_count(guard->pool, (int64_t)(guard->range.end - guard->range.start));
    pthread_mutex_lock(&lock);
    mapping_update_peers(&guard->mapping);
    range_insert(&live, &guard->range);
    pthread_mutex_unlock(&lock);
}

void guard_check_slack(Call *call, Guard *guard) {
    if (!guard->slack_is_poison || !guard->context) return;
    Extent extent = guard_extent(guard);
    Visit visit = context_visit(guard->context);
    guard->slack_is_poison = !poison_check_slack(call, guard->context, &extent);
    context_end_visit(visit);
}

CUresult guard_mark_stream(Guard *guard, CUstream stream) {
    if (guard->done) REAL(cuEventDestroy_v2)(EXCHANGE(guard->done, NULL)); /* it may be another context's */
    CUresult result = REAL(cuEventCreate)(&guard->done, CU_EVENT_DISABLE_TIMING);
    return result ? result : REAL(cuEventRecord)(guard->done, stream);
}

void guard_count_memory(Guard *guard, uint64_t waste) {
    ADD(wasted[guard->mapping.device], guard->waste = waste);
    if (guard->pool) ADD(ordered[guard->mapping.device], guard->mapping.size);
}

uint64_t guard_waste_on(CUdevice device) { return device < MAX_DEVICES ? LOAD(wasted[device]) : 0; }
uint64_t guard_ordered_bytes_on(CUdevice device) { return LOAD(ordered[device]); }

void guard_discard(Guard *guard) {
    ADD(wasted[guard->mapping.device], -guard->waste);
    if (guard->pool) ADD(ordered[guard->mapping.device], -guard->mapping.size);
    mapping_retire(&guard->mapping);
    free(guard);
}

void guard_release(Call *call, Guard *guard) {
    guard_check_slack(call, guard);
    if (guard->done) REAL(cuEventDestroy_v2)(guard->done);
    guard_discard(guard);
}

Guard *guards_take(uint64_t address) {
    pthread_mutex_lock(&lock);
    Range *range = range_at(live, address);
    if (range && range->start != address) range = NULL;
    if (range) range_remove(&live, range);
    pthread_mutex_unlock(&lock);
    if (range) memory_pool_count(((Guard *)range)->pool, -(int64_t)(range->end - range->start));
    return (Guard *)range;
}

bool guards_find(uint64_t address, GuardedRange *found) {
    pthread_mutex_lock(&lock);
    const Guard *guard = (Guard *)range_at(live, address);
    if (guard)
        *found = (GuardedRange){guard_extent(guard), guard->pool ? NULL : guard->context->handle,
                                guard->pool ? guard->pool->pool : NULL, guard->mapping};
    pthread_mutex_unlock(&lock);
    return guard;
}

void guards_add_peer(CUdevice device, CUdevice peer) {
    pthread_mutex_lock(&lock);
    mappings_add_peer(device, peer);
    for (Guard *guard = live_from(0); guard; guard = live_from(guard->range.end)) mapping_update_peers(&guard->mapping);
    pthread_mutex_unlock(&lock);
}

void guard_check_live(Call *call, Context *context) {
    pthread_mutex_lock(&lock);
    for (Guard *guard = live_from(0); guard; guard = live_from(guard->range.end))
        if (guard->context == context) guard_check_slack(call, guard);
    pthread_mutex_unlock(&lock);
}

void guard_forget_live(Context *context) {
    pthread_mutex_lock(&lock);
    Guard *guard;
    for (uint64_t next = 0; (guard = live_from(next));) {
        next = guard->range.end;
        if (guard->context != context) continue;
        guard->context = guard->done = NULL;
        if (guard->pool) continue;
        range_remove(&live, &guard->range);
        guard_discard(guard);
    }
    pthread_mutex_unlock(&lock);
    mappings_drop_spares();
}
