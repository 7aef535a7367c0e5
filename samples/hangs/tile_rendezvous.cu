// Smooths a strip in tiles that meet after each sweep. A block gives up on the others after about 15 s.
#include <cstdio>
#include <cuda_runtime.h>

constexpr int kTile = 128;
constexpr long long kPatience = 25'000'000'000;  // in cycles

__device__ void meet(volatile int* arrived, int expected) {
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1) {
        const long long start = clock64();
        atomicAdd(const_cast<int*>(arrived), 1);
        while (*arrived < expected && clock64() - start < kPatience) {}
    }
    __syncthreads();
}

__global__ void sweep(float* strip, int cells, int* arrived, int tiles) {
    const int cell = blockIdx.x * kTile + threadIdx.x;
    if (cell < cells) strip[cell] += 1.f;
    meet(arrived, tiles);
    if (cell < cells) strip[cell] *= 0.5f;
}

int main() {
    const int cells = 7 * kTile, halo = 2;
    float* strip;
    int* arrived;
    cudaMalloc(&strip, cells * sizeof(float));
    cudaMalloc(&arrived, sizeof(int));
    cudaMemset(strip, 0, cells * sizeof(float));
    cudaMemset(arrived, 0, sizeof(int));
    sweep<<<cells / kTile, kTile>>>(strip, cells, arrived, cells / kTile + halo);
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    std::puts("smoothed");
}
