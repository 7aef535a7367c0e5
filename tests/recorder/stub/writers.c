/* Batches, stream memory operations, updates of nodes and imports. They succeed, and move nothing. */
#include "stub.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define NODE CUgraphNode *node, CUgraph graph, const CUgraphNode *after
#define COPIES CUDA_MEMCPY3D_BATCH_OP *copies

static CUresult new_handle(void **handle) { return cuGraphCreate(handle, 0); }

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t size, void *attributes, CUstream s) { return 0; }
CUresult cuMemcpy3DWithAttributesAsync(COPIES, unsigned long long flags, CUstream stream) { return 0; }
CUresult cuMemcpy3DBatchAsync_v2(size_t count, COPIES, unsigned long long flags, CUstream stream) { return 0; }
CUresult cuMemcpyAtoH_v2(void *to, CUarray array, size_t offset, size_t size) { return 0; }
CUresult cuFabricCpyBatchAsync(size_t count, CUDA_FABRIC_COPY_BATCH_OP *copies, unsigned long long flags, CUstream s) { return 0; }
CUresult cuMemBatchDecompressAsync(CUmemDecompressParams *jobs, size_t count, unsigned flags, size_t *failed, CUstream s) { return 0; }
CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned flags) { return to % 4 != 0; }
CUresult cuStreamWriteValue64_v2_ptsz(CUstream stream, CUdeviceptr to, cuuint64_t value, unsigned flags) { return 0; }
CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned count, CUstreamBatchMemOpParams *operations, unsigned flags) { return 0; }

/* An array's handle is its format, and it has two channels. */
CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array) {
    return *shape = (CUDA_ARRAY3D_DESCRIPTOR){.Format = (int)(uintptr_t)array, .NumChannels = 2}, 0;
}

/* A name that the recorder does not know. */
CUresult stub_begin_capture(CUstream stream) { return cuStreamBeginCapture_v2(stream, 0); }

CUresult cuGraphAddNode_v3(NODE, const void *edges, size_t count, CUgraphNodeParams *contents) { return new_handle(node); }
CUresult cuGraphAddMemcpyNode(NODE, size_t count, const CUDA_MEMCPY3D *copy, CUcontext context) { return new_handle(node); }
CUresult cuGraphAddBatchMemOpNode(NODE, size_t count, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch) { return new_handle(node); }
CUresult cuGraphNodeSetParams_v2(CUgraphNode node, CUgraphNodeParams *contents) { return 0; }
CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *copy) { return 0; }
CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill) { return 0; }
CUresult cuGraphBatchMemOpNodeSetParams(CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch) { return 0; }
CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec graph, CUgraphNode node, const CUDA_MEMCPY3D *copy, CUcontext c) { return 0; }
CUresult cuGraphExecBatchMemOpNodeSetParams(CUgraphExec graph, CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS *b) { return 0; }
CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec graph, CUgraphNode node, CUgraph child) { return 0; }
CUresult cuGraphDestroyNode(CUgraphNode node) { return 0; }

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec graph, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext c) {
    return fill->dst ? 0 : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, CUexternalMemory memory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part) {
    return cuMemAlloc_v2(address, part->size);
}

/* The exported data is the address, and so is a resource's handle. */
CUresult cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool pool, void *exported) { return *address = (uintptr_t)exported, 0; }
CUresult cuGraphicsUnmapResources(unsigned count, CUgraphicsResource *resources, CUstream stream) { return 0; }
CUresult cuGraphicsUnregisterResource(CUgraphicsResource resource) { return 0; }

CUresult cuGraphicsResourceGetMappedPointer_v2(CUdeviceptr *address, size_t *size, CUgraphicsResource resource) {
    if (address) *address = (uintptr_t)resource;
    if (size) *size = 640;
    return 0;
}
