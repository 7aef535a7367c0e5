#pragma once

#include "device_pool.h"

constexpr int kScanBlock = 256;

static __global__ void scanBlocks(const int* in, int* out, int* blockTotals, int count) {
    __shared__ int partial[kScanBlock];
    const int tid = threadIdx.x;
    const int i = blockIdx.x * kScanBlock + tid;
    const int own = i < count ? in[i] : 0;
    partial[tid] = own;
    __syncthreads();
    for (int distance = 1; distance < kScanBlock; distance *= 2) {
        const int left = tid >= distance ? partial[tid - distance] : 0;
        __syncthreads();
        partial[tid] += left;
        __syncthreads();
    }
    if (i < count) {
        out[i] = partial[tid] - own;
    }
    if (tid == kScanBlock - 1) {
        blockTotals[blockIdx.x] = partial[tid];
    }
}

static __global__ void addBlockOffsets(int* out, const int* blockOffsets, int count) {
    const int i = blockIdx.x * kScanBlock + threadIdx.x;
    if (i < count) {
        out[i] += blockOffsets[blockIdx.x];
    }
}

inline void exclusiveScan(DevicePool& pool, const int* in, int* out, int count) {
    const int blocks = (count + kScanBlock - 1) / kScanBlock;
    PoolArray<int> totals(pool, blocks);
    scanBlocks<<<blocks, kScanBlock>>>(in, out, totals.data(), count);
    CUDA_CHECK(cudaGetLastError());
    if (blocks > 1) {
        PoolArray<int> offsets(pool, blocks);
        exclusiveScan(pool, totals.data(), offsets.data(), blocks);
        addBlockOffsets<<<blocks, kScanBlock>>>(out, offsets.data(), count);
        CUDA_CHECK(cudaGetLastError());
    }
}
