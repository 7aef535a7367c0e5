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

__global__ void count_hits(int* const* counters, int* previous) {
    int* counter = counters[threadIdx.x];
    previous[threadIdx.x] = atomicAdd(counter, 1);
}

int main() {
    const int zones = 32;
    int *hits, *previous, **counters;
    CUDA_CHECK(cudaMalloc(&hits, zones * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&previous, zones * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&counters, zones * sizeof(int*)));
    CUDA_CHECK(cudaMemset(hits, 0, zones * sizeof(int)));
    std::vector<double> addresses(zones);
    for (int z = 0; z < zones; ++z) addresses[z] = reinterpret_cast<size_t>(hits + z);
    CUDA_CHECK(cudaMemcpy(counters, addresses.data(), zones * sizeof(int*), cudaMemcpyHostToDevice));
    count_hits<<<1, zones>>>(counters, previous);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("counted");
    return 0;
}
