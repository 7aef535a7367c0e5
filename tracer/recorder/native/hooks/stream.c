/* Streams, and the calls by which the host or another stream learns how far one has got. */
#include <stdlib.h>

#include "base/table.h"
#include "calls/waits.h"
#include "driver/gates.h"
#include "faults/callbacks.h"
#include "faults/probes.h"
#include "ledger/orderings.h"

/* The GPU may be full of a kernel that is waiting for the host. */
static const uint64_t QUERY_LIMIT_NS = 1000000000;

static bool probe(Call *call) {
    Context *context = settings()->armed && !call->graph ? context_current() : NULL;
    return context && LOAD(context->unprobed_streams) && probe_stream(context, stream_in(context, call->stream), call->stream);
}

static void before_showing(Call *call, CUstream stream) {
    call_on_stream(call, stream);
    probe(call);
}

STREAM_HOOK(cuStreamSynchronize, _ptsz, (CUstream stream), (stream)) {
    before_showing(call, stream);
    contexts_log_wait(call);
    return real(stream);
}

static CUresult ordered(Call *call, OrderingKind kind, CUevent event, CUresult result) {
    if (result == CUDA_SUCCESS) call_log_ordering(call, kind, (uintptr_t)event);
    return result;
}

HOOK(cuEventSynchronize, (CUevent event), (event)) {
    call_log_plain(call);
    return ordered(call, ORDERING_HOST_SAW_MARKER, event, real(event));
}

/* Programs poll with these two, so a success is logged only when it could be news. */
static CUresult queried(Call *call, OrderingKind kind, CUevent event, CUresult result) {
    if (result != CUDA_SUCCESS) return result;
    uint64_t subject = hash_with(hash_with(thread_id(), (uintptr_t)event), (uintptr_t)call->stream);
    return orderings_could_be_news(subject) ? ordered(call, kind, event, result) : result;
}

STREAM_HOOK(cuStreamQuery, _ptsz, (CUstream stream), (stream)) {
    call_on_stream(call, stream);
    CUresult result = real(stream);
    if (result == CUDA_SUCCESS && probe(call)) result = poll_until_ready(real, stream, QUERY_LIMIT_NS);
    return queried(call, ORDERING_HOST_SAW_STREAM, NULL, result);
}

HOOK(cuEventQuery, (CUevent event), (event)) { return queried(call, ORDERING_HOST_SAW_MARKER, event, real(event)); }

STREAM_HOOK(cuEventRecord, _ptsz, (CUevent event, CUstream stream), (event, stream)) {
    before_showing(call, stream);
    return ordered(call, ORDERING_RECORD, event, real(event, stream));
}

STREAM_HOOK(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags), (event, stream, flags)) {
    before_showing(call, stream);
    if (flags & CU_EVENT_RECORD_EXTERNAL) call_orders_unfollowed(call);
    return ordered(call, ORDERING_RECORD, event, real(event, stream, flags));
}

STREAM_HOOK(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags), (stream, event, flags)) {
    if (flags & CU_EVENT_WAIT_EXTERNAL) call_orders_unfollowed(call);
    CUresult result = real(stream, event, flags);
    call_on_stream(call, stream); /* only now, as the wait may have drawn it into a capture */
    return ordered(call, ORDERING_STREAM_WAITS, event, result);
}

/* A host function may tell the program's threads that its stream has come this far. */
typedef struct {
    CUhostFn function;
    CUstreamCallback callback;
    void *data;
} HostWork;

static HostWork begin_host_work(HostWork *queued, CUresult status) {
    HostWork work = *queued;
    if (status == CUDA_SUCCESS)
        orderings_add(&(Event){.api = API_cuLaunchHostFunc, .thread = thread_id()}, ORDERING_HOST_SAW_MARKER, (uintptr_t)queued);
    free(queued);
    return work;
}

static void run_function(void *queued) {
    HostWork work = begin_host_work(queued, CUDA_SUCCESS);
    work.function(work.data);
}

static void run_callback(CUstream stream, CUresult status, void *queued) {
    HostWork work = begin_host_work(queued, status);
    work.callback(stream, status, work.data);
}

/* NULL where the program's own function must be given to the driver: a graph runs it any number of times. */
static HostWork *queue_host_work(Call *call, CUstream stream, HostWork work) {
    before_showing(call, stream);
    HostWork *queued = !call->graph && (work.function || work.callback) ? malloc(sizeof *queued) : NULL;
    if (!queued) return NULL;
    *queued = work;
    call_log_ordering(call, ORDERING_RECORD, (uintptr_t)queued);
    return queued;
}

static CUresult submitted(HostWork *queued, CUresult result) {
    if (result != CUDA_SUCCESS && !gates_have_failed()) free(queued); /* after a fault, the driver may still have it */
    return result;
}

STREAM_HOOK(cuLaunchHostFunc, _ptsz, (CUstream stream, CUhostFn function, void *data), (stream, function, data)) {
    HostWork *queued = queue_host_work(call, stream, (HostWork){.function = function, .data = data});
    return queued ? submitted(queued, real(stream, run_function, queued)) : real(stream, function, data);
}

STREAM_HOOK(cuLaunchHostFunc_v2, _ptsz, (CUstream stream, CUhostFn function, void *data, unsigned mode),
            (stream, function, data, mode)) {
    HostWork *queued = queue_host_work(call, stream, (HostWork){.function = function, .data = data});
    return queued ? submitted(queued, real(stream, run_function, queued, mode)) : real(stream, function, data, mode);
}

STREAM_HOOK(cuStreamAddCallback, _ptsz, (CUstream stream, CUstreamCallback function, void *data, unsigned flags),
            (stream, function, data, flags)) {
    HostWork *queued = queue_host_work(call, stream, (HostWork){.callback = function, .data = data});
    return queued ? submitted(queued, callbacks_add(real, stream, run_callback, queued, flags))
                  : callbacks_add(real, stream, function, data, flags);
}

static CUresult created(Call *call, const CUstream *stream, unsigned flags, CUresult result) {
    if (result != CUDA_SUCCESS) return result;
    Event head = {0};
    call->stream = *stream;
    call_take_stacks(call);
    call_describe(call, &head, EVENT_ORDERING, result);
    orderings_add_stream(&head, flags & CU_STREAM_NON_BLOCKING ? ORDERING_NON_BLOCKING_STREAM : ORDERING_BLOCKING_STREAM);
    return result;
}

HOOK(cuStreamCreate, (CUstream *stream, unsigned flags), (stream, flags)) { return created(call, stream, flags, real(stream, flags)); }

HOOK(cuStreamCreateWithPriority, (CUstream *stream, unsigned flags, int priority), (stream, flags, priority)) {
    return created(call, stream, flags, real(stream, flags, priority));
}

HOOK(cuStreamDestroy_v2, (CUstream stream), (stream)) {
    if (!stream_is_legacy(stream) && stream != CU_STREAM_PER_THREAD) {
        before_showing(call, stream);
        stream_destroyed(context_current(), stream);
    }
    return real(stream);
}
