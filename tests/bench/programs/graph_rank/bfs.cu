#include "device_graph.h"

namespace {

struct QueueRef {
  int* items;
  int* length;

  __device__ void Push(int vertex) const {
    const int slot = atomicAdd(length, 1);
    items[slot] = vertex;
  }
};

// A vertex is queued at most once in a search, so one slot per vertex cannot overflow.
class Frontier {
 public:
  explicit Frontier(const DeviceCsr& graph) : items_(graph.MakeVertexArray<int>()), length_(1) { Clear(); }

  void Clear() { length_.FillBytes(0); }
  void Seed(int vertex) {
    items_.Set(0, vertex);
    length_.Set(0, 1);
  }
  void Swap(Frontier& other) {
    items_.Swap(other.items_);
    length_.Swap(other.length_);
  }
  int Length() const { return length_.Get(0); }
  const int* items() const { return items_.data(); }
  QueueRef ref() { return {items_.data(), length_.data()}; }

 private:
  DeviceVector<int> items_;
  DeviceVector<int> length_;
};

__global__ void Expand(CsrRef out, const int* frontier, int length, int level, int* depth, QueueRef next) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= length) return;

  const int v = frontier[i];
  for (int e = out.offsets[v]; e < out.offsets[v + 1]; ++e) {
    const int neighbor = out.neighbors[e];
    // Of the threads that reach a vertex, only the one that claims it may queue it.
    if (atomicCAS(&depth[neighbor], kUnreached, level) == kUnreached) {
      next.Push(neighbor);
    }
  }
}

}  // namespace

std::vector<int> BreadthFirstDepths(const DeviceCsr& out, int source) {
  static_assert(kUnreached == -1, "the byte fill below relies on this");
  DeviceVector<int> depth = out.MakeVertexArray<int>();
  depth.FillBytes(0xff);
  depth.Set(source, 0);

  Frontier current(out);
  Frontier next(out);
  current.Seed(source);
  int length = 1;
  for (int level = 1; length > 0; ++level) {
    const int blocks = BlocksFor(length);
    Expand<<<blocks, kBlockSize>>>(out.ref(), current.items(), length, level, depth.data(), next.ref());
    ThrowIfFailed(cudaGetLastError(), "Expand");
    current.Swap(next);
    next.Clear();
    length = current.Length();
  }
  return depth.ToHost();
}
