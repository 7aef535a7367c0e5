/* Launches are logged first: the fault can come before the call returns. */
#include "contexts.h"
#include "ending.h"
#include "graphs.h"
#include "guards.h"
#include "kernels.h"
#include "store.h"

typedef CUDA_KERNEL_NODE_PARAMS_v1 Shape;

static Context *launching(Call *call, CUstream stream) {
    call_on_stream(call, stream);
    Context *context = context_current();
    if (call->graph) return NULL;
    if (context) STORE(store_header()->device, context->device);
    return context;
}

static CUresult launched(Context *context, CUresult result) {
    if (context) ADD(context->launched, 1);
    ending_watch();
    return result;
}

STREAM_HOOK(cuLaunchKernel, _ptsz,
            (CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
             unsigned shared, CUstream stream, void **values, void **extra),
            (kernel, gx, gy, gz, bx, by, bz, shared, stream, values, extra)) {
    Context *context = launching(call, stream);
    kernels_log_launch(call, &(Shape){kernel, gx, gy, gz, bx, by, bz, shared, values, extra});
    return launched(context, real(kernel, gx, gy, gz, bx, by, bz, shared, stream, values, extra));
}

STREAM_HOOK(cuLaunchCooperativeKernel, _ptsz,
            (CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
             unsigned shared, CUstream stream, void **values),
            (kernel, gx, gy, gz, bx, by, bz, shared, stream, values)) {
    Context *context = launching(call, stream);
    kernels_log_launch(call, &(Shape){kernel, gx, gy, gz, bx, by, bz, shared, values, NULL});
    return launched(context, real(kernel, gx, gy, gz, bx, by, bz, shared, stream, values));
}

STREAM_HOOK(cuLaunchKernelEx, _ptsz, (const CUlaunchConfig *config, CUfunction kernel, void **values, void **extra),
            (config, kernel, values, extra)) {
    if (!config) return real(config, kernel, values, extra);
    Context *context = launching(call, config->hStream);
    kernels_log_launch(call, &(Shape){kernel, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                                      config->blockDimY, config->blockDimZ, config->sharedMemBytes, values, extra});
    return launched(context, real(config, kernel, values, extra));
}

STREAM_HOOK(cuGraphLaunch, _ptsz, (CUgraphExec executable, CUstream stream), (executable, stream)) {
    Context *context = launching(call, stream);
    if (context) guards_before_launch(call, NULL, 0);
    graphs_log_launch(call, executable);
    return launched(context, real(executable, stream));
}
