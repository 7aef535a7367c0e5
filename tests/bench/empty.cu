// The least that a CUDA program does. It is timed from outside, for the cost of starting and ending.
#include "workload.cuh"

__global__ void nothing() {}

int main() {
    nothing<<<1, 1>>>();
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaDeviceSynchronize());
}
