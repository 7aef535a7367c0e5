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

__global__ void build_window(const float** published) {
    __shared__ float window[64];
    window[threadIdx.x] = sinpif(threadIdx.x / 63.f);
    if (threadIdx.x == 0) *published = window;
}

__global__ void weigh_samples(const float* window, float* samples) {
    float weight = window[threadIdx.x];
    samples[blockIdx.x * blockDim.x + threadIdx.x] *= weight;
}

int main() {
    const int frames = 16, length = 64;
    const float **published, *window;
    float* samples;
    CUDA_CHECK(cudaMalloc(&published, sizeof window));
    CUDA_CHECK(cudaMalloc(&samples, frames * length * sizeof(float)));
    CUDA_CHECK(cudaMemset(samples, 0, frames * length * sizeof(float)));
    build_window<<<1, length>>>(published);
    CUDA_CHECK(cudaMemcpy(&window, published, sizeof window, cudaMemcpyDeviceToHost));
    weigh_samples<<<frames, length>>>(window, samples);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("weighed");
    return 0;
}
