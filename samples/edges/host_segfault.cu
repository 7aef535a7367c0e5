// The kernel is correct; the host then reads device memory directly and dies of SIGSEGV.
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

__global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
    int* out;
    CUDA_CHECK(cudaMalloc(&out, 32 * sizeof(int)));
    squares<<<1, 32>>>(out);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::printf("7 squared is %d\n", out[7]);
    return 0;
}
