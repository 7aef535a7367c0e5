#pragma once

#include <cstddef>
#include <new>

#include "cuda_check.h"

// All fields live as long as the solver, so one device allocation and a bump pointer are enough.
class arena {
public:
  static constexpr std::size_t alignment = 256;

  static std::size_t padded(std::size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; }

  explicit arena(std::size_t capacity) : capacity_(capacity) { CUDA_CHECK(cudaMalloc(&base_, capacity_)); }
  ~arena() { CUDA_CHECK(cudaFree(base_)); }
  arena(const arena&) = delete;
  arena& operator=(const arena&) = delete;

  void* take(std::size_t bytes) {
    const std::size_t length = padded(bytes);
    if (length > capacity_ - used_) {
      throw std::bad_alloc();
    }
    char* piece = base_ + used_;
    used_ += length;
    return piece;
  }

private:
  char* base_ = nullptr;
  std::size_t capacity_;
  std::size_t used_ = 0;
};

template <class T>
class arena_allocator {
public:
  explicit arena_allocator(arena& source) : source_(&source) {}

  T* allocate(std::size_t count) { return static_cast<T*>(source_->take(count * sizeof(T))); }

private:
  arena* source_;
};
