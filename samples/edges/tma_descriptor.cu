#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <cuda/ptx>
#include <cuda_runtime.h>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

#define DRIVER_CHECK(call)                                                    \
    do {                                                                      \
        CUresult result = (call);                                             \
        if (result != CUDA_SUCCESS) {                                         \
            std::fprintf(stderr, "line %d: CUresult %d\n", __LINE__, result); \
            std::exit(1);                                                     \
        }                                                                     \
    } while (0)

namespace ptx = cuda::ptx;
constexpr int kTile = 32;

__global__ void tile_corners(const __grid_constant__ CUtensorMap map, float* corners) {
    __shared__ alignas(128) float tile[kTile][kTile];
    __shared__ uint64_t arrived;
    ptx::mbarrier_init(&arrived, 1);
    ptx::fence_proxy_async();
    const int32_t origin[2] = {0, static_cast<int32_t>(blockIdx.x * kTile)};
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrived, sizeof tile);
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &map, origin, &arrived);
    for (int tries = 0; tries < 100000; ++tries)
        if (ptx::mbarrier_try_wait_parity(&arrived, 0)) break;
    corners[blockIdx.x] = tile[kTile - 1][kTile - 1];
}

int main() {
    const size_t side = 1024, bytes = side * side * sizeof(float);
    float *matrix, *corners;
    CUDA_CHECK(cudaMalloc(&matrix, bytes));
    CUDA_CHECK(cudaMalloc(&corners, side / kTile * sizeof(float)));
    CUDA_CHECK(cudaMemset(matrix, 0, bytes));

    CUtensorMap map;
    const cuuint64_t extents[] = {side, side};
    const cuuint64_t strides[] = {bytes};
    const cuuint32_t box[] = {kTile, kTile}, steps[] = {1, 1};
    DRIVER_CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, matrix, extents, strides, box,
                                        steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    tile_corners<<<side / kTile, 1>>>(map, corners);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("tiles read");
    return 0;
}
