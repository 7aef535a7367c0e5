#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

static void check(cudaError_t status, int line) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error at line %d: %s\n", line, cudaGetErrorString(status));
    std::exit(1);
}
#define CHECK(call) check((call), __LINE__)

struct Route {
    const float2* stops;
    unsigned count;
    __device__ unsigned last() const { return count - 1; }
    __device__ float2 stop(unsigned k) const { return stops[k]; }
};

__device__ float distance(float2 a, float2 b) {
    return hypotf(a.x - b.x, a.y - b.y);
}

__global__ void route_lengths(const float2* stops, const unsigned* offsets, int vans, float2 depot, float* lengths) {
    int van = blockIdx.x * blockDim.x + threadIdx.x;
    if (van >= vans) return;
    Route route{stops + offsets[van], offsets[van + 1] - offsets[van]};
    float total = distance(route.stop(route.last()), depot);
    float2 here = depot;
    for (unsigned k = 0; k < route.count; ++k) {
        float2 next = route.stop(k);
        total += distance(here, next);
        here = next;
    }
    lengths[van] = total;
}

int main() {
    const int vans = 150;
    std::vector<float2> stops;
    std::vector<unsigned> offsets = {0};
    for (int van = 0; van < vans; ++van) {
        int parcels = (van * 13 + 5) % 41;
        for (int p = 0; p < parcels; ++p) stops.push_back(make_float2(van + 0.3f * p, p * p % 23));
        offsets.push_back(stops.size());
    }

    float2* dev_stops;
    unsigned* dev_offsets;
    float* lengths;
    CHECK(cudaMalloc(&dev_stops, stops.size() * sizeof(float2)));
    CHECK(cudaMalloc(&dev_offsets, offsets.size() * sizeof(unsigned)));
    CHECK(cudaMalloc(&lengths, vans * sizeof(float)));
    CHECK(cudaMemcpy(dev_stops, stops.data(), stops.size() * sizeof(float2), cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(dev_offsets, offsets.data(), offsets.size() * sizeof(unsigned), cudaMemcpyHostToDevice));
    route_lengths<<<(vans + 63) / 64, 64>>>(dev_stops, dev_offsets, vans, make_float2(50.f, 10.f), lengths);

    float first;
    CHECK(cudaMemcpy(&first, lengths, sizeof(float), cudaMemcpyDeviceToHost));
    std::printf("van 0 drives %.1f km\n", first);
    return 0;
}
