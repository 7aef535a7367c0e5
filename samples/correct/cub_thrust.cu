#include <cstdio>
#include <cstdlib>
#include <cub/device/device_scan.cuh>
#include <cuda_runtime.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#include <vector>

#define CUDA_CHECK(call)                                                                 \
    do {                                                                                 \
        cudaError_t status = (call);                                                     \
        if (status != cudaSuccess) {                                                     \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(status)); \
            std::exit(1);                                                                \
        }                                                                                \
    } while (0)

int main() {
    const int count = 50021;
    std::vector<int> host(count);
    for (int i = 0; i < count; ++i) host[i] = i * 7919 % count;
    thrust::device_vector<int> keys(host.begin(), host.end()), offsets(count);
    thrust::sort(keys.begin(), keys.end());
    int total = thrust::reduce(keys.begin(), keys.end());

    void* scratch = nullptr;
    size_t bytes = 0;
    CUDA_CHECK(cub::DeviceScan::ExclusiveSum(scratch, bytes, keys.data().get(), offsets.data().get(), count));
    CUDA_CHECK(cudaMalloc(&scratch, bytes));
    CUDA_CHECK(cub::DeviceScan::ExclusiveSum(scratch, bytes, keys.data().get(), offsets.data().get(), count));
    thrust::copy(offsets.begin(), offsets.end(), host.begin());
    CUDA_CHECK(cudaFree(scratch));

    int wrong = total != count * (count - 1LL) / 2;
    for (long long i = 0; i < count; ++i) wrong += host[i] != i * (i - 1) / 2;
    std::printf("total %d, %d wrong\n", total, wrong);
    return wrong != 0;
}
