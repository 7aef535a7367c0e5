/* Starting the driver, limits, waiting for a whole context, and its end. */
#include "calls/buffers.h"
#include "calls/waits.h"
#include "guards/guards.h"
#include "guards/mappings.h"
#include "hooks/ending.h"
#include "hooks/kernels.h"
#include "ledger/contexts.h"
#include "ledger/store.h"

PER_PROCESS struct {
    CUcontext handle;
    int retained;
} primaries[MAX_DEVICES];

HOOK(cuInit, (unsigned flags), (flags)) {
    Header *header = store_header();
    STORE(header->initialised, true);
    CUresult result = real(flags);
    if (LOAD(header->init_result) != CUDA_SUCCESS) STORE(header->init_result, result);
    return result;
}

HOOK(cuCtxSetLimit, (CUlimit limit, size_t value), (limit, value)) {
    call_log(call, EVENT_LIMIT, &(Limit){.limit = (uint64_t)limit, .value = value}.event, sizeof(Limit));
    CUresult result = real(limit, value);
    context_read_limits();
    return result;
}

CUresult cuCtxSynchronize(void) {
    Call call;
    if (!call_enter(&call, API_cuCtxSynchronize, __builtin_frame_address(0))) return REAL(cuCtxSynchronize)();
    contexts_log_wait(&call);
    return call_leave(&call, context_wait(context_current(), NULL, NULL));
}

HOOK(cuCtxSynchronize_v2, (CUcontext handle), (handle)) {
    contexts_log_wait(call);
    return context_wait(handle ? context_find(handle) : context_current(), real, handle);
}

/* A fault found here is held and reported, but the program still gets its own call's result. */
static void before_teardown(Call *call, Context *context) {
    if (!context) return;
    CUresult result = context_settle(call, context);
    if (result == CUDA_SUCCESS && !ending_has_begun()) guards_check(call, context);
    call_leave(call, result);
    this_thread.in_hook = true;
    *call = (Call){.api = call->api, .frame = call->frame};
}

static void after_teardown(Call *call, Context *context) {
    if (!context || ending_has_begun()) return;
    buffers_free_owned(call, context);
    guards_forget(context);
    kernels_forget();
    context_forget(context);
}

HOOK(cuCtxDestroy_v2, (CUcontext handle), (handle)) {
    Context *context = context_find(handle);
    before_teardown(call, context);
    CUresult result = real(handle);
    if (result == CUDA_SUCCESS) after_teardown(call, context);
    return result;
}

static bool is_tracked(CUdevice device) { return device >= 0 && device < MAX_DEVICES; }

HOOK(cuDevicePrimaryCtxRetain, (CUcontext *handle, CUdevice device), (handle, device)) {
    CUresult result = real(handle, device);
    if (result == CUDA_SUCCESS && is_tracked(device)) {
        STORE(primaries[device].handle, *handle);
        ADD(primaries[device].retained, 1);
    }
    return result;
}

/* The CUDA runtime can retain a primary context through a private interface, unseen. */
static Context *primary_of(CUdevice device) {
    CUcontext handle = LOAD(primaries[device].handle);
    unsigned flags;
    int active = 0;
    if (!handle && !REAL(cuDevicePrimaryCtxGetState)(device, &flags, &active) && active &&
        !REAL(cuDevicePrimaryCtxRetain)(&handle, device))
        REAL(cuDevicePrimaryCtxRelease_v2)(device);
    return context_find(handle);
}

static CUresult end_primary(Call *call, CUresult (*end)(CUdevice), CUdevice device) {
    Context *context = primary_of(device);
    before_teardown(call, context);
    CUresult result = end(device);
    unsigned flags;
    int active = 1;
    if (!REAL(cuDevicePrimaryCtxGetState)(device, &flags, &active) && !active) after_teardown(call, context);
    return result;
}

HOOK(cuDevicePrimaryCtxRelease, (CUdevice device), (device)) {
    if (!is_tracked(device) || ADD(primaries[device].retained, -1) > 0) return real(device);
    STORE(primaries[device].retained, 0);
    return end_primary(call, real, device);
}
TWIN(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease, (CUdevice device), (device))

HOOK(cuDevicePrimaryCtxReset, (CUdevice device), (device)) {
    return is_tracked(device) ? end_primary(call, real, device) : real(device);
}
TWIN(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset, (CUdevice device), (device))
