#ifndef GRAPH_RANK_DEVICE_GRAPH_H_
#define GRAPH_RANK_DEVICE_GRAPH_H_

#include "device_vector.h"
#include "graph.h"

constexpr int kBlockSize = 256;

inline int CeilDiv(int value, int divisor) { return (value + divisor - 1) / divisor; }
inline int BlocksFor(int items, int threads_per_item = 1) {
  return CeilDiv(items, kBlockSize / threads_per_item);
}

// Passed to kernels by value; the DeviceCsr it came from keeps the memory alive.
struct CsrRef {
  int vertices;
  const int* offsets;
  const int* neighbors;
};

class DeviceCsr {
 public:
  explicit DeviceCsr(const Csr& host)
      : shape_(host.shape), offsets_(host.offsets), neighbors_(host.neighbors) {}

  int vertices() const { return shape_.vertices; }
  CsrRef ref() const { return {shape_.vertices, offsets_.data(), neighbors_.data()}; }

  template <typename T>
  DeviceVector<T> MakeVertexArray() const {
    return DeviceVector<T>(shape_.VertexSlots());
  }

 private:
  GraphShape shape_;
  DeviceVector<int> offsets_;
  DeviceVector<int> neighbors_;
};

std::vector<float> PageRank(const DeviceCsr& out, const DeviceCsr& in, float damping, int iterations);
std::vector<int> BreadthFirstDepths(const DeviceCsr& out, int source);

#endif  // GRAPH_RANK_DEVICE_GRAPH_H_
