/* Freeing a guarded buffer. A guard never makes the program wait for something that the program has yet
 * to do: every wait that the driver's own call would not make has a time limit. */
#include "graphs.h"
#include "pending_frees.h"
#include "store.h"

static const uint64_t FREE_LIMIT_NS = 200000000;

static void count_left_mapped(void) { ADD(store_header()->unquarantined, 1); }

static CUresult synchronise(Context *context, const Context *current) {
    bool is_other = context && context != current && !REAL(cuCtxPushCurrent_v2)(LOAD(context->handle));
    CUresult result = context ? context_wait(context, NULL, NULL) : CUDA_SUCCESS;
    if (is_other) REAL(cuCtxPopCurrent_v2)(&(CUcontext){NULL});
    return result;
}

CUresult guards_free(Call *call, Guard *guard) {
    Context *current = context_current(), *owner = guard->context ? guard->context : current;
    Progress progress = {.synchronised = owner, .ticket = pending_ticket()};
    guard->to_quarantine = site_pays_for_checks(guard->site);
    /* Synchronising a context ruins any capture in it, which the driver's own free need not do. */
    if (!graphs_hold_off_captures()) {
        count_left_mapped();
        pending_add(guard, owner);
        return CUDA_SUCCESS;
    }
    CUresult result = synchronise(owner, current);
    if (result == CUDA_SUCCESS && current != owner) result = synchronise(current, current);
    graphs_allow_captures();
    if (result != CUDA_SUCCESS) {
        guard_make_live(guard);
        return result;
    }
    if (!guard->to_quarantine) count_left_mapped();
    guard_release(call, guard);
    pending_release_finished(call, &progress);
    return CUDA_SUCCESS;
}

/* The next launch can be made to fault only if the stream gets here before the host goes on. */
static bool stream_arrives(const Guard *guard) {
    uint64_t start = now_ns();
    CUresult result = poll_until_ready(REAL(cuEventQuery), guard->done, FREE_LIMIT_NS);
    sites_charge(now_ns() - start);
    return result == CUDA_SUCCESS;
}

CUresult guards_free_in_order(Call *call, Guard *guard) {
    CUcontext handle;
    /* A graph can free only what a graph allocated. */
    CUresult result = call->graph ? CUDA_ERROR_INVALID_VALUE : REAL(cuStreamGetCtx)(call->stream, &handle);
    Context *context = result ? NULL : context_find(handle);
    if (!result && !context) return guards_free(call, guard);
    Visit visit = context_visit(context);
    guard->stream = call->stream;
    guard->to_quarantine = site_pays_for_checks(guard->site);
    if (!result) result = REAL(cuEventCreate)(&guard->done, CU_EVENT_DISABLE_TIMING);
    if (!result) result = REAL(cuEventRecord)(guard->done, call->stream);
    if (result) {
        if (guard->done) REAL(cuEventDestroy_v2)(EXCHANGE(guard->done, NULL));
        guard_make_live(guard);
    } else if (guard->to_quarantine && stream_arrives(guard)) {
        guard_release(call, guard);
    } else {
        count_left_mapped();
        pending_add(guard, context);
    }
    context_end_visit(visit);
    return result;
}
