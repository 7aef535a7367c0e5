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

constexpr int kFine = 32;
constexpr int kMaxPatches = 64;

struct Patch { float* stress; float x, y, size; };

__device__ float stress_at(float x, float y) {
    return rsqrtf(hypotf(x - 0.8f, y - 0.9f) + 1e-4f);
}

__global__ void refine_patch(Patch patch) {
    float step = patch.size / kFine;
    float value = stress_at(patch.x + threadIdx.x * step, patch.y + blockIdx.x * step);
    patch.stress[blockIdx.x * kFine + threadIdx.x] = value;
}

__global__ void scan_plate(int side, float limit, float* pool, int* owners, int* used) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= side * side) return;
    float size = 1.f / side, x = cell % side * size, y = cell / side * size;
    if (stress_at(x, y) < limit) return;
    int slot = atomicAdd(used, 1);
    if (slot >= kMaxPatches) return;
    owners[slot] = cell;
    Patch patch{pool + static_cast<size_t>(cell) * kFine * kFine, x, y, size};
    refine_patch<<<kFine, kFine>>>(patch);
}

int main() {
    const int side = 2048;
    float* pool;
    int *owners, *used;
    CUDA_CHECK(cudaMalloc(&pool, kMaxPatches * kFine * kFine * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&owners, kMaxPatches * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&used, sizeof(int)));
    CUDA_CHECK(cudaMemset(used, 0, sizeof(int)));

    scan_plate<<<side * side / 256, 256>>>(side, 28.f, pool, owners, used);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaDeviceSynchronize());

    int patches;
    CUDA_CHECK(cudaMemcpy(&patches, used, sizeof(int), cudaMemcpyDeviceToHost));
    std::printf("%d patches refined\n", patches);
    return 0;
}
