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

template <typename T>
struct View {
    T* data;
    int stride;
    __device__ T& operator()(int row, int column) const { return data[row * stride + column]; }
};

template <int Tile>
__global__ void rotate_quarter(View<const float> in, View<float> out, int side) {
    __shared__ float storage[Tile * (Tile + 1)];
    View<float> tile{storage, side + 1};
    int x = threadIdx.x, y = threadIdx.y;
    tile(y, x) = in(blockIdx.y * Tile + y, blockIdx.x * Tile + x);
    __syncthreads();
    out(blockIdx.x * Tile + y, side - (blockIdx.y + 1) * Tile + x) = tile(Tile - 1 - x, y);
}

int main() {
    constexpr int side = 2048, tile = 16;
    float *in, *out;
    CUDA_CHECK(cudaMalloc(&in, side * side * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&out, side * side * sizeof(float)));
    CUDA_CHECK(cudaMemset(in, 0, side * side * sizeof(float)));
    rotate_quarter<tile><<<dim3(side / tile, side / tile), dim3(tile, tile)>>>({in, side}, {out, side}, side);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("rotated");
    return 0;
}
