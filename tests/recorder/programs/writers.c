/* The stub moves nothing in these calls, so most addresses are made up. */
#include "scenario.h"

#define STREAM ((CUstream)0x50)
#define POINTER(address, ...) {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {.ptr = address, __VA_ARGS__}}
#define ARRAY(format) {CU_MEMCPY_OPERAND_TYPE_ARRAY, .op.array = {(CUarray)(format)}}
#define FILL(address) &(CUDA_MEMSET_NODE_PARAMS){.dst = address, .elementSize = 1, .width = 8, .height = 1}
#define COPY(address) &(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE, .dstMemoryType = CU_MEMORYTYPE_DEVICE, \
                                       .dstDevice = address, .WidthInBytes = 8, .Height = 1, .Depth = 1}
#define WRITE(at) {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, at, {.value = 1}}}
#define WAIT {.operation = 1}

static void fill_window(void) {
    CUfunction kernel = stub_kernel("filler", 0);
    for (int i = 0; i < 60000; i++) OK(launch(kernel, NULL, 0, 0));
}

static CUgraph new_graph(void) {
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec executable;
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

SCENARIO(copies) {
    CUDA_MEMCPY3D_BATCH_OP boxes[] = {{.src = POINTER(100), .dst = POINTER(1000, .rowLength = 64), .extent = {10, 3, 2}},
                                      {.src = ARRAY(CU_AD_FORMAT_FLOAT), .dst = POINTER(2000), .extent = {10, 3, 1}},
                                      {.src = POINTER(100), .dst = POINTER(3000, .layerHeight = 5), .extent = {10, 3, 2}}};
    CUDA_FABRIC_COPY_BATCH_OP remote = {.src.type = 2, .dst = {CU_FABRIC_COPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = 5000}, .size = 7};
    OK(cuMemcpy3DBatchAsync_v2(2, boxes, 0, STREAM));
    OK(cuMemcpy3DWithAttributesAsync(&boxes[2], 0, STREAM));
    OK(cuMemcpyWithAttributesAsync(4000, 100, 9, NULL, STREAM));
    OK(cuFabricCpyBatchAsync(1, &remote, 0, STREAM));
    OK(cuMemcpyAtoH_v2((void *)6000, NULL, 0, 11));
}

SCENARIO(computed) {
    CUdeviceptr buffer = allocate(1000);
    CUmemDecompressParams jobs[] = {{.dst = BYTES(buffer), .dstNumBytes = 100, .dstActBytes = (cuuint32_t *)BYTES(buffer + 200)},
                                    {.dst = BYTES(buffer + 400)}};
    OK(cuMemBatchDecompressAsync(jobs, 2, 0, NULL, STREAM));
    OK(cuMemcpy3DWithAttributesAsync(&(CUDA_MEMCPY3D_BATCH_OP){.src = ARRAY(0xb0), .dst = POINTER(buffer), .extent = {4, 2, 1}}, 0, STREAM));
}

SCENARIO(stream_operations) {
    CUstreamBatchMemOpParams operations[] = {
        WAIT, WRITE(300), {.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64, 400, {.value64 = 1UL << 41}}},
        {.atomicReduction = {CU_STREAM_MEM_OP_ATOMIC_REDUCTION, .dataType = CU_STREAM_ATOMIC_REDUCTION_UNSIGNED_32, .address = 500}}};
    OK(cuStreamWriteValue32_v2(STREAM, 100, 7, 0));
    CHECK(cuStreamWriteValue32_v2(STREAM, 101, 7, 0) == CUDA_ERROR_INVALID_VALUE);
    OK(cuStreamWriteValue64_v2_ptsz(NULL, 200, 1UL << 40, 0));
    OK(cuStreamBatchMemOp_v2(STREAM, 4, operations, 0));
}

SCENARIO(updates) {
    CUgraph graph = new_graph();
    CUgraphNode copy, fill, doomed;
    OK(cuGraphAddMemcpyNode(&copy, graph, NULL, 0, COPY(100), NULL));
    OK(cuGraphAddMemsetNode(&fill, graph, NULL, 0, FILL(200), NULL));
    OK(cuGraphAddMemsetNode(&doomed, graph, NULL, 0, FILL(300), NULL));
    CUgraphExec first = instantiate(graph);
    OK(cuGraphMemcpyNodeSetParams(copy, COPY(101)) | cuGraphMemsetNodeSetParams(fill, FILL(201)) | cuGraphDestroyNode(doomed));
    CUgraphExec second = instantiate(graph);
    if (number) fill_window();
    OK(cuGraphLaunch(first, STREAM));
    OK(cuGraphLaunch(second, STREAM));
    OK(cuGraphExecMemcpyNodeSetParams(second, copy, COPY(102), NULL));
    CHECK(cuGraphExecMemsetNodeSetParams(second, fill, FILL(0), NULL));
    OK(cuGraphLaunch(second, STREAM));
    OK(cuGraphExecMemsetNodeSetParams(second, fill, FILL(202), NULL));
    OK(cuGraphLaunch(second, STREAM));
}

SCENARIO(batch_nodes) {
    CUgraph graph = new_graph();
    CUgraphNode writes, copies;
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {.count = 2, .paramArray = (CUstreamBatchMemOpParams[]){WRITE(100), WRITE(104)}};
    CUdeviceptr to[] = {200, 208, 216};
    CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_MEMCPY_BATCH, .memcpyBatch = {3, to, to, (size_t[]){8, 8, 8}}};
    OK(cuGraphAddBatchMemOpNode(&writes, graph, NULL, 0, &batch) | cuGraphAddNode_v3(&copies, graph, NULL, NULL, 0, &node));
    node.memcpyBatch.count = 2;
    OK(cuGraphNodeSetParams_v2(copies, &node));
    CUgraphExec executable = instantiate(graph);
    fill_window();
    OK(cuGraphLaunch(executable, STREAM));
    batch.paramArray = (CUstreamBatchMemOpParams[]){WAIT, WAIT};
    OK(cuGraphExecBatchMemOpNodeSetParams(executable, writes, &batch));
    OK(cuGraphLaunch(executable, STREAM));
}

SCENARIO(children) {
    CUgraph parent = new_graph(), child = new_graph(), other = new_graph();
    CUgraphNode fill, first, second;
    OK(cuGraphAddMemsetNode(&fill, other, NULL, 0, FILL(300), NULL));
    OK(cuGraphAddMemsetNode(&fill, child, NULL, 0, FILL(100), NULL));
    OK(cuGraphAddChildGraphNode(&first, parent, NULL, 0, child));
    OK(cuGraphMemsetNodeSetParams(fill, FILL(200)));
    OK(cuGraphAddChildGraphNode(&second, parent, NULL, 0, child));
    CUgraphExec executable = instantiate(parent);
    OK(cuGraphLaunch(executable, STREAM));
    OK(cuGraphExecChildGraphNodeSetParams(executable, first, other));
    OK(cuGraphLaunch(executable, STREAM));
}

SCENARIO(recapture) {
    CUgraph graph;
    OK(cuStreamBeginCapture_v2(STREAM, 0));
    OK(cuStreamWriteValue32_v2(STREAM, 100, 1, 0));
    OK(cuStreamEndCapture(STREAM, &graph));
    CUgraphExec first = instantiate(graph);
    OK(cuStreamBeginRecaptureToGraph(STREAM, 0, graph, NULL, NULL));
    OK(cuMemcpyWithAttributesAsync(200, 8, 8, NULL, STREAM));
    CUgraphNode copy = stub_state()->captured_node;
    OK(cuStreamWriteValue32_v2(STREAM, 300, 1, 0));
    OK(cuStreamEndCapture(STREAM, &graph));
    CUgraphExec second = instantiate(graph);
    OK(cuGraphLaunch(first, STREAM));
    OK(cuGraphLaunch(second, STREAM));
    OK(cuGraphExecMemcpyNodeSetParams(second, copy, COPY(201), NULL));
    OK(cuGraphLaunch(second, STREAM));
}

/* The first capture begins behind the recorder's back, as in a function that is newer than it. */
SCENARIO(unseen_capture) {
    CUgraph graph;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    CUresult (*begin)(CUstream) = dlsym(driver, "stub_begin_capture");
    OK(begin(STREAM));
    OK(cuStreamEndCapture(STREAM, &graph));
    OK(cuStreamBeginCapture_v2(STREAM, 0));
    OK(cuStreamWriteValue32_v2(STREAM, 100, 1, 0));
    OK(cuStreamEndCapture(STREAM, &graph));
    OK(cuGraphLaunch(instantiate(graph), STREAM));
}

SCENARIO(imports) {
    CUdeviceptr address;
    CUgraphicsResource resource = (CUgraphicsResource)0x9000;
    OK(cuExternalMemoryGetMappedBuffer(&address, NULL, &(CUDA_EXTERNAL_MEMORY_BUFFER_DESC){.offset = 64, .size = 300}));
    OK(cuMemFree_v2(address));
    OK(cuMemPoolImportPointer(&address, NULL, (void *)((4 << 20) - 512)));
    for (int turn = 0; turn < 2; turn++) {
        OK(cuGraphicsResourceGetMappedPointer_v2(&address, NULL, resource));
        OK(cuGraphicsResourceGetMappedPointer_v2(&address, NULL, resource));
        OK(turn ? cuGraphicsUnregisterResource(resource) : cuGraphicsUnmapResources(1, &resource, STREAM));
    }
    CUmemGenericAllocationHandle own, imported;
    int descriptor;
    OK(cuMemCreate(&own, 2 << 20, NULL, 0));
    OK(cuMemExportToShareableHandle(&descriptor, own, 1, 0));
    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)descriptor, 1));
    OK(cuMemMap(8 << 20, 2 << 20, 0, imported, 0));
    OK(cuMemCreate(&own, 2 << 20, NULL, 0)); /* the stub gives the same handle again */
    OK(cuMemMap(16 << 20, 2 << 20, 0, own, 0));
}

/* Each buffer is written in another way, and then read by the last launch. */
SCENARIO(read_back) {
    CUdeviceptr flags = allocate(64), unpacked = allocate(64), foreign;
    OK(cuExternalMemoryGetMappedBuffer(&foreign, NULL, &(CUDA_EXTERNAL_MEMORY_BUFFER_DESC){.size = 64}));
    OK(cuStreamWriteValue64_v2_ptsz(NULL, flags, 1UL << 40, 0));
    OK(cuMemBatchDecompressAsync(&(CUmemDecompressParams){.dst = BYTES(unpacked)}, 1, 0, NULL, STREAM));
    if (number) fill_window();
    OK(launch(stub_kernel("reader", 0), NULL, 0, 0));
}
