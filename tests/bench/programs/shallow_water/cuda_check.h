#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

inline void cuda_check(cudaError_t status, const char* file, int line) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "%s:%d: %s\n", file, line, cudaGetErrorString(status));
    std::exit(2);
  }
}

#define CUDA_CHECK(call) cuda_check((call), __FILE__, __LINE__)
