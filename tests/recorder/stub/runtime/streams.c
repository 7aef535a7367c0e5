/* Streams, events and graphs. */
#include "runtime.h"

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) { return DRIVER(cuStreamCreate(stream, flags)); }
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return DRIVER(cuStreamDestroy(stream)); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return DRIVER(cuStreamSynchronize(stream)); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return DRIVER(cuStreamQuery(stream)); }
cudaError_t cudaStreamWaitEvent(cudaStream_t s, cudaEvent_t event, unsigned flags) { return DRIVER(cuStreamWaitEvent(s, event, flags)); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return DRIVER(cuEventCreate(event, flags)); }
cudaError_t cudaEventCreate(cudaEvent_t *event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return DRIVER(cuEventDestroy(event)); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return DRIVER(cuEventRecord(event, stream)); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return DRIVER(cuEventSynchronize(event)); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return DRIVER(cuEventQuery(event)); }
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) { return *milliseconds = 1, cudaSuccess; }

cudaError_t cudaStreamBeginCapture(cudaStream_t s, enum cudaStreamCaptureMode mode) { return DRIVER(cuStreamBeginCapture(s, (int)mode)); }
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) { return DRIVER(cuStreamEndCapture(stream, graph)); }
cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) { return DRIVER(cuGraphCreate(graph, flags)); }
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return DRIVER(cuGraphDestroy(graph)); }
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) { return DRIVER(cuGraphLaunch(graph, stream)); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return DRIVER(cuGraphExecDestroy(graph)); }

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph, unsigned long long flags) {
    return DRIVER(cuGraphInstantiateWithFlags(made, graph, flags));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *made, cudaGraph_t graph, unsigned long long flags) {
    return cudaGraphInstantiate(made, graph, flags);
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                   const struct cudaMemsetParams *rows) {
    CUDA_MEMSET_NODE_PARAMS converted = {DEVICE(rows->dst), rows->pitch, rows->value, rows->elementSize, rows->width, rows->height};
    return DRIVER(cuGraphAddMemsetNode(node, graph, after, count, &converted, NULL));
}
