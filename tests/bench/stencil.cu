// A five-point stencil over 256 MB grids: memory bandwidth, and next to no driver calls.
#include <utility>

#include "workload.cuh"

constexpr int kSide = 8192;

__global__ void relax(const float* __restrict__ in, float* __restrict__ out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x == 0 || y == 0 || x == kSide - 1 || y == kSide - 1) return;
    int i = y * kSide + x;
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - kSide] + in[i + kSide]);
}

int main(int argc, char** argv) {
    float *now, *next;
    for (float** grid : {&now, &next}) {
        CUDA_CHECK(cudaMalloc(grid, sizeof(float) * kSide * kSide));
        CUDA_CHECK(cudaMemset(*grid, 0, sizeof(float) * kSide * kSide));
    }
    time_loop(argument(argc, argv, 1, 700), [&] {
        relax<<<dim3(kSide / 128, kSide / 4), dim3(128, 4)>>>(now, next);
        std::swap(now, next);
    });
}
