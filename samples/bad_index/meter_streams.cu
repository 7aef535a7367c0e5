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

constexpr int kStreams = 4;

struct Tariff { float day_rate, night_rate; };

__global__ void apply_tariff(const float* usage, float* cost, int offset, int count, Tariff tariff) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    int reading = offset + i;
    int half_hour = reading % 48;
    float rate = half_hour < 14 ? tariff.night_rate : tariff.day_rate;
    cost[reading] = usage[reading] * rate;
}

int main() {
    const int readings = 48 * 500, chunk = readings / kStreams;
    const Tariff tariff{0.29f, 0.12f};
    float *host_usage, *host_cost, *usage, *cost;
    CHECK(cudaMallocHost(&host_usage, readings * sizeof(float)));
    CHECK(cudaMallocHost(&host_cost, readings * sizeof(float)));
    CHECK(cudaMalloc(&usage, readings * sizeof(float)));
    CHECK(cudaMalloc(&cost, readings * sizeof(float)));
    for (int r = 0; r < readings; ++r) host_usage[r] = 0.1f + r % 9 * 0.05f;

    std::vector<cudaStream_t> streams(kStreams);
    for (cudaStream_t& stream : streams) CHECK(cudaStreamCreate(&stream));

    for (int s = 0; s < kStreams; ++s) {
        const int offset = s * chunk;
        const size_t bytes = chunk * sizeof(float);
        float* in = usage + offset;
        float* out = cost + offset;
        CHECK(cudaMemcpyAsync(in, host_usage + offset, bytes, cudaMemcpyHostToDevice, streams[s]));
        apply_tariff<<<(chunk + 255) / 256, 256, 0, streams[s]>>>(in, out, offset, chunk, tariff);
        CHECK(cudaMemcpyAsync(host_cost + offset, out, bytes, cudaMemcpyDeviceToHost, streams[s]));
    }
    CHECK(cudaDeviceSynchronize());

    double bill = 0.0;
    for (int r = 0; r < readings; ++r) bill += host_cost[r];
    std::printf("total %.2f\n", bill);
    for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
    CHECK(cudaFreeHost(host_usage));
    CHECK(cudaFreeHost(host_cost));
    return 0;
}
