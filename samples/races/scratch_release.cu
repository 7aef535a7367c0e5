// Ranks scores in a stream-ordered scratch buffer while another stream prepares the next round.
#include <cstdio>
#include <cuda_runtime.h>

constexpr int kItems = 1 << 22;

__global__ void settle(float* level, int passes) {
    float state = threadIdx.x;
    for (int pass = 0; pass < passes; ++pass) state = sqrtf(state + 3.f);
    level[threadIdx.x] = state;
}

__global__ void rank_items(const float* level, float* scratch) {
    const int item = blockIdx.x * blockDim.x + threadIdx.x;
    scratch[item] = level[item % 32] * item;
}

int main() {
    cudaStream_t compute, upkeep;
    cudaStreamCreateWithFlags(&compute, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&upkeep, cudaStreamNonBlocking);
    float* level;
    cudaMalloc(&level, 32 * sizeof(float));
    for (int round = 0; round < 3; ++round) {
        float* scratch;
        cudaMallocAsync(&scratch, kItems * sizeof(float), upkeep);
        cudaStreamSynchronize(upkeep);
        settle<<<1, 32, 0, compute>>>(level, 4000000);
        rank_items<<<kItems / 256, 256, 0, compute>>>(level, scratch);
        cudaFreeAsync(scratch, upkeep);
        cudaStreamSynchronize(upkeep);
        if (cudaStreamSynchronize(compute) != cudaSuccess) return 1;
    }
    std::puts("ranked");
}
