#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

__global__ void apply_gain(float* levels, const float* gains) {
    float gain = gains[threadIdx.x];
    levels[blockIdx.x * blockDim.x + threadIdx.x] *= gain;
}

int main() {
    if (!std::freopen("/dev/null", "w", stderr)) return 2;
    const int channels = 64, frames = 100;
    std::vector<float> gains(channels, 0.5f);
    float *levels, *dev_gains;
    CUDA_CHECK(cudaMalloc(&levels, channels * frames * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&dev_gains, channels * sizeof(float)));
    CUDA_CHECK(cudaMemset(levels, 0, channels * frames * sizeof(float)));
    CUDA_CHECK(cudaMemcpy(dev_gains, gains.data(), channels * sizeof(float), cudaMemcpyHostToDevice));
    apply_gain<<<frames, channels>>>(levels, gains.data());
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("mixed");
    return 0;
}
