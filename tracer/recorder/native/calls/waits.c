#include "calls/waits.h"

#include <stdlib.h>

#include "faults/notices.h"
#include "faults/probes.h"
#include "ledger/captures.h"
#include "ledger/store.h"

/* A program may end on purpose with a kernel that never does. */
static const uint64_t SETTLE_LIMIT_NS = 5000000000;

PER_PROCESS uint64_t launched_without_context;

void context_count_launch(Context *context) { ADD(*(context ? &context->launched : &launched_without_context), 1); }

void contexts_log_wait(Call *call) {
    uint64_t submitted = LOAD(launched_without_context);
    call_log_plain(call);
    submitted += contexts_launched();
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
    if (notices_sent() || captures_under_way()) return CUDA_ERROR_NOT_READY;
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
