// Rebuilds the row offsets of a sparse matrix on one stream, and multiplies by it on another.
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

constexpr int kRows = 4096, kPerRow = 8;

__global__ void relax(float* weights, int passes) {
    float weight = 1.f + threadIdx.x;
    for (int pass = 0; pass < passes; ++pass) weight = sqrtf(weight + 2.f);
    for (int i = threadIdx.x; i < kRows; i += blockDim.x) weights[i] = weight;
}

__global__ void build_offsets(int* offsets, int per_row) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < kRows) offsets[row] = row * per_row;
}

__global__ void multiply(const int* offsets, const float* values, float* result) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= kRows) return;
    float sum = 0.f;
    for (int k = 0; k < kPerRow; ++k) sum += values[offsets[row] + k];
    result[row] = sum;
}

int main() {
    cudaStream_t setup, solve;
    cudaStreamCreateWithFlags(&setup, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&solve, cudaStreamNonBlocking);
    cudaEvent_t built;
    cudaEventCreateWithFlags(&built, cudaEventDisableTiming);
    int* offsets;
    float *values, *weights, *result;
    cudaMalloc(&offsets, kRows * sizeof(int));
    cudaMalloc(&values, kRows * kPerRow * sizeof(float));
    cudaMalloc(&weights, kRows * sizeof(float));
    cudaMalloc(&result, kRows * sizeof(float));
    cudaMemset(values, 0, kRows * kPerRow * sizeof(float));
    for (int step = 0; step < 3; ++step) {
        cudaMemset(offsets, step ? 0x7f : 0, kRows * sizeof(int));  // marks every row as missing
        cudaDeviceSynchronize();
        cudaEventRecord(built, setup);
        relax<<<1, 128, 0, setup>>>(weights, 400000);
        build_offsets<<<kRows / 128, 128, 0, setup>>>(offsets, kPerRow);
        cudaStreamWaitEvent(solve, built);
        multiply<<<kRows / 128, 128, 0, solve>>>(offsets, values, result);
        if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    }
    std::puts("solved");
}
