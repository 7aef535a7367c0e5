#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

__global__ void fill_ramp(float* ramp, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > count) return;
    ramp[i] = static_cast<float>(i) / count;
}

int main() {
    const int count = 1001;
    float* ramp;
    CUDA_CHECK(cudaMalloc(&ramp, count * sizeof(float)));
    fill_ramp<<<(count + 255) / 256, 256>>>(ramp, count);
    CUDA_CHECK(cudaDeviceSynchronize());
    CUDA_CHECK(cudaFree(ramp));
    std::puts("ramp filled");
    return 0;
}
