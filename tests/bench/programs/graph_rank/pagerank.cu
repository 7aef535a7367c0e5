#include "device_graph.h"

namespace {

constexpr int kWarpSize = 32;

// Every lane must call this; only lane 0 gets the whole sum.
__device__ float WarpSum(float value) {
  for (int delta = kWarpSize / 2; delta > 0; delta /= 2) {
    value += __shfl_down_sync(0xffffffffu, value, delta);
  }
  return value;
}

// The rank of vertices without links is summed per block, which avoids order-dependent float atomics.
__global__ void SplitRank(CsrRef out, const float* rank, float* share, float* block_dangling) {
  __shared__ float partial[kBlockSize];
  const int v = blockIdx.x * blockDim.x + threadIdx.x;
  float dangling = 0.0f;
  if (v < out.vertices) {
    const int degree = out.offsets[v + 1] - out.offsets[v];
    share[v] = degree > 0 ? rank[v] / degree : 0.0f;
    if (degree == 0) dangling = rank[v];
  }
  partial[threadIdx.x] = dangling;
  __syncthreads();
  for (int half = kBlockSize / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0) block_dangling[blockIdx.x] = partial[0];
}

__global__ void SumWithOneWarp(const float* values, int count, float* total) {
  float sum = 0.0f;
  for (int i = threadIdx.x; i < count; i += kWarpSize) {
    sum += values[i];
  }
  sum = WarpSum(sum);
  if (threadIdx.x == 0) *total = sum;
}

// In-degrees are skewed, so each vertex gets a whole warp.
__global__ void GatherRank(CsrRef in, const float* share, const float* dangling, float damping,
                           float* rank) {
  const int v = blockIdx.x * (kBlockSize / kWarpSize) + threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  if (v >= in.vertices) return;

  const int end = in.offsets[v + 1];
  float sum = 0.0f;
  for (int e = in.offsets[v] + lane; e < end; e += kWarpSize) {
    sum += share[in.neighbors[e]];
  }
  sum = WarpSum(sum);
  if (lane == 0) {
    const float teleport = (1.0f - damping + damping * *dangling) / in.vertices;
    rank[v] = teleport + damping * sum;
  }
}

}  // namespace

std::vector<float> PageRank(const DeviceCsr& out, const DeviceCsr& in, float damping, int iterations) {
  const int n = out.vertices();
  const int split_blocks = BlocksFor(n);
  const int gather_blocks = BlocksFor(n, kWarpSize);
  DeviceVector<float> rank(std::vector<float>(n, 1.0f / n));
  DeviceVector<float> share = out.MakeVertexArray<float>();
  DeviceVector<float> block_dangling(split_blocks);
  DeviceVector<float> dangling(1);

  for (int iteration = 0; iteration < iterations; ++iteration) {
    SplitRank<<<split_blocks, kBlockSize>>>(out.ref(), rank.data(), share.data(), block_dangling.data());
    ThrowIfFailed(cudaGetLastError(), "SplitRank");
    SumWithOneWarp<<<1, kWarpSize>>>(block_dangling.data(), split_blocks, dangling.data());
    ThrowIfFailed(cudaGetLastError(), "SumWithOneWarp");
    GatherRank<<<gather_blocks, kBlockSize>>>(in.ref(), share.data(), dangling.data(), damping, rank.data());
    ThrowIfFailed(cudaGetLastError(), "GatherRank");
  }
  return rank.ToHost();
}
