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

struct Level {
    const float* texels;
    int side;
};

__constant__ Level pyramid[12];

__device__ float sample(int level, float u, float v) {
    const Level& mip = pyramid[level];
    int x = static_cast<int>(u * mip.side), y = static_cast<int>(v * mip.side);
    return mip.texels[y * mip.side + x];
}

__global__ void shade(float* image, int side, int coarsest) {
    int x = threadIdx.x, y = blockIdx.x;
    int level = min(y / 24, coarsest);
    image[y * side + x] = sample(level, (x + 0.5f) / side, (y + 0.5f) / side);
}

int main() {
    const int side = 256, halvings = 5;
    std::vector<Level> levels;
    for (int k = 0; k <= halvings; ++k) {
        int mip_side = side >> k;
        float* texels;
        CUDA_CHECK(cudaMalloc(&texels, mip_side * mip_side * sizeof(float)));
        CUDA_CHECK(cudaMemset(texels, 0, mip_side * mip_side * sizeof(float)));
        levels.push_back({texels, mip_side});
    }
    CUDA_CHECK(cudaMemcpyToSymbol(pyramid, levels.data(), halvings * sizeof(Level)));

    float* image;
    CUDA_CHECK(cudaMalloc(&image, side * side * sizeof(float)));
    shade<<<side, side>>>(image, side, halvings);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("frame done");
    return 0;
}
