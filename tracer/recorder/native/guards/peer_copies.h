/* Copies between GPUs that have no peer access. The driver stages those for its own buffers whichever
 * function asks, but for mapped memory only when a peer function does. Each of these makes a copy that
 * needs one and returns true, or leaves the copy to its caller. */
#pragma once

#include "calls/call.h"

bool peer_copy(Call *call, uint64_t to, uint64_t from, size_t size, CUresult *result);
bool peer_copy_3d(Call *call, const CUDA_MEMCPY3D *copy, CUresult *result);
bool peer_copy_batch(Call *call, const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes, size_t count,
                     CUresult *result);
