// Tiny launches: the cost of a launch, with no work to hide it.
#include "workload.cuh"

__global__ void add(int* values, int amount) { values[threadIdx.x] += amount; }

int main(int argc, char** argv) {
    int *values, turn = 0;
    CUDA_CHECK(cudaMalloc(&values, 32 * sizeof(int)));
    CUDA_CHECK(cudaMemset(values, 0, 32 * sizeof(int)));
    time_loop(argument(argc, argv, 1, 20000), [&] { add<<<1, 32>>>(values, ++turn); });
}
