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

__device__ __noinline__ void add_vote(int* counts, int candidate) {
    atomicAdd(&counts[candidate], 1);
}

__global__ void tally_votes(const int* ballots, int each, bool direct, int* totals) {
    int mine[8] = {};
    int* counts = direct ? totals : mine;
    for (int k = 0; k < each; ++k) add_vote(counts, ballots[threadIdx.x * each + k]);
    for (int c = 0; c < 8; ++c) atomicAdd(&totals[c], mine[c]);
}

int main() {
    const int threads = 64, each = 16;
    int *ballots, *totals;
    CUDA_CHECK(cudaMalloc(&ballots, threads * each * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&totals, 8 * sizeof(int)));
    CUDA_CHECK(cudaMemset(ballots, 0, threads * each * sizeof(int)));
    CUDA_CHECK(cudaMemset(totals, 0, 8 * sizeof(int)));
    tally_votes<<<1, threads>>>(ballots, each, false, totals);
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("tallied");
    return 0;
}
