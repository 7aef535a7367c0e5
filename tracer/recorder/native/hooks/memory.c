/* Allocations and frees. */
#include "base/table.h"
#include "calls/buffers.h"
#include "calls/waits.h"
#include "guards/guards.h"
#include "hooks/ending.h"
#include "ledger/captures.h"
#include "ledger/store.h"
#include "watches/heap.h"

static CUresult allocated(Call *call, Allocation draft, CUresult result) {
    Context *context = context_current();
    bool outlives_context = draft.kind == KIND_ASYNC || draft.kind == KIND_VIRTUAL || draft.kind == KIND_IMPORTED;
    draft.device = (int16_t)context_device(context);
    buffers_allocated(call, &draft, result, outlives_context ? NULL : context);
    return result;
}

static CUresult allocated_at(Call *call, AllocationKind kind, const CUdeviceptr *address, size_t size, CUresult result) {
    return allocated(call, (Allocation){.kind = kind, .address = result ? 0 : *address, .size = size}, result);
}

static CUresult pinned_at(Call *call, AllocationKind kind, void *const *address, size_t size, CUresult result) {
    if (kind == KIND_PINNED && result == CUDA_SUCCESS) heap_note_block((uintptr_t)*address, size);
    return allocated(call, (Allocation){.kind = kind, .address = result ? 0 : (uintptr_t)*address, .size = size}, result);
}

/* The driver's call, made again if it lacked memory that guards were only keeping for reuse. */
#define WITH_ROOM(attempt)                                                                     \
    ({                                                                                         \
        CUresult outcome = attempt;                                                            \
        outcome == CUDA_ERROR_OUT_OF_MEMORY && guards_make_room(call, true) ? attempt : outcome; \
    })

static bool guarded(Call *call, CUdeviceptr *address, Allocation *draft, PoolShare *pool, const char **why_not) {
    if (!address || settings()->memcheck == MEMCHECK_OFF || !guards_allocate(call, draft, pool, why_not)) return false;
    *address = draft->address;
    ending_watch();
    return true;
}

static CUresult unguarded(Call *call, const CUdeviceptr *address, Allocation draft, const char *why_not, CUresult result) {
    if (result == CUDA_SUCCESS && address) draft.address = *address;
    if (result == CUDA_SUCCESS && why_not && settings()->memcheck != MEMCHECK_OFF) store_tally(why_not);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) guards_explain_refusal(draft.size);
    return allocated(call, draft, result);
}

HOOK(cuMemAlloc_v2, (CUdeviceptr *address, size_t size), (address, size)) {
    Allocation draft = {.kind = KIND_DEVICE, .size = size};
    const char *why_not = NULL;
    if (guarded(call, address, &draft, NULL, &why_not)) return CUDA_SUCCESS;
    return unguarded(call, address, draft, why_not, WITH_ROOM(real(address, size)));
}

HOOK(cuMemAllocPitch_v2, (CUdeviceptr *address, size_t *pitch, size_t width, size_t rows, unsigned element),
     (address, pitch, width, rows, element)) {
    /* The driver's own pitch is the next multiple of the texture alignment. */
    size_t alignment = device_facts(context_device(context_current()))->texture_alignment;
    Allocation draft = {.kind = KIND_PITCHED, .pitch = round_up(width, alignment), .width = width};
    const char *why_not = NULL;
    if (pitch && (element == 4 || element == 8 || element == 16) && !__builtin_mul_overflow(draft.pitch, rows, &draft.size) &&
        guarded(call, address, &draft, NULL, &why_not)) {
        *pitch = draft.pitch;
        return CUDA_SUCCESS;
    }
    CUresult result = WITH_ROOM(real(address, pitch, width, rows, element));
    draft.pitch = result == CUDA_SUCCESS && pitch ? *pitch : 0;
    draft.size = larger(draft.pitch, width) * rows;
    return unguarded(call, address, draft, why_not, result);
}

HOOK(cuMemAllocManaged, (CUdeviceptr *address, size_t size, unsigned flags), (address, size, flags)) {
    Allocation draft = {.kind = KIND_MANAGED, .size = size};
    return unguarded(call, address, draft, "managed memory", real(address, size, flags));
}

static bool guarded_in_order(Call *call, CUdeviceptr *address, Allocation *draft, CUmemoryPool pool, const char **why_not) {
    *why_not = "from a pool with special properties";
    PoolShare *share = settings()->memcheck == MEMCHECK_OFF ? NULL : memory_pool_share(pool, context_device(context_current()));
    return share && guarded(call, address, draft, share, why_not);
}

STREAM_HOOK(cuMemAllocAsync, _ptsz, (CUdeviceptr *address, size_t size, CUstream stream), (address, size, stream)) {
    call_on_stream(call, stream);
    Allocation draft = {.kind = KIND_ASYNC, .size = size};
    const char *why_not;
    if (guarded_in_order(call, address, &draft, NULL, &why_not)) return CUDA_SUCCESS;
    return unguarded(call, address, draft, why_not, WITH_ROOM(real(address, size, stream)));
}

STREAM_HOOK(cuMemAllocFromPoolAsync, _ptsz, (CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream),
            (address, size, pool, stream)) {
    call_on_stream(call, stream);
    Allocation draft = {.kind = KIND_ASYNC, .size = size};
    const char *why_not = NULL;
    if (pool && guarded_in_order(call, address, &draft, pool, &why_not)) return CUDA_SUCCESS;
    return unguarded(call, address, draft, why_not, WITH_ROOM(real(address, size, pool, stream)));
}

/* False when the address is for the driver to free. */
static bool freed_by_guards(Call *call, CUdeviceptr address, CUresult (*free_guard)(Call *, Guard *), CUresult *result) {
    if (settings()->memcheck == MEMCHECK_OFF) return false;
    Guard *guard = guards_take(address);
    *result = guard ? free_guard(call, guard) : CUDA_ERROR_INVALID_VALUE;
    return guard || guards_find(address, &(GuardedRange){0});
}

/* Waiting for a context ruins any capture in it, which the driver's own free need not do. */
static CUresult probe_before_free(void) {
    Context *context = settings()->armed ? context_current() : NULL;
    if (!context || !LOAD(context->unprobed_streams) || !captures_hold_off()) return CUDA_SUCCESS;
    CUresult result = context_wait(context, NULL, NULL);
    captures_allow();
    return result;
}

HOOK(cuMemFree_v2, (CUdeviceptr address), (address)) {
    if (!address) return real(address);
    Buffer *buffer = buffers_freeing(call, address);
    CUresult result;
    if (freed_by_guards(call, address, guards_free, &result)) return buffers_freed(call, buffer, result);
    result = buffer_free_waits(buffer) ? probe_before_free() : CUDA_SUCCESS;
    return buffers_freed(call, buffer, result ? result : real(address));
}

STREAM_HOOK(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream)) {
    if (!address) return real(address, stream);
    call_on_stream(call, stream);
    Buffer *buffer = buffers_freeing(call, address);
    CUresult result;
    if (!freed_by_guards(call, address, guards_free_in_order, &result)) result = real(address, stream);
    return buffers_freed(call, buffer, result);
}

HOOK(cuMemAllocHost_v2, (void **address, size_t size), (address, size)) {
    return pinned_at(call, KIND_PINNED, address, size, real(address, size));
}

HOOK(cuMemHostAlloc, (void **address, size_t size, unsigned flags), (address, size, flags)) {
    return pinned_at(call, KIND_PINNED, address, size, real(address, size, flags));
}

HOOK(cuMemHostRegister_v2, (void *address, size_t size, unsigned flags), (address, size, flags)) {
    return pinned_at(call, KIND_REGISTERED, &address, size, real(address, size, flags));
}

HOOK(cuMemFreeHost, (void *address), (address)) {
    if (!address) return real(address);
    Buffer *buffer = buffers_freeing(call, (uintptr_t)address);
    return buffers_freed(call, buffer, real(address));
}
TWIN(cuMemHostUnregister, cuMemFreeHost, (void *address), (address))

PER_PROCESS Table imported_handles; /* under the store's lock; a handle stays until the driver gives it out again */

static void note_handle(CUmemGenericAllocationHandle handle, bool is_imported) {
    store_lock();
    if (is_imported && handle) table_put(&imported_handles, handle, true);
    else table_remove(&imported_handles, handle);
    store_unlock();
}

HOOK(cuMemImportFromShareableHandle, (CUmemGenericAllocationHandle *handle, void *shared, CUmemAllocationHandleType type),
     (handle, shared, type)) {
    CUresult result = real(handle, shared, type);
    if (result == CUDA_SUCCESS) note_handle(*handle, true);
    return result;
}

/* Physical memory has no address until it is mapped, so only a refusal is worth an event. */
HOOK(cuMemCreate,
     (CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties, unsigned long long flags),
     (handle, size, properties, flags)) {
    CUresult result = WITH_ROOM(real(handle, size, properties, flags));
    if (result == CUDA_SUCCESS) note_handle(*handle, false);
    return result ? allocated_at(call, KIND_VIRTUAL, NULL, size, result) : result;
}

HOOK(cuMemMap,
     (CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags),
     (address, size, offset, handle, flags)) {
    store_lock();
    AllocationKind kind = table_get(&imported_handles, handle) ? KIND_IMPORTED : KIND_VIRTUAL;
    store_unlock();
    return allocated_at(call, kind, &address, size, real(address, size, offset, handle, flags));
}

/* One call may unmap several mappings. The program still owns the addresses afterwards. */
HOOK(cuMemUnmap, (CUdeviceptr address, size_t size), (address, size)) {
    Buffer *first = buffers_freeing(call, address);
    CUresult result = buffers_freed(call, first, real(address, size));
    if (result == CUDA_SUCCESS) buffers_free_range(call, address, address + size);
    return result;
}
