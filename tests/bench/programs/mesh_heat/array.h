#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "view.h"

#define CUDA_CHECK(call) ::heat::check_cuda((call), __FILE__, __LINE__)

namespace heat {

inline void check_cuda(cudaError_t status, const char* file, int line) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "%s:%d: %s\n", file, line, cudaGetErrorString(status));
    std::exit(2);
  }
}

// Both spaces hand out zeroed memory, which assembly relies on.
struct HostSpace {
  static void* allocate(size_t bytes) { return std::memset(::operator new(bytes), 0, bytes); }
  static void release(void* ptr) { ::operator delete(ptr); }
};

struct DeviceSpace {
  static void* allocate(size_t bytes) {
    void* ptr = nullptr;
    CUDA_CHECK(cudaMalloc(&ptr, bytes));
    CUDA_CHECK(cudaMemset(ptr, 0, bytes));
    return ptr;
  }
  static void release(void* ptr) { CUDA_CHECK(cudaFree(ptr)); }
};

template <class T, class Space, class Layout = LayoutRight>
class Array {
 public:
  explicit Array(int rows, int cols = 1)
      : rows_(rows), cols_(cols), storage_(Space::allocate(bytes()), &Space::release) {}

  size_t bytes() const { return sizeof(T) * rows_ * cols_; }
  int rows() const { return rows_; }
  int cols() const { return cols_; }
  View<T, Layout> view() const { return {static_cast<T*>(storage_.get()), rows_, cols_}; }

 private:
  int rows_;
  int cols_;
  std::unique_ptr<void, void (*)(void*)> storage_;
};

// The layout is part of the type, so one flat copy is enough to change space.
template <class To, class T, class From, class Layout>
Array<T, To, Layout> mirror(const Array<T, From, Layout>& source) {
  Array<T, To, Layout> copy(source.rows(), source.cols());
  CUDA_CHECK(cudaMemcpy(copy.view().data, source.view().data, source.bytes(), cudaMemcpyDefault));
  return copy;
}

}  // namespace heat
