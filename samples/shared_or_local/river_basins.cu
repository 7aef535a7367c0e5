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

__device__ int outlet_of(int* downstream, int reach) {
    int next = downstream[reach];
    if (next == reach) return reach;
    int outlet = outlet_of(downstream, next);
    downstream[reach] = outlet;
    return outlet;
}

__global__ void find_outlets(int* downstream, const int* gauges, int* outlets, int count) {
    int g = blockIdx.x * blockDim.x + threadIdx.x;
    if (g < count) outlets[g] = outlet_of(downstream, gauges[g]);
}

struct Network {
    std::vector<int> downstream, springs;

    void add_river(int reaches) {
        int mouth = static_cast<int>(downstream.size());
        downstream.push_back(mouth);
        for (int r = 1; r < reaches; ++r) downstream.push_back(mouth + r - 1);
        springs.push_back(mouth + reaches - 1);
    }
};

static int* to_device(const std::vector<int>& host) {
    int* device;
    CUDA_CHECK(cudaMalloc(&device, host.size() * sizeof(int)));
    CUDA_CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(int), cudaMemcpyHostToDevice));
    return device;
}

int main() {
    Network network;
    for (int r = 0; r < 40; ++r) network.add_river(r % 10 == 7 ? 4000 : 3 + r % 6);
    const int count = static_cast<int>(network.springs.size());

    int* downstream = to_device(network.downstream);
    int* gauges = to_device(network.springs);
    int* outlets = to_device(std::vector<int>(count));
    find_outlets<<<1, 64>>>(downstream, gauges, outlets, count);

    std::vector<int> host(count);
    CUDA_CHECK(cudaMemcpy(host.data(), outlets, count * sizeof(int), cudaMemcpyDeviceToHost));
    std::printf("gauge 7 drains to reach %d\n", host[7]);
    return 0;
}
