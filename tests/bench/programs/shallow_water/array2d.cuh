#pragma once

#include <vector>

#include "arena.h"

struct shape {
  int nx;
  int ny;
  int halo;

  int stride() const { return nx + 2 * halo; }
  int rows() const { return ny + 2 * halo; }
  std::size_t size() const { return static_cast<std::size_t>(stride()) * rows(); }
};

// The origin is the first interior cell, so ghost cells are reached with negative indices.
template <class T>
struct view2d {
  T* origin;
  int stride;

  __device__ T& operator()(int i, int j) const { return origin[j * stride + i]; }
};

template <class T, class Allocator = arena_allocator<T>>
class array2d {
public:
  array2d(shape extent, Allocator allocator) : shape_(extent), data_(allocator.allocate(extent.size())) {
    CUDA_CHECK(cudaMemset(data_, 0, shape_.size() * sizeof(T)));
  }

  view2d<T> view() const { return {origin(), shape_.stride()}; }

  void upload(const std::vector<T>& interior) {
    const std::size_t width = shape_.nx * sizeof(T);
    CUDA_CHECK(cudaMemcpy2D(origin(), pitch(), interior.data(), width, width, shape_.ny,
                            cudaMemcpyHostToDevice));
  }

  std::vector<T> download() const {
    std::vector<T> interior(static_cast<std::size_t>(shape_.nx) * shape_.ny);
    const std::size_t width = shape_.nx * sizeof(T);
    CUDA_CHECK(cudaMemcpy2D(interior.data(), width, origin(), pitch(), width, shape_.ny,
                            cudaMemcpyDeviceToHost));
    return interior;
  }

private:
  T* origin() const { return data_ + shape_.halo * shape_.stride() + shape_.halo; }
  std::size_t pitch() const { return shape_.stride() * sizeof(T); }

  shape shape_;
  T* data_;
};
