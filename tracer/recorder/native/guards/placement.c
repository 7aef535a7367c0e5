/* Whether an allocation gets a guard, and where it then lies. */
#include <stdlib.h>

#include "calls/buffers.h"
#include "guards/pending_frees.h"
#include "ledger/captures.h"
#include "ledger/store.h"

enum { PROMISED_ALIGNMENT = 256 };
static const uint64_t ROOM_LIMIT_NS = 10000000000;

static const char *obstacle(Call *call, const Guard *guard) {
    CUcontext of_stream;
    if (!device_facts(guard->context->device)->granule) return "the GPU cannot map virtual memory";
    if (guard->pool ? call->graph != NULL : captures_under_way()) return "made during stream capture";
    if (guard->pool && (REAL(cuStreamGetCtx)(call->stream, &of_stream) || of_stream != guard->context->handle))
        return "made on another context's stream";
    if (guard->site.maker == MADE_TO_BE_SHARED) return "made by a communication library";
    /* A guard there would watch only the block's last tensor. */
    if (pool_is_growing()) return "blocks of PyTorch's pool";
    return NULL;
}

/* Half of the allowance is kept for new sites, so that one loop cannot leave the rest of a program bare. */
static bool affords_waste(CUdevice device, Site site, uint64_t waste) {
    uint64_t allowance = device_facts(device)->total / (settings()->pools_off ? 4 : 32);
    return guard_waste_on(device) + waste <= (site.is_new ? allowance : allowance / 2);
}

static bool is_nearly_full(CUdevice device) {
    size_t available, total;
    return REAL(cuMemGetInfo_v2)(&available, &total) || available < device_facts(device)->total / 16;
}

/* The driver's pool reuses a freed buffer before its stream gets to the free. A guard cannot, so it takes
 * little enough that the pool still has room for that. */
static bool affords_ordered(CUdevice device, size_t size) {
    return guard_ordered_bytes_on(device) + size <= device_facts(device)->total / 8;
}

/* These two return why there is no guard, or NULL. */
static const char *find_mapping(Call *call, Guard *guard, bool wasteful) {
    CUdevice device = guard->mapping.device;
    size_t size = guard->mapping.size;
    pending_release_finished(call, &(Progress){0});
    if (guard->pool && !affords_ordered(device, size)) return "too much stream-ordered memory";
    if (mapping_from_spares(&guard->mapping, device, size)) return NULL;
    if ((wasteful || guard->pool) && is_nearly_full(device)) return "the GPU was nearly full";
    if (mapping_create(&guard->mapping, device, size)) return NULL;
    if (guards_make_room(call, !guard->pool) && mapping_create(&guard->mapping, device, size)) return NULL;
    return "the driver refused a mapping";
}

/* The driver's own buffers have the texture alignment, and programs and libraries rely on it. */
static size_t alignment_for(const Allocation *draft, const DeviceFacts *device, Site site) {
    if (!settings()->align || draft->kind == KIND_PITCHED || site.maker == MADE_BY_NVIDIA_LIBRARY)
        return device->texture_alignment;
    size_t natural = smaller(draft->size & -draft->size, PROMISED_ALIGNMENT);
    return larger(larger(natural, device->widest_access), settings()->align);
}

static const char *place_buffer(Call *call, Guard *guard, const Allocation *draft) {
    const DeviceFacts *facts = device_facts(draft->device);
    /* The driver packs small buffers together, and rounds large ones up as we do. */
    uint64_t waste = draft->size < facts->granule ? facts->granule - draft->size : 0;
    if (waste && !affords_waste(draft->device, guard->site, waste)) return "too many small buffers";
    guard->mapping = (Mapping){.size = round_up(draft->size, facts->granule), .device = draft->device};
    const char *why_not = find_mapping(call, guard, waste);
    if (why_not) return why_not;

    Placement place = guard->mapping.place;
    uint64_t start = place.mapped_end - round_up(draft->size, alignment_for(draft, facts, guard->site));
    if (settings()->memcheck == MEMCHECK_GUARD_BEFORE) start = place.mapped_start;
    guard->range = (Range){.start = start, .end = start + draft->size};
    guard_count_memory(guard, waste);
    return NULL;
}

/* A stream-ordered buffer is not the program's until its stream gets here, so the host need not wait. */
static bool poison(Call *call, Guard *guard) {
    Extent extent = guard_extent(guard);
    Visit visit = context_visit(NULL);
    guard->slack_is_poison = guard->pool ? poison_queue(call->stream, &extent) && !guard_mark_stream(guard, call->stream)
                                         : poison_fill(guard->context, &extent);
    context_end_visit(visit);
    return guard->slack_is_poison;
}

static void hand_out(Call *call, Guard *guard, Allocation *draft) {
    draft->address = guard->range.start;
    draft->guard = guard->mapping.place;
    draft->poisoned = guard->slack_is_poison;
    guard->allocation = buffers_allocated(call, draft, CUDA_SUCCESS, guard->pool ? NULL : guard->context);
    ADD(store_header()->guarded, 1);
    guard_make_live(guard);
}

bool guards_allocate(Call *call, Allocation *draft, PoolShare *pool, const char **why_not) {
    Context *context = context_current();
    *why_not = NULL;
    if (!context || !draft->size || LOAD(store_header()->fatal_result)) return false;
    Guard *guard = malloc(sizeof *guard);
    if (!guard) return false;
    *guard = (Guard){.context = context, .site = site_of(call), .pool = pool};
    draft->device = (int16_t)context->device;
    if ((*why_not = obstacle(call, guard)) || draft->size > device_facts(draft->device)->total ||
        (*why_not = place_buffer(call, guard, draft))) {
        free(guard);
        return false;
    }
    if (!poison(call, guard)) {
        *why_not = "the GPU was too busy to poison it";
        pending_add(guard, context);
        return false;
    }
    hand_out(call, guard, draft);
    return true;
}

CUresult guards_import(Call *call, const Extent *original, int descriptor, CUdeviceptr *address) {
    Context *context = context_current();
    if (!context || !device_facts(context->device)->granule) return CUDA_ERROR_INVALID_CONTEXT;
    Guard *guard = malloc(sizeof *guard);
    if (!guard) return CUDA_ERROR_OUT_OF_MEMORY;
    *guard = (Guard){.context = context, .site.is_new = true};
    size_t size = original->place.mapped_end - original->place.mapped_start;
    if (!mapping_import(&guard->mapping, context->device, size, descriptor)) {
        free(guard);
        return CUDA_ERROR_MAP_FAILED;
    }
    uint64_t moved_by = guard->mapping.place.mapped_start - original->place.mapped_start;
    guard->range = (Range){.start = original->start + moved_by, .end = original->end + moved_by};
    *address = guard->range.start;
    hand_out(call, guard,
             &(Allocation){.kind = KIND_IMPORTED, .size = original->end - original->start, .device = (int16_t)context->device});
    return CUDA_SUCCESS;
}

bool guards_make_room(Call *call, bool patiently) {
    bool any = false;
    for (uint64_t deadline = now_ns() + ROOM_LIMIT_NS;; sleep_us(200)) {
        Progress progress = {.thorough = true};
        any |= pending_release_finished(call, &progress);
        if (!patiently || !progress.busy || now_ns() > deadline) return mappings_drop_spares() || any;
    }
}

void guards_explain_refusal(size_t size) {
    PER_PROCESS bool told;
    size_t available, total;
    uint64_t waste = guard_waste_on(context_device(context_current()));
    if (!waste || REAL(cuMemGetInfo_v2)(&available, &total) || size > available + waste || EXCHANGE(told, true)) return;
    tell_user("tracer: the GPU is out of memory, and guards are using enough to be the reason; try --memcheck=off\n");
}
