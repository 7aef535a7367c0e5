#include "hooks/batches.h"

#include "hooks/transfers.h"

enum { WIDEST_ARRAY_ELEMENT = 16 };

void batches_log_copies(Call *call, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count) {
    for (size_t i = 0; to && from && sizes && i < count; i++) transfers_log_copy(call, BY_ADDRESS, to[i], from[i], sizes[i]);
}

/* 0 for the packed, compressed and video formats. */
static size_t element_size(CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    if (REAL(cuArray3DGetDescriptor_v2)(&shape, array)) return 0;
    switch (shape.Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8: case CU_AD_FORMAT_SIGNED_INT8: return shape.NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT16: case CU_AD_FORMAT_SIGNED_INT16: case CU_AD_FORMAT_HALF: return 2 * shape.NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT32: case CU_AD_FORMAT_SIGNED_INT32: case CU_AD_FORMAT_FLOAT: return 4 * shape.NumChannels;
    default: return 0;
    }
}

typedef struct {
    CUmemorytype type;
    CUdeviceptr address;
    size_t pitch, height;
} End;

static End end_of(const CUmemcpy3DOperand *operand, CUextent3D extent, size_t element) {
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY) return (End){.type = CU_MEMORYTYPE_ARRAY};
    return (End){CU_MEMORYTYPE_UNIFIED, operand->op.ptr.ptr, (operand->op.ptr.rowLength ?: extent.width) * element,
                 operand->op.ptr.layerHeight ?: extent.height};
}

/* Widths count bytes between two pointers, and else the array's elements. */
static void log_copy_3d(Call *call, const CUDA_MEMCPY3D_BATCH_OP *copy) {
    const CUmemcpy3DOperand *either = copy->src.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? &copy->src : &copy->dst;
    size_t element = either->type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? element_size(either->op.array.array) : 1;
    CUextent3D extent = copy->extent;
    End to = end_of(&copy->dst, extent, element ?: WIDEST_ARRAY_ELEMENT), from = end_of(&copy->src, extent, element);
    if (!element) return transfers_log_unsized(call, to.address, to.pitch * to.height * extent.depth);
    transfers_log_copy_3d(call, &(CUDA_MEMCPY3D){.srcMemoryType = from.type, .srcDevice = from.address, .srcPitch = from.pitch,
                                                 .srcHeight = from.height, .dstMemoryType = to.type, .dstDevice = to.address,
                                                 .dstPitch = to.pitch, .dstHeight = to.height,
                                                 .WidthInBytes = extent.width * element, .Height = extent.height,
                                                 .Depth = extent.depth});
}

void batches_log_copies_3d(Call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count) {
    for (size_t i = 0; copies && i < count; i++) log_copy_3d(call, &copies[i]);
}

static uint64_t local_address(const CUfabricCpyOperand *operand) {
    return operand->type == CU_FABRIC_COPY_OPERAND_TYPE_POINTER ? operand->op.ptr.ptr : 0;
}

void batches_log_fabric_copies(Call *call, const CUDA_FABRIC_COPY_BATCH_OP *copies, size_t count) {
    for (size_t i = 0; copies && i < count; i++)
        if (copies[i].size)
            transfers_log_copy(call, ON_DEVICE, local_address(&copies[i].dst), local_address(&copies[i].src), copies[i].size);
}

void batches_log_decompressions(Call *call, const CUmemDecompressParams *jobs, size_t count) {
    for (const CUmemDecompressParams *job = jobs; jobs && job < jobs + count; job++) {
        if (job->dstNumBytes) transfers_log_computed(call, (uintptr_t)job->dst, job->dstNumBytes);
        else transfers_log_unsized(call, (uintptr_t)job->dst, SIZE_MAX);
        if (job->dstActBytes) transfers_log_computed(call, (uintptr_t)job->dstActBytes, sizeof *job->dstActBytes);
    }
}

void batches_log_stream_operations(Call *call, const CUstreamBatchMemOpParams *operations, size_t count) {
    for (const CUstreamBatchMemOpParams *each = operations; operations && each < operations + count; each++) {
        if (each->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || each->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64)
            call_orders_unfollowed(call);
        if (each->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32)
            transfers_log_value(call, each->writeValue.address, each->writeValue.value, 4);
        if (each->operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
            transfers_log_value(call, each->writeValue.address, each->writeValue.value64, 8);
        if (each->operation == CU_STREAM_MEM_OP_ATOMIC_REDUCTION)
            transfers_log_computed(call, each->atomicReduction.address,
                                   each->atomicReduction.dataType == CU_STREAM_ATOMIC_REDUCTION_UNSIGNED_32 ? 4 : 8);
    }
}
