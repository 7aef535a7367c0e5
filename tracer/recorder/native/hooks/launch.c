/* Launches are logged first: the fault can come before the call returns. */
#include "calls/graphs.h"
#include "calls/waits.h"
#include "faults/pacing.h"
#include "faults/probes.h"
#include "guards/guards.h"
#include "hooks/ending.h"
#include "hooks/kernels.h"
#include "ledger/store.h"

typedef CUDA_KERNEL_NODE_PARAMS_v1 Shape;

/* NULL for a launch that is being captured. */
static Context *admit(Call *call, size_t entries, bool may_hide_fault) {
    Context *context = call->graph ? NULL : context_current();
    if (!context) return NULL;
    STORE(store_header()->device, context->device);
    Stream *stream = stream_in(context, call->stream);
    pacing_admit(stream, call->stream, entries);
    probes_note_launch(context, stream, may_hide_fault);
    return context;
}

static HOT Context *launching(Call *call, CUstream stream, const Shape *shape) {
    call_on_stream(call, stream);
    LaunchFacts facts = kernels_log_launch(call, shape);
    return admit(call, 1 + facts.argument_bytes / QUEUE_BYTES_PER_ENTRY, facts.may_hide_fault);
}

static CUresult launched(const Call *call, Context *context, CUresult result) {
    if (!call->graph) context_count_launch(context);
    ending_watch();
    return result;
}

STREAM_HOOK(cuLaunchKernel, _ptsz,
            (CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
             unsigned shared, CUstream stream, void **values, void **extra),
            (kernel, gx, gy, gz, bx, by, bz, shared, stream, values, extra)) {
    Context *context = launching(call, stream, &(Shape){kernel, gx, gy, gz, bx, by, bz, shared, values, extra});
    return launched(call, context, real(kernel, gx, gy, gz, bx, by, bz, shared, stream, values, extra));
}

STREAM_HOOK(cuLaunchCooperativeKernel, _ptsz,
            (CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
             unsigned shared, CUstream stream, void **values),
            (kernel, gx, gy, gz, bx, by, bz, shared, stream, values)) {
    Context *context = launching(call, stream, &(Shape){kernel, gx, gy, gz, bx, by, bz, shared, values, NULL});
    return launched(call, context, real(kernel, gx, gy, gz, bx, by, bz, shared, stream, values));
}

STREAM_HOOK(cuLaunchKernelEx, _ptsz, (const CUlaunchConfig *config, CUfunction kernel, void **values, void **extra),
            (config, kernel, values, extra)) {
    if (!config) return real(config, kernel, values, extra);
    Context *context = launching(call, config->hStream,
                                 &(Shape){kernel, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                                          config->blockDimY, config->blockDimZ, config->sharedMemBytes, values, extra});
    return launched(call, context, real(config, kernel, values, extra));
}

static void log_replay(Call *call, CUgraphExec executable) {
    GraphLaunch *draft = __builtin_alloca(sizeof *draft + MAX_REPLAYED_GRAPHS * sizeof *draft->graphs);
    Graph *graph = graphs_list_replayed(executable, draft);
    call_log(call, EVENT_GRAPH_LAUNCH, &draft->event, sizeof *draft + draft->count * sizeof *draft->graphs);
    graphs_keep_launch(graph, call->pending);
}

STREAM_HOOK(cuGraphLaunch, _ptsz, (CUgraphExec executable, CUstream stream), (executable, stream)) {
    call_on_stream(call, stream);
    if (!call->graph) guards_before_launch(call, NULL, 0);
    log_replay(call, executable);
    Context *context = admit(call, ENTRIES_PER_GRAPH, kernels_in_graphs_may_hide_faults());
    return launched(call, context, real(executable, stream));
}
