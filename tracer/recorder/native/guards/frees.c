/* Freeing a guarded buffer. It waits for the GPU only where the driver's own call would. */
#include "calls/waits.h"
#include "guards/pending_frees.h"
#include "ledger/captures.h"

static CUresult synchronise(Context *context) {
    if (!context) return CUDA_SUCCESS;
    Visit visit = context_visit(context);
    CUresult result = context_wait(context, NULL, NULL);
    context_end_visit(visit);
    return result;
}

static void release_when_done(Call *call, Guard *guard, Context *waits_in) {
    Visit visit = context_visit(NULL);
    if (guard->done && REAL(cuEventQuery)(guard->done)) pending_add(guard, waits_in);
    else guard_release(call, guard);
    context_end_visit(visit);
}

CUresult guards_free(Call *call, Guard *guard) {
    Context *current = context_current(), *owner = guard->context ? guard->context : current;
    /* The program must have finished with a stream-ordered buffer, but its poison may still be queued. */
    if (guard->pool) return release_when_done(call, guard, owner), CUDA_SUCCESS;
    Progress progress = {.synchronised = owner, .ticket = pending_ticket()};
    /* Synchronising a context ruins any capture in it, which the driver's own free need not do. */
    if (!captures_hold_off()) return pending_add(guard, owner), CUDA_SUCCESS;
    CUresult result = synchronise(owner);
    if (result == CUDA_SUCCESS && current != owner) result = synchronise(current);
    captures_allow();
    if (result != CUDA_SUCCESS) {
        guard_make_live(guard);
        return result;
    }
    guard_release(call, guard);
    pending_release_finished(call, &progress);
    return CUDA_SUCCESS;
}

CUresult guards_free_in_order(Call *call, Guard *guard) {
    CUcontext handle;
    /* A graph can free only what a graph allocated. */
    CUresult result = call->graph ? CUDA_ERROR_INVALID_VALUE : REAL(cuStreamGetCtx)(call->stream, &handle);
    Context *context = result ? NULL : context_find(handle);
    if (!result && !context) return guards_free(call, guard);
    Visit visit = context_visit(context);
    if (!result) result = guard_mark_stream(guard, call->stream);
    if (result) guard_make_live(guard);
    else release_when_done(call, guard, context);
    context_end_visit(visit);
    return result;
}

static COLD void release_before_launch(Call *call, const void *arguments, size_t size) {
    pending_await_arguments(call, arguments, size);
    pending_release_finished(call, &(Progress){0});
    pending_count_exposed();
}

void guards_before_launch(Call *call, const void *arguments, size_t size) {
    if (settings()->memcheck != MEMCHECK_OFF && pending_ticket()) release_before_launch(call, arguments, size);
}

void guards_check(Call *call, Context *context) {
    guard_check_live(call, context);
    pending_check_slack(call, context);
}

void guards_forget(Context *context) {
    pending_forget(context);
    guard_forget_live(context);
}
