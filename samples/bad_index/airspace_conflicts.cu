#include <cmath>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

template <typename T>
struct AppendList {
    T* items;
    unsigned* length;

    __device__ void push(const T& item) const {
        unsigned slot = atomicAdd(length, 1u);
        items[slot] = item;
    }

    static AppendList create(unsigned room) {
        AppendList list;
        cudaMalloc(&list.length, sizeof(unsigned));
        cudaMalloc(&list.items, room * sizeof(T));
        cudaMemset(list.length, 0, sizeof(unsigned));
        return list;
    }
};

// x and y in nautical miles, z in feet.
__device__ bool too_close(float4 a, float4 b) {
    return hypotf(a.x - b.x, a.y - b.y) < 5.f && fabsf(a.z - b.z) < 1000.f;
}

__global__ void find_conflicts(const float4* aircraft, int n, AppendList<int2> conflicts) {
    int a = blockIdx.y * blockDim.y + threadIdx.y;
    int b = blockIdx.x * blockDim.x + threadIdx.x;
    if (b >= n || a >= b) return;
    if (too_close(aircraft[a], aircraft[b])) conflicts.push(make_int2(a, b));
}

int main() {
    std::vector<float4> traffic;
    for (int i = 0; i < 1400; ++i) traffic.push_back({i % 40 * 12.f, i / 40 * 12.f, 30000.f + i % 9 * 1000.f, 0.f});
    for (int i = 0; i < 200; ++i) traffic.push_back({2.f * cosf(i), 2.f * sinf(i), 7000.f + i % 4 * 400.f, 0.f});
    const int n = traffic.size();

    float4* aircraft;
    cudaMalloc(&aircraft, n * sizeof(float4));
    cudaMemcpy(aircraft, traffic.data(), n * sizeof(float4), cudaMemcpyHostToDevice);
    auto conflicts = AppendList<int2>::create(n);

    find_conflicts<<<dim3((n + 15) / 16, (n + 15) / 16), dim3(16, 16)>>>(aircraft, n, conflicts);

    unsigned found = 0;
    cudaError_t err = cudaMemcpy(&found, conflicts.length, sizeof found, cudaMemcpyDeviceToHost);
    if (err != cudaSuccess) {
        fprintf(stderr, "probe failed: %s\n", cudaGetErrorString(err));
        return 1;
    }
    printf("%u conflicts among %d aircraft\n", found, n);
}
