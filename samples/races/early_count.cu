// Counts the hits of each frame on the GPU, and shades that many.
#include <cstdio>
#include <cuda_runtime.h>

constexpr int kRays = 1 << 16;

__global__ void trace_rays(int* hits, int* count, int passes) {
    const int ray = blockIdx.x * blockDim.x + threadIdx.x;
    float depth = ray;
    for (int pass = 0; pass < passes; ++pass) depth = sqrtf(depth + 2.f);
    if (depth > 1.f && ray % 3 == 0) hits[atomicAdd(count, 1)] = ray;
}

__global__ void shade_last(const int* hits, int found, float* colours) {
    colours[hits[found - 1 - threadIdx.x]] = 1.f;
}

int main() {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    int *hits, *count, *found;
    float* colours;
    cudaMalloc(&hits, kRays * sizeof(int));
    cudaMalloc(&count, sizeof(int));
    cudaMalloc(&colours, kRays * sizeof(float));
    cudaMallocHost(&found, sizeof(int));
    for (int frame = 0; frame < 3; ++frame) {
        *found = 0x7fffffff;  // not counted yet
        cudaMemsetAsync(count, 0, sizeof(int), stream);
        trace_rays<<<kRays / 256, 256, 0, stream>>>(hits, count, 100000);
        cudaMemcpyAsync(found, count, sizeof(int), cudaMemcpyDeviceToHost, stream);
        const int shaded = *found;
        shade_last<<<1, 32, 0, stream>>>(hits, shaded, colours);
        if (cudaStreamSynchronize(stream) != cudaSuccess) return 1;
    }
    std::puts("shaded");
}
