#ifndef GRAPH_RANK_DEVICE_VECTOR_H_
#define GRAPH_RANK_DEVICE_VECTOR_H_

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

inline void ThrowIfFailed(cudaError_t error, const char* action) {
  if (error != cudaSuccess) {
    throw std::runtime_error(std::string(action) + ": " + cudaGetErrorString(error));
  }
}

// Untyped ownership lives here so that it is not instantiated once per element type.
class DeviceBlock {
 public:
  explicit DeviceBlock(size_t bytes) : bytes_(bytes) {
    ThrowIfFailed(cudaMalloc(&address_, bytes_), "allocate");
  }
  DeviceBlock(const DeviceBlock&) = delete;
  DeviceBlock& operator=(const DeviceBlock&) = delete;
  ~DeviceBlock() {
    // Destructors must not throw, so a failure is only reported.
    const cudaError_t error = cudaFree(address_);
    if (error != cudaSuccess) std::fprintf(stderr, "free: %s\n", cudaGetErrorString(error));
  }

  void Swap(DeviceBlock& other) {
    std::swap(address_, other.address_);
    std::swap(bytes_, other.bytes_);
  }
  void* address() const { return address_; }
  size_t bytes() const { return bytes_; }

 private:
  void* address_ = nullptr;
  size_t bytes_;
};

template <typename T>
class DeviceVector {
 public:
  explicit DeviceVector(size_t count) : block_(BytesFor(count)) {}
  explicit DeviceVector(const std::vector<T>& host) : DeviceVector(host.size()) {
    ThrowIfFailed(cudaMemcpy(data(), host.data(), block_.bytes(), cudaMemcpyHostToDevice), "upload");
  }

  T* data() { return static_cast<T*>(block_.address()); }
  const T* data() const { return static_cast<const T*>(block_.address()); }
  size_t size() const { return block_.bytes() / sizeof(T); }
  void Swap(DeviceVector& other) { block_.Swap(other.block_); }

  void FillBytes(int byte) { ThrowIfFailed(cudaMemset(data(), byte, block_.bytes()), "fill"); }

  void Set(size_t index, T value) {
    ThrowIfFailed(cudaMemcpy(data() + index, &value, sizeof(T), cudaMemcpyHostToDevice), "set");
  }

  T Get(size_t index) const {
    T value;
    ThrowIfFailed(cudaMemcpy(&value, data() + index, sizeof(T), cudaMemcpyDeviceToHost), "get");
    return value;
  }

  std::vector<T> ToHost() const {
    std::vector<T> host(size());
    const size_t bytes = BytesFor(host.size());
    ThrowIfFailed(cudaMemcpy(host.data(), data(), bytes, cudaMemcpyDeviceToHost), "download");
    return host;
  }

 private:
  static size_t BytesFor(size_t count) { return count * sizeof(T); }

  DeviceBlock block_;
};

#endif  // GRAPH_RANK_DEVICE_VECTOR_H_
