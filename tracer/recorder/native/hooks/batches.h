/* Calls and graph nodes that make several transfers at once. Each transfer gets an event. */
#pragma once

#include "calls/call.h"

void batches_log_copies(Call *call, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count);
void batches_log_copies_3d(Call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count);
void batches_log_fabric_copies(Call *call, const CUDA_FABRIC_COPY_BATCH_OP *copies, size_t count);
void batches_log_decompressions(Call *call, const CUmemDecompressParams *jobs, size_t count);
void batches_log_stream_operations(Call *call, const CUstreamBatchMemOpParams *operations, size_t count);
