#include "faults/probes.h"

#include "ledger/store.h"

#define PROBE_NAME "tracer_probe"
static const char PROBE[] = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry " PROBE_NAME "() { ret; }\n";

HOT_STATE bool expected;

void probes_expect(void) { STORE(expected, true); }

/* Loading waits for every running kernel, and one may be waiting for the host. So it is done ahead of the
 * first launch that could come before a kernel with no barriers. */
static COLD void load_probe(Context *context) {
    CUmodule module;
    CUfunction probe;
    if (EXCHANGE(context->probe_was_tried, true)) return;
    Visit visit = context_visit(NULL);
    if (!REAL(cuModuleLoadData)(&module, PROBE) && !REAL(cuModuleGetFunction)(&probe, module, PROBE_NAME))
        STORE(context->probe, probe);
    context_end_visit(visit);
}

/* True when the stream's last launch had been waiting for a probe. */
static bool set_unprobed(Context *context, Stream *stream, bool unprobed) {
    if (LOAD(stream->unprobed_in) == (unprobed ? LOAD(context->epoch) + 1 : 0)) return unprobed;
    store_lock();
    bool before = stream->unprobed_in == context->epoch + 1;
    STORE(stream->unprobed_in, unprobed ? context->epoch + 1 : 0);
    ADD(context->unprobed_streams, unprobed - before);
    store_unlock();
    return before;
}

void probes_note_launch(Context *context, Stream *stream, bool may_hide_fault) {
    if (!stream) return;
    if ((may_hide_fault || LOAD(expected)) && !LOAD(context->probe_was_tried)) load_probe(context);
    set_unprobed(context, stream, may_hide_fault);
}

static bool launch_probe(Context *context, CUstream handle) {
    CUfunction probe = LOAD(context->probe);
    bool launched = probe && !REAL(cuLaunchKernel)(probe, 1, 1, 1, 1, 1, 1, 0, handle, NULL, NULL);
    if (!launched) STORE(store_header()->probe_failed, true);
    return launched;
}

/* The legacy stream waits for most others. */
bool probe_stream(Context *context, Stream *stream, CUstream handle) {
    if (!stream || !LOAD(context->unprobed_streams)) return false;
    return (set_unprobed(context, stream, false) || stream_is_legacy(handle)) && launch_probe(context, handle);
}

bool probe_context_begin(Context *context) {
    if (!context || !LOAD(context->unprobed_streams)) return false;
    store_lock();
    ADD(context->epoch, 1);
    STORE(context->unprobed_streams, 0);
    store_unlock();
    return true;
}

CUresult probe_context_finish(Context *context) {
    Visit visit = context_visit(context);
    CUresult result = launch_probe(context, NULL) ? REAL(cuCtxSynchronize)() : CUDA_SUCCESS;
    context_end_visit(visit);
    return result;
}
