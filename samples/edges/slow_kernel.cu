// Runs one kernel for 20 seconds, or for the number of seconds given, to try --timeout on.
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

__device__ unsigned long long nanoseconds() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void wait_for_flag(const volatile int* flag, unsigned long long patience) {
    unsigned long long start = nanoseconds();
    while (*flag == 0 && nanoseconds() - start < patience) __nanosleep(1000);
}

int main(int argc, char** argv) {
    double seconds = argc > 1 ? std::atof(argv[1]) : 20.0;
    int* flag;
    CUDA_CHECK(cudaMalloc(&flag, sizeof(int)));
    CUDA_CHECK(cudaMemset(flag, 0, sizeof(int)));
    wait_for_flag<<<1, 32>>>(flag, static_cast<unsigned long long>(seconds * 1e9));
    CUDA_CHECK(cudaDeviceSynchronize());
    std::puts("gave up waiting");
    return 0;
}
