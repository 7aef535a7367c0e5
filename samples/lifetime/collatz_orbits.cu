#include <cstdint>
#include <cstdio>
#include <cuda_runtime.h>

template <typename T>
struct Growable {
    T* items;
    int size, capacity;

    __device__ void push_back(T value) {
        T* target = items;
        if (size == capacity) {
            capacity = capacity ? capacity * 4 : 64;
            target = static_cast<T*>(malloc(capacity * sizeof(T)));
        }
        target[size] = value;
        if (target != items) {
            memcpy(target, items, size * sizeof(T));
            free(items);
            items = target;
        }
        ++size;
    }
};

using Orbit = Growable<uint64_t>;

__global__ void record_orbits(Orbit* orbits, int count, uint64_t first) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    Orbit orbit{};
    for (uint64_t n = first + i; n != 1 && orbit.size < 1000; n = n % 2 ? 3 * n + 1 : n / 2) orbit.push_back(n);
    orbits[i] = orbit;
}

__global__ void highest_peak(Orbit* orbits, int count, unsigned long long* peak) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    unsigned long long best = 0;
    for (int s = 0; s < orbits[i].size; ++s) best = max(best, (unsigned long long)orbits[i].items[s]);
    atomicMax(peak, best);
    free(orbits[i].items);
}

int main() {
    const int count = 16384;
    Orbit* orbits;
    unsigned long long *d_peak, peak = 0;
    cudaMalloc(&orbits, count * sizeof(Orbit));
    cudaMalloc(&d_peak, sizeof peak);
    cudaMemset(d_peak, 0, sizeof peak);

    record_orbits<<<count / 128, 128>>>(orbits, count, 1000000);
    highest_peak<<<count / 128, 128>>>(orbits, count, d_peak);

    cudaError_t err = cudaMemcpy(&peak, d_peak, sizeof peak, cudaMemcpyDeviceToHost);
    if (err) fprintf(stderr, "%s\n", cudaGetErrorString(err));
    else printf("highest value reached: %llu\n", peak);
    return err != cudaSuccess;
}
