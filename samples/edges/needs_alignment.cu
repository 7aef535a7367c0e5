#include <cstdint>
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

// cudaMalloc aligns to 256 bytes, which leaves a pointer's low 8 bits free to carry a small number.
struct TaggedPointer {
    uintptr_t bits;
    TaggedPointer(const int* data, unsigned char tag) : bits(reinterpret_cast<uintptr_t>(data) + tag) {}
    __device__ int tag() const { return bits & 255; }
    __device__ const int* data() const { return reinterpret_cast<const int*>(bits & ~uintptr_t{255}); }
};

__global__ void sum_groups(TaggedPointer input, int* sums) {
    int group = input.tag(), sum = 0;
    for (int k = 0; k < group; ++k) sum += input.data()[threadIdx.x * group + k];
    sums[threadIdx.x] = sum;
}

int main() {
    const int groups = 251, group = 4, count = groups * group;
    std::vector<int> host(count, 3);
    int *values, *sums;
    CUDA_CHECK(cudaMalloc(&values, count * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&sums, groups * sizeof(int)));
    CUDA_CHECK(cudaMemcpy(values, host.data(), count * sizeof(int), cudaMemcpyHostToDevice));
    sum_groups<<<1, groups>>>(TaggedPointer(values, group), sums);
    CUDA_CHECK(cudaMemcpy(host.data(), sums, groups * sizeof(int), cudaMemcpyDeviceToHost));
    int wrong = 0;
    for (int g = 0; g < groups; ++g) wrong += host[g] != 3 * group;
    std::printf("%d wrong\n", wrong);
    return wrong != 0;
}
