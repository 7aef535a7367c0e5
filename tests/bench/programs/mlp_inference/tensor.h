#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#define CHECK_CUDA(expr) ::mlp::check_cuda((expr), #expr)

namespace mlp {

inline void check_cuda(cudaError_t status, const char *what) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(status));
}

constexpr size_t align_up(size_t n, size_t alignment) { return (n + alignment - 1) / alignment * alignment; }

/// Non-owning strided matrix, cheap enough to pass to kernels by value.
template <class T> class Tensor {
public:
  Tensor() = default;
  Tensor(T *data, int rows, int cols, int row_stride)
      : data_(data), shape_{rows, cols}, strides_{row_stride, 1} {}

  __host__ __device__ T *data() const { return data_; }
  __host__ __device__ int shape(int axis) const { return shape_[axis]; }
  __host__ __device__ int stride(int axis) const { return strides_[axis]; }
  __device__ T &operator()(int row, int col) const {
    return data_[static_cast<ptrdiff_t>(row) * strides_[0] + col * strides_[1]];
  }

private:
  T *data_ = nullptr;
  int shape_[2] = {};
  int strides_[2] = {};
};

/// Packs activations into one arena, since nothing may be allocated inside a captured step.
/// Tensors that are never live at the same stage share memory.
class WorkspacePlanner {
public:
  void request(int rows, int cols, int first_stage, int last_stage) {
    // cuBLAS picks faster kernels when rows start on 16-byte boundaries.
    const int row_stride = static_cast<int>(align_up(cols, 4));
    const size_t bytes = align_up(sizeof(float) * rows * row_stride, 256);
    size_t offset = 0;
    for (bool moved = true; moved;) {
      moved = false;
      for (const Slot &other : slots_) {
        const bool live = first_stage <= other.last_stage && other.first_stage <= last_stage;
        if (live && offset < other.end && other.begin < offset + bytes) {
          offset = other.end;
          moved = true;
        }
      }
    }
    slots_.push_back({rows, cols, row_stride, first_stage, last_stage, offset, offset + bytes});
    arena_bytes_ = std::max(arena_bytes_, offset + bytes);
  }

  size_t arena_bytes() const { return arena_bytes_; }

  /// The tensors come back in the order they were requested.
  std::vector<Tensor<float>> bind(char *arena) const {
    std::vector<Tensor<float>> tensors;
    for (const Slot &s : slots_)
      tensors.emplace_back(reinterpret_cast<float *>(arena + s.begin), s.rows, s.cols, s.row_stride);
    return tensors;
  }

private:
  struct Slot {
    int rows, cols, row_stride, first_stage, last_stage;
    size_t begin, end;
  };
  std::vector<Slot> slots_;
  size_t arena_bytes_ = 0;
};

} // namespace mlp
