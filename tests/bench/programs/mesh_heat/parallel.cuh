#pragma once

#include <algorithm>

#include "array.h"

namespace heat {

constexpr int block_size = 128;  // the reduction tree needs a power of two
constexpr int max_reduce_blocks = 264;

inline int blocks_for(int count) { return (count + block_size - 1) / block_size; }

template <class Body>
__global__ void for_kernel(int count, Body body) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    body(i);
  }
}

template <class Term>
__global__ void reduce_kernel(int count, Term term, View<double> block_sums) {
  extern __shared__ double scratch[];
  const int lane = threadIdx.x;
  double sum = 0.0;
  for (int i = blockIdx.x * blockDim.x + lane; i < count; i += gridDim.x * blockDim.x) {
    sum += term(i);
  }
  scratch[lane] = sum;
  __syncthreads();
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (lane < half) {
      scratch[lane] += scratch[lane + half];
    }
    __syncthreads();
  }
  if (lane == 0) {
    block_sums(blockIdx.x) = scratch[0];
  }
}

template <class Body>
void parallel_for(int count, Body body) {
  for_kernel<<<blocks_for(count), block_size>>>(count, body);
  CUDA_CHECK(cudaGetLastError());
}

// Kept between reductions, so that the solver's loop never allocates.
struct ReduceWorkspace {
  Array<double, DeviceSpace> partials{max_reduce_blocks};
  Array<double, DeviceSpace> total{1};
};

// Calls term exactly once for each index, so a term may also update its own row.
template <class Term>
double parallel_reduce(ReduceWorkspace& work, int count, Term term) {
  const int blocks = std::min(blocks_for(count), max_reduce_blocks);
  const size_t shared_bytes = block_size * sizeof(double);
  reduce_kernel<<<blocks, block_size, shared_bytes>>>(count, term, work.partials.view());
  CUDA_CHECK(cudaGetLastError());
  reduce_kernel<<<1, block_size, shared_bytes>>>(blocks, work.partials.view(), work.total.view());
  CUDA_CHECK(cudaGetLastError());
  double total = 0.0;
  CUDA_CHECK(cudaMemcpy(&total, work.total.view().data, sizeof(total), cudaMemcpyDeviceToHost));
  return total;
}

}  // namespace heat
