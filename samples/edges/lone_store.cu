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

__global__ void mark_finished(int* flags, size_t slot) {
    if (threadIdx.x == 5 && blockIdx.x == 3) flags[slot] = 1;
}

int main() {
    const size_t slots = 1024;
    const size_t ticket = 9000000123;
    int* flags;
    CUDA_CHECK(cudaMalloc(&flags, slots * sizeof(int)));
    mark_finished<<<8, 64>>>(flags, ticket);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("marked");
    return 0;
}
