#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <type_traits>

#define CU_TRY(expr) ExitOnError((expr), #expr)

inline void ExitOnError(cudaError_t code, const char* expr) {
   if (code != cudaSuccess) {
      std::fprintf(stderr, "%s gave %s\n", expr, cudaGetErrorString(code));
      std::exit(2);
   }
}

template <auto Destroy>
struct CudaDeleter {
   template <typename T>
   void operator()(T* handle) const { CU_TRY(Destroy(handle)); }
};

template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CudaDeleter<Destroy>>;

// The runtime's constructors all return their handle through the first parameter.
template <auto Destroy, typename Handle, typename... Params, typename... Args>
Owned<Handle, Destroy> Acquire(cudaError_t (*create)(Handle*, Params...), Args... args) {
   Handle handle = nullptr;
   CU_TRY(create(&handle, args...));
   return Owned<Handle, Destroy>(handle);
}

template <typename T>
struct Span {
   T* ptr;
   std::size_t size;

   __host__ __device__ T& operator[](std::size_t i) const { return ptr[i]; }
   __host__ __device__ Span Slice(std::size_t from, std::size_t count) const { return {ptr + from, count}; }
   std::size_t Bytes() const { return size * sizeof(T); }
};

constexpr std::size_t RoundUp(std::size_t n, std::size_t unit) { return (n + unit - 1) / unit * unit; }

// Cuts one allocation into aligned pieces. Until Commit() it only measures, and pieces are null.
class Arena {
public:
   template <typename T>
   Span<T> Take(std::size_t count) {
      const std::size_t start = RoundUp(used_, ALIGNMENT);
      used_ = start + count * sizeof(T);
      return {block_ ? reinterpret_cast<T*>(block_.get() + start) : nullptr, count};
   }

   void Commit() {
      char* block = nullptr;
      CU_TRY(cudaMalloc(&block, used_));
      block_.reset(block);
      used_ = 0;
   }

private:
   static constexpr std::size_t ALIGNMENT = 256;
   Owned<char*, cudaFree> block_;
   std::size_t used_ = 0;
};

// Columns are padded so that each starts on a 128-byte line. The padding is never read.
template <typename T>
struct ColumnStore {
   int n_rows;
   std::size_t pitch;
   Span<T> cells;

   static ColumnStore Carve(Arena& arena, int n_rows, int n_columns) {
      const std::size_t pitch = RoundUp(n_rows, 128 / sizeof(T));
      return {n_rows, pitch, arena.Take<T>(pitch * n_columns)};
   }
   __host__ __device__ Span<T> Column(int index) const { return cells.Slice(index * pitch, n_rows); }
};
