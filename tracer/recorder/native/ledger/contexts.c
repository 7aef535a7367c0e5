#include "ledger/contexts.h"

#include "ledger/store.h"

enum { SPIN_NS = 1000000 };

PER_PROCESS Context contexts[MAX_CONTEXTS];
HOT_STATE size_t used;

Context *context_at(size_t index) { return LOAD(contexts[index].handle) ? &contexts[index] : NULL; }

Context *context_find(CUcontext handle) {
    for (size_t i = 0, count = LOAD(used); handle && i < count; i++)
        if (LOAD(contexts[i].handle) == handle) return &contexts[i];
    return NULL;
}

Context *context_on(CUdevice device) {
    for (size_t i = 0, count = LOAD(used); i < count; i++)
        if (context_at(i) && contexts[i].device == device) return &contexts[i];
    return NULL;
}

static COLD Context *add(CUcontext handle, CUdevice device) {
    store_lock();
    Context *context = context_find(handle);
    for (size_t i = 0; !context && i < MAX_CONTEXTS; i++) {
        if (contexts[i].handle) continue;
        context = &contexts[i];
        context->device = device;
        STORE(context->handle, handle);
        STORE(used, larger(used, i + 1));
    }
    store_unlock();
    return context;
}

Context *context_current(void) {
    CUcontext handle = NULL;
    CUdevice device;
    if (REAL(cuCtxGetCurrent)(&handle) || !handle) return NULL;
    Context *context = context_find(handle);
    return context || REAL(cuCtxGetDevice)(&device) ? context : add(handle, device);
}

void context_forget(Context *context) {
    store_lock();
    context->own_stream = NULL;
    context->stalled = context->probe_was_tried = false;
    context->probe = NULL;
    context->unprobed_streams = 0;
    context->life++;
    STORE(context->finished, LOAD(context->launched));
    STORE(context->handle, NULL);
    store_unlock();
}

Visit context_visit(Context *context) {
    Visit visit = {.capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    REAL(cuThreadExchangeStreamCaptureMode)(&visit.capture_mode);
    visit.pushed = context && context != context_current() && !REAL(cuCtxPushCurrent_v2)(LOAD(context->handle));
    return visit;
}

void context_end_visit(Visit visit) {
    if (visit.pushed) REAL(cuCtxPopCurrent_v2)(&(CUcontext){NULL});
    REAL(cuThreadExchangeStreamCaptureMode)(&visit.capture_mode);
}

CUresult poll_until_ready(CUresult (*query)(void *), void *handle, uint64_t limit_ns) {
    for (uint64_t start = now_ns();;) {
        CUresult result = query(handle);
        uint64_t waited = now_ns() - start;
        if (result != CUDA_ERROR_NOT_READY || waited > limit_ns) return result;
        if (waited > SPIN_NS) sleep_us(50);
    }
}

uint64_t contexts_launched(void) {
    uint64_t launches = 0;
    for (size_t i = 0, count = LOAD(used); i < count; i++) launches += LOAD(contexts[i].launched);
    return launches;
}

void context_read_limits(void) {
    static const CUlimit wanted[] = {CU_LIMIT_STACK_SIZE, CU_LIMIT_MALLOC_HEAP_SIZE};
    for (size_t i = 0, value; i < COUNT(wanted); i++)
        if (REAL(cuCtxGetLimit)(&value, wanted[i]) == CUDA_SUCCESS) STORE(store_header()->limits[wanted[i]], value);
}

int device_architecture(CUdevice device) {
    int major, minor;
    return REAL(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) ||
                   REAL(cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
               ? 0
               : 10 * major + minor;
}
