/* The ways to order work that the ledger does not follow. After any of them, no two calls count as unordered. */
#include "calls/call.h"

#define UNFOLLOWED(arguments)     \
    call_orders_unfollowed(call); \
    return real arguments

#define WAIT_VALUE(symbol, parameters, arguments)                                \
    STREAM_HOOK(symbol, _ptsz, parameters, arguments) { UNFOLLOWED(arguments); } \
    TWIN(symbol##_v2, symbol, parameters, arguments) TWIN(symbol##_v2_ptsz, symbol, parameters, arguments)

WAIT_VALUE(cuStreamWaitValue32, (CUstream stream, CUdeviceptr at, cuuint32_t value, unsigned flags), (stream, at, value, flags))
WAIT_VALUE(cuStreamWaitValue64, (CUstream stream, CUdeviceptr at, cuuint64_t value, unsigned flags), (stream, at, value, flags))

STREAM_HOOK(cuWaitExternalSemaphoresAsync, _ptsz,
            (const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *values, unsigned count, CUstream stream),
            (semaphores, values, count, stream)) {
    UNFOLLOWED((semaphores, values, count, stream));
}

HOOK(cuCtxRecordEvent, (CUcontext context, CUevent event), (context, event)) { UNFOLLOWED((context, event)); }
TWIN(cuCtxWaitEvent, cuCtxRecordEvent, (CUcontext context, CUevent event), (context, event))
TWIN(cuGreenCtxRecordEvent, cuCtxRecordEvent, (CUgreenCtx context, CUevent event), (context, event))
TWIN(cuGreenCtxWaitEvent, cuCtxRecordEvent, (CUgreenCtx context, CUevent event), (context, event))

#define NODE_PARAMETERS (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, CUevent event)
#define NODE_ARGUMENTS (node, graph, after, count, event)
HOOK(cuGraphAddEventRecordNode, NODE_PARAMETERS, NODE_ARGUMENTS) { UNFOLLOWED(NODE_ARGUMENTS); }
TWIN(cuGraphAddEventWaitNode, cuGraphAddEventRecordNode, NODE_PARAMETERS, NODE_ARGUMENTS)
