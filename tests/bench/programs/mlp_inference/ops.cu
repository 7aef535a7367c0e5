#include "ops.h"

#include <cfloat>

namespace mlp {

constexpr int kWarp = 32;
constexpr int kThreads = 128;
constexpr int kRowsPerBlock = kThreads / kWarp;

static int ceil_div(int a, int b) { return (a + b - 1) / b; }

__device__ float warp_sum(float v) {
  for (int mask = kWarp / 2; mask > 0; mask /= 2)
    v += __shfl_xor_sync(0xffffffffu, v, mask);
  return v;
}

__device__ float warp_max(float v) {
  for (int mask = kWarp / 2; mask > 0; mask /= 2)
    v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, mask));
  return v;
}

__global__ void embed_kernel(Tensor<int> ids, Tensor<float> table, Tensor<float> out) {
  const int row = blockIdx.x;
  const int dim = table.shape(1);
  for (int col = threadIdx.x; col < out.shape(1); col += blockDim.x) {
    const int id = ids(row, col / dim);
    out(row, col) = table(id, col % dim);
  }
}

__global__ void bias_kernel(Tensor<float> x, const float *bias, bool apply_gelu) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= x.shape(0) || col >= x.shape(1))
    return;
  const float v = x(row, col) + bias[col];
  x(row, col) = apply_gelu ? 0.5f * v * (1.f + erff(v * 0.70710678f)) : v;
}

// One warp per row: a warp leaves as a whole, so the full shuffle mask holds.
__global__ void layer_norm_kernel(Tensor<float> x, const float *gamma, const float *beta, float eps) {
  const int row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const int cols = x.shape(1);
  if (row >= x.shape(0))
    return;
  float sum = 0.f;
  for (int col = threadIdx.x; col < cols; col += kWarp)
    sum += x(row, col);
  const float mean = warp_sum(sum) / cols;
  float squares = 0.f;
  for (int col = threadIdx.x; col < cols; col += kWarp)
    squares += (x(row, col) - mean) * (x(row, col) - mean);
  const float inv_std = rsqrtf(warp_sum(squares) / cols + eps);
  for (int col = threadIdx.x; col < cols; col += kWarp)
    x(row, col) = (x(row, col) - mean) * inv_std * gamma[col] + beta[col];
}

__global__ void softmax_kernel(Tensor<float> logits, Tensor<float> probs) {
  const int row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const int cols = logits.shape(1);
  if (row >= logits.shape(0))
    return;
  float peak = -FLT_MAX; // subtracted so that expf cannot overflow
  for (int col = threadIdx.x; col < cols; col += kWarp)
    peak = fmaxf(peak, logits(row, col));
  peak = warp_max(peak);
  float sum = 0.f;
  for (int col = threadIdx.x; col < cols; col += kWarp)
    sum += expf(logits(row, col) - peak);
  const float scale = 1.f / warp_sum(sum);
  for (int col = threadIdx.x; col < cols; col += kWarp)
    probs(row, col) = expf(logits(row, col) - peak) * scale;
}

void embed(Tensor<int> ids, Tensor<float> table, Tensor<float> out, cudaStream_t stream) {
  embed_kernel<<<out.shape(0), kThreads, 0, stream>>>(ids, table, out);
  CHECK_CUDA(cudaGetLastError());
}

// cuBLAS is column-major, so out = in * weight^T is computed as its transpose.
void linear(cublasHandle_t blas, Tensor<float> in, Tensor<float> weight, Tensor<float> out) {
  const float one = 1.f, zero = 0.f;
  CHECK_CUBLAS(cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, out.shape(1), out.shape(0), in.shape(1), &one,
                           weight.data(), weight.stride(0), in.data(), in.stride(0), &zero, out.data(),
                           out.stride(0)));
}

void add_bias(Tensor<float> x, const float *bias, bool apply_gelu, cudaStream_t stream) {
  const dim3 grid(ceil_div(x.shape(1), kWarp), ceil_div(x.shape(0), kRowsPerBlock));
  bias_kernel<<<grid, dim3(kWarp, kRowsPerBlock), 0, stream>>>(x, bias, apply_gelu);
  CHECK_CUDA(cudaGetLastError());
}

void layer_norm(Tensor<float> x, const float *gamma, const float *beta, float eps, cudaStream_t stream) {
  const int blocks = ceil_div(x.shape(0), kRowsPerBlock);
  layer_norm_kernel<<<blocks, dim3(kWarp, kRowsPerBlock), 0, stream>>>(x, gamma, beta, eps);
  CHECK_CUDA(cudaGetLastError());
}

void softmax(Tensor<float> logits, Tensor<float> probs, cudaStream_t stream) {
  const int blocks = ceil_div(logits.shape(0), kRowsPerBlock);
  softmax_kernel<<<blocks, dim3(kWarp, kRowsPerBlock), 0, stream>>>(logits, probs);
  CHECK_CUDA(cudaGetLastError());
}

} // namespace mlp
