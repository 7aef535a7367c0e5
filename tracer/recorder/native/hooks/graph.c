/* Building, updating and destroying graphs. Nothing runs in these calls, so they are logged afterwards,
 * and only when they succeed. */
#include <stdlib.h>
#include <string.h>

#include "calls/buffers.h"
#include "calls/graphs.h"
#include "hooks/batches.h"
#include "hooks/kernels.h"
#include "hooks/transfers.h"
#include "ledger/captures.h"

enum { MAX_EDGES = 6000 }; /* they fit one block */

static CUresult began(CUresult result) {
    if (result != CUDA_SUCCESS) capture_ended();
    return result;
}

STREAM_HOOK(cuStreamBeginCapture, _ptsz, (CUstream stream), (stream)) {
    capture_begins();
    return began(real(stream));
}

STREAM_HOOK(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, CUstreamCaptureMode mode), (stream, mode)) {
    capture_begins();
    return began(real(stream, mode));
}

STREAM_HOOK(cuStreamBeginCaptureToGraph, _ptsz,
            (CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, size_t count,
             CUstreamCaptureMode mode),
            (stream, graph, after, edges, count, mode)) {
    capture_begins();
    return began(real(stream, graph, after, edges, count, mode));
}

/* Every node is captured anew. What was made from the graph before keeps the old ones. */
STREAM_HOOK(cuStreamBeginRecaptureToGraph, _ptsz,
            (CUstream stream, CUstreamCaptureMode mode, CUgraph graph, CUgraphRecaptureCallback callback, void *data),
            (stream, mode, graph, callback, data)) {
    capture_begins();
    CUresult result = began(real(stream, mode, graph, callback, data));
    if (result == CUDA_SUCCESS) graphs_destroyed(graph);
    return result;
}

static bool is_capturing(CUstream stream) {
    CUstreamCaptureStatus status = 0;
    cuuint64_t id;
    return !REAL(cuStreamGetCaptureInfo_v2)(stream, &status, &id, NULL, NULL, NULL) && status;
}

/* A call that fails may end the capture or leave it going. */
STREAM_HOOK(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *graph), (stream, graph)) {
    call_on_stream(call, stream);
    bool was_capturing = is_capturing(call->stream);
    CUresult result = real(stream, graph);
    if (was_capturing && (!result || !is_capturing(call->stream))) {
        capture_ended();
        graphs_learn_nodes(!result && graph ? *graph : NULL);
    }
    return result;
}

static bool sets(Call *call, CUresult result, Graph *graph, CUgraphNode node) {
    call->graph = graph;
    call->node = node;
    return result == CUDA_SUCCESS && graph;
}

static bool adds(Call *call, CUresult result, CUgraph graph, const CUgraphNode *node) {
    return result == CUDA_SUCCESS && sets(call, result, graphs_for(graph), *node);
}

static void log_kernel(Call *call, const CUDA_KERNEL_NODE_PARAMS_v2 *kernel) {
    CUDA_KERNEL_NODE_PARAMS_v1 launch;
    memcpy(&launch, kernel, sizeof launch);
    if (!launch.func) launch.func = kernel->kern;
    kernels_log_launch(call, &launch);
}

static void log_allocation(Call *call, const CUDA_MEM_ALLOC_NODE_PARAMS *node) {
    Allocation draft = {.kind = KIND_ASYNC, .address = node->dptr, .size = node->bytesize};
    draft.device = (int16_t)node->poolProps.location.id;
    buffers_allocated(call, &draft, CUDA_SUCCESS, NULL);
}

static void log_stream_operations(Call *call, const CUDA_BATCH_MEM_OP_NODE_PARAMS *node) {
    batches_log_stream_operations(call, node->paramArray, node->count);
}

static void log_node(Call *call, const CUgraphNodeParams *node) {
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) log_kernel(call, &node->kernel);
    if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY) transfers_log_copy_3d(call, &node->memcpy.copyParams);
    if (node->type == CU_GRAPH_NODE_TYPE_MEMSET) transfers_log_memset(call, &node->memset);
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) log_allocation(call, &node->alloc);
    if (node->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP) log_stream_operations(call, &node->memOp);
    if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY_BATCH)
        batches_log_copies(call, node->memcpyBatch.dsts, node->memcpyBatch.srcs, node->memcpyBatch.sizes, node->memcpyBatch.count);
    if (node->type == CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH)
        batches_log_fabric_copies(call, node->fabricCpyBatch.opList, node->fabricCpyBatch.numOps);
    if (node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT || node->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) call_orders_unfollowed(call);
    if (node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        graphs_include(call->graph, call->node, node->graph.graph,
                       node->graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE ? AS_ITSELF : AS_COPY);
}

static void log_new_node(Call *call, const CUgraphNodeParams *node) {
    log_node(call, node);
    if (node->type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
    for (unsigned i = 0; i < node->conditional.size; i++) {
        graphs_destroyed(node->conditional.phGraph_out[i]); /* an earlier body may have had this handle */
        graphs_include(call->graph, NULL, node->conditional.phGraph_out[i], AS_ITSELF);
    }
}

static void log_child(Call *call, CUgraph child) { graphs_include(call->graph, call->node, child, AS_COPY); }

/* A node that no longer writes anything still needs an event, to replace those that it had. */
static void finish_update(Call *call) {
    if (!call->has_set_node) call_log_plain(call);
}

#define ADD_HOOK(symbol, parameters, arguments, log)                                           \
    HOOK(symbol, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, SPREAD parameters), \
         (node, graph, after, SPREAD arguments)) {                                             \
        CUresult result = real(node, graph, after, SPREAD arguments);                          \
        if (adds(call, result, graph, node)) log, graphs_note_node(call);                      \
        return result;                                                                         \
    }

#define SET_HOOK(symbol, Contents, log)                                                        \
    HOOK(symbol, (CUgraphNode node, Contents contents), (node, contents)) {                    \
        CUresult result = real(node, contents);                                                \
        if (sets(call, result, graphs_owning(node), node)) log(call, contents), finish_update(call); \
        return result;                                                                         \
    }

/* `parameters` start with `contents`. */
#define EXECUTABLE_SET_HOOK(symbol, parameters, arguments, log)                                \
    HOOK(symbol, (CUgraphExec graph, CUgraphNode node, SPREAD parameters), (graph, node, SPREAD arguments)) { \
        CUresult result = real(graph, node, SPREAD arguments);                                 \
        if (adds(call, result, graph, &node)) log(call, contents), finish_update(call);        \
        return result;                                                                         \
    }

#define SET_HOOKS(in_graph, in_executable, Contents, log) \
    SET_HOOK(in_graph, Contents *, log) EXECUTABLE_SET_HOOK(in_executable, (Contents *contents), (contents), log)

#define SET_HOOKS_WITH_CONTEXT(in_graph, in_executable, Contents, log) \
    SET_HOOK(in_graph, Contents *, log)                                \
    EXECUTABLE_SET_HOOK(in_executable, (Contents *contents, CUcontext context), (contents, context), log)

ADD_HOOK(cuGraphAddKernelNode, (size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *kernel), (count, kernel),
         kernels_log_launch(call, kernel))
ADD_HOOK(cuGraphAddKernelNode_v2, (size_t count, const CUDA_KERNEL_NODE_PARAMS_v2 *kernel), (count, kernel),
         log_kernel(call, kernel))
ADD_HOOK(cuGraphAddMemcpyNode, (size_t count, const CUDA_MEMCPY3D *copy, CUcontext context), (count, copy, context),
         transfers_log_copy_3d(call, copy))
ADD_HOOK(cuGraphAddMemsetNode, (size_t count, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context),
         (count, fill, context), transfers_log_memset(call, fill))
ADD_HOOK(cuGraphAddMemAllocNode, (size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *allocation), (count, allocation),
         log_allocation(call, allocation))
ADD_HOOK(cuGraphAddChildGraphNode, (size_t count, CUgraph child), (count, child), log_child(call, child))
ADD_HOOK(cuGraphAddBatchMemOpNode, (size_t count, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch), (count, batch),
         log_stream_operations(call, batch))
ADD_HOOK(cuGraphAddNode, (size_t count, CUgraphNodeParams *contents), (count, contents),
         log_new_node(call, contents))
ADD_HOOK(cuGraphAddNode_v2, (const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *contents),
         (edges, count, contents), log_new_node(call, contents))
ADD_HOOK(cuGraphAddNode_v3, (const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *contents),
         (edges, count, contents), log_new_node(call, contents))

SET_HOOKS(cuGraphKernelNodeSetParams, cuGraphExecKernelNodeSetParams, const CUDA_KERNEL_NODE_PARAMS_v1, kernels_log_launch)
SET_HOOKS(cuGraphKernelNodeSetParams_v2, cuGraphExecKernelNodeSetParams_v2, const CUDA_KERNEL_NODE_PARAMS_v2, log_kernel)
SET_HOOKS(cuGraphNodeSetParams, cuGraphExecNodeSetParams, CUgraphNodeParams, log_node)
SET_HOOK(cuGraphNodeSetParams_v2, CUgraphNodeParams *, log_node)
SET_HOOKS(cuGraphBatchMemOpNodeSetParams, cuGraphExecBatchMemOpNodeSetParams, const CUDA_BATCH_MEM_OP_NODE_PARAMS,
          log_stream_operations)
SET_HOOKS_WITH_CONTEXT(cuGraphMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams, const CUDA_MEMCPY3D, transfers_log_copy_3d)
SET_HOOKS_WITH_CONTEXT(cuGraphMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams, const CUDA_MEMSET_NODE_PARAMS,
                       transfers_log_memset)
EXECUTABLE_SET_HOOK(cuGraphExecChildGraphNodeSetParams, (CUgraph contents), (contents), log_child)

HOOK(cuGraphDestroyNode, (CUgraphNode node), (node)) {
    Graph *graph = graphs_owning(node); /* first, as another thread may then be given the handle */
    CUresult result = real(node);
    if (sets(call, result, graph, node)) finish_update(call);
    return result;
}

/* The driver refuses to list edges that order only a part of a kernel. With no list, all nodes count as ordered. */
static void log_edges(Call *call, CUgraphExec executable, CUgraph source) {
    size_t count = 0;
    if (REAL(cuGraphGetEdges)(source, NULL, NULL, &count) || count > MAX_EDGES) return;
    CUgraphNode *ends = calloc(2 * count + 1, sizeof *ends);
    GraphEdges *draft = calloc(1, sizeof *draft + count * sizeof *draft->edges);
    size_t listed = count;
    if (ends && draft && (!count || !REAL(cuGraphGetEdges)(source, ends, ends + count, &listed)) &&
        (call->graph = graphs_for(executable))) {
        for (; draft->count < listed; draft->count++) {
            draft->edges[draft->count][0] = graphs_node_id(ends[draft->count]);
            draft->edges[draft->count][1] = graphs_node_id(ends[count + draft->count]);
        }
        call_log(call, EVENT_GRAPH_EDGES, &draft->event, sizeof *draft + listed * sizeof *draft->edges);
    }
    free(ends);
    free(draft);
}

/* `*made` is now a copy of `source`, whatever that handle stood for before. */
static CUresult copied(void *const *made, CUgraph source, CUresult result) {
    if (result != CUDA_SUCCESS) return result;
    graphs_destroyed(*made);
    graphs_include(graphs_for(*made), NULL, source, AS_COPY);
    return result;
}

HOOK(cuGraphClone, (CUgraph *clone, CUgraph graph), (clone, graph)) {
    CUresult result = copied(clone, graph, real(clone, graph));
    if (result == CUDA_SUCCESS) graphs_learn_nodes(*clone);
    return result;
}

static CUresult instantiated(Call *call, const CUgraphExec *made, CUgraph source, CUresult result) {
    if (copied(made, source, result) == CUDA_SUCCESS) log_edges(call, *made, source);
    return result;
}

#define INSTANTIATE_PARAMETERS (CUgraphExec *made, CUgraph graph, CUgraphNode *bad_node, char *log, size_t log_size)
#define INSTANTIATE_ARGUMENTS (made, graph, bad_node, log, log_size)
HOOK(cuGraphInstantiate, INSTANTIATE_PARAMETERS, INSTANTIATE_ARGUMENTS) {
    return instantiated(call, made, graph, real INSTANTIATE_ARGUMENTS);
}
TWIN(cuGraphInstantiate_v2, cuGraphInstantiate, INSTANTIATE_PARAMETERS, INSTANTIATE_ARGUMENTS)

HOOK(cuGraphInstantiateWithFlags, (CUgraphExec *made, CUgraph graph, unsigned long long flags), (made, graph, flags)) {
    return instantiated(call, made, graph, real(made, graph, flags));
}

STREAM_HOOK(cuGraphInstantiateWithParams, _ptsz, (CUgraphExec *made, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *options),
            (made, graph, options)) {
    return instantiated(call, made, graph, real(made, graph, options));
}

HOOK(cuGraphExecUpdate, (CUgraphExec executable, CUgraph graph, CUgraphNode *bad_node, CUgraphExecUpdateResult *outcome),
     (executable, graph, bad_node, outcome)) {
    return instantiated(call, &executable, graph, real(executable, graph, bad_node, outcome));
}

HOOK(cuGraphExecUpdate_v2, (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *outcome),
     (executable, graph, outcome)) {
    return instantiated(call, &executable, graph, real(executable, graph, outcome));
}

/* Forgotten first: once the driver has let go of the handle, another thread may be given it. */
HOOK(cuGraphDestroy, (CUgraph graph), (graph)) {
    graphs_destroyed(graph);
    return real(graph);
}
TWIN(cuGraphExecDestroy, cuGraphDestroy, (CUgraphExec graph), (graph))
