#include "contexts.h"

#include <stdlib.h>

#include "graphs.h"
#include "notices.h"
#include "probes.h"
#include "store.h"

/* A program may end on purpose with a kernel that never does. */
static const uint64_t SETTLE_LIMIT_NS = 5000000000;
enum { SPIN_NS = 1000000 };

PER_PROCESS Context contexts[MAX_CONTEXTS];
HOT_STATE size_t used;
PER_PROCESS uint64_t launched_without_context;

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

void context_count_launch(Context *context) { ADD(*(context ? &context->launched : &launched_without_context), 1); }

void contexts_log_wait(Call *call) {
    uint64_t submitted = LOAD(launched_without_context);
    call_log_plain(call);
    for (size_t i = 0, count = LOAD(used); i < count; i++) submitted += LOAD(contexts[i].launched);
    call->is_inconclusive = submitted != LOAD(store_header()->launches);
}

CUresult context_wait(Context *context, CUresult (*wait)(CUcontext), CUcontext argument) {
    uint64_t launched = context ? LOAD(context->launched) : 0;
    bool needs_probe = probe_context_begin(context);
    CUresult result = wait ? wait(argument) : REAL(cuCtxSynchronize)();
    if (needs_probe && result == CUDA_SUCCESS) result = probe_context_finish(context);
    if (context && result == CUDA_SUCCESS) STORE(context->finished, launched);
    return result;
}

typedef struct {
    Context *context;
    CUresult result;
} Settling;

static void *settle(void *argument) {
    Settling *settling = argument;
    CUcontext handle = LOAD(settling->context->handle);
    this_thread.in_hook = true;
    CUresult result = REAL(cuCtxPushCurrent_v2)(handle);
    if (result == CUDA_SUCCESS) {
        result = context_wait(settling->context, NULL, NULL);
        REAL(cuCtxPopCurrent_v2)(&handle);
    }
    STORE(settling->result, result);
    return NULL;
}

/* The driver has no wait with a time limit, so another thread does the waiting. */
CUresult context_settle(Call *call, Context *context) {
    if (LOAD(context->launched) == LOAD(context->finished)) return CUDA_SUCCESS;
    if (notices_sent() || graphs_any_capture()) return CUDA_ERROR_NOT_READY;
    Settling *settling = malloc(sizeof *settling);
    if (!settling) return CUDA_ERROR_NOT_READY;
    *settling = (Settling){context, PENDING};
    call_log_plain(call);
    if (!start_thread(settle, settling)) settling->result = CUDA_ERROR_NOT_READY;
    for (uint64_t deadline = now_ns() + SETTLE_LIMIT_NS; LOAD(settling->result) == PENDING; sleep_us(100)) {
        notices_wait();
        if (now_ns() < deadline) continue;
        STORE(context->finished, LOAD(context->launched)); /* one wait is enough */
        return CUDA_ERROR_NOT_READY;                       /* the thread keeps `settling` */
    }
    CUresult result = settling->result;
    free(settling);
    return result;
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
