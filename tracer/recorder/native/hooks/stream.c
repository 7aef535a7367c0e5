/* The calls by which the host learns how far a stream has got. */
#include "calls/waits.h"
#include "faults/callbacks.h"
#include "faults/probes.h"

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

HOOK(cuEventSynchronize, (CUevent event), (event)) {
    call_log_plain(call);
    return real(event);
}

/* Programs poll with these two, so only a fatal result is logged. */
STREAM_HOOK(cuStreamQuery, _ptsz, (CUstream stream), (stream)) {
    call_on_stream(call, stream);
    CUresult result = real(stream);
    return result == CUDA_SUCCESS && probe(call) ? poll_until_ready(real, stream, QUERY_LIMIT_NS) : result;
}

HOOK(cuEventQuery, (CUevent event), (event)) { return real(event); }

STREAM_HOOK(cuEventRecord, _ptsz, (CUevent event, CUstream stream), (event, stream)) {
    before_showing(call, stream);
    return real(event, stream);
}

STREAM_HOOK(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags), (event, stream, flags)) {
    before_showing(call, stream);
    return real(event, stream, flags);
}

STREAM_HOOK(cuLaunchHostFunc, _ptsz, (CUstream stream, CUhostFn function, void *data), (stream, function, data)) {
    before_showing(call, stream);
    return real(stream, function, data);
}

STREAM_HOOK(cuLaunchHostFunc_v2, _ptsz, (CUstream stream, CUhostFn function, void *data, unsigned mode),
            (stream, function, data, mode)) {
    before_showing(call, stream);
    return real(stream, function, data, mode);
}

STREAM_HOOK(cuStreamAddCallback, _ptsz, (CUstream stream, CUstreamCallback function, void *data, unsigned flags),
            (stream, function, data, flags)) {
    before_showing(call, stream);
    return callbacks_add(real, stream, function, data, flags);
}

HOOK(cuStreamDestroy_v2, (CUstream stream), (stream)) {
    if (!stream_is_legacy(stream) && stream != CU_STREAM_PER_THREAD) {
        before_showing(call, stream);
        stream_destroyed(context_current(), stream);
    }
    return real(stream);
}
