#pragma once

#include "cuda_check.h"

template <class Body>
__global__ void for_each_index(int count, Body body) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    body(i);
  }
}

template <class Body>
__global__ void for_each_cell(int nx, int ny, Body body) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < nx && j < ny) {
    body(i, j);
  }
}

template <class Body>
void parallel_for(int count, Body body) {
  const int block = 128;
  const int grid = (count + block - 1) / block;
  for_each_index<<<grid, block>>>(count, body);
  CUDA_CHECK(cudaGetLastError());
}

template <class Body>
void parallel_for(int nx, int ny, Body body) {
  const dim3 block(32, 8);
  const dim3 grid((nx + block.x - 1) / block.x, (ny + block.y - 1) / block.y);
  for_each_cell<<<grid, block>>>(nx, ny, body);
  CUDA_CHECK(cudaGetLastError());
}
