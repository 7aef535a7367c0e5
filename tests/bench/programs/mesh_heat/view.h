#pragma once

#include <cuda_runtime.h>

#include <cstddef>

namespace heat {

// Last index fastest: suits records that one thread reads whole.
struct LayoutRight {
  __host__ __device__ static size_t offset(size_t i, size_t j, size_t, size_t cols) {
    return i * cols + j;
  }
};

// First index fastest: threads on neighbouring rows then touch neighbouring words.
struct LayoutLeft {
  __host__ __device__ static size_t offset(size_t i, size_t j, size_t rows, size_t) {
    return j * rows + i;
  }
};

// Owns nothing, so lambdas can capture it by value. A vector is a view with one column.
template <class T, class Layout = LayoutRight>
struct View {
  T* data;
  int rows;
  int cols;

  __host__ __device__ T& operator()(int i, int j = 0) const {
    return data[Layout::offset(i, j, rows, cols)];
  }
};

}  // namespace heat
