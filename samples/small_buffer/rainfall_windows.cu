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

template <typename T>
class DeviceArray {
public:
    explicit DeviceArray(size_t count) { CHECK(cudaMalloc(&data_, count * sizeof(T))); }
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { cudaFree(data_); }
    T* get() const { return data_; }

private:
    T* data_ = nullptr;
};

__global__ void running_totals(const float* rain, float* totals, int stations, int days) {
    int s = blockIdx.x * blockDim.x + threadIdx.x;
    if (s >= stations) return;
    float* row = totals + s * (days + 1);
    float sum = 0.f;
    for (int d = 0; d <= days; ++d) {
        row[d] = sum;
        if (d < days) sum += rain[s * days + d];
    }
}

__global__ void wettest_week(const float* totals, float* wettest, int stations, int days) {
    int s = blockIdx.x * blockDim.x + threadIdx.x;
    if (s >= stations) return;
    const float* row = totals + s * (days + 1);
    float most = 0.f;
    for (int d = 7; d <= days; ++d) most = fmaxf(most, row[d] - row[d - 7]);
    wettest[s] = most;
}

int main() {
    const int stations = 60, days = 365;
    std::vector<float> gauge(stations * days);
    for (size_t i = 0; i < gauge.size(); ++i) gauge[i] = i * 37 % 11 * 0.4f;

    DeviceArray<float> rain(gauge.size());
    DeviceArray<float> totals(gauge.size());
    DeviceArray<float> wettest(stations);
    CHECK(cudaMemcpy(rain.get(), gauge.data(), gauge.size() * sizeof(float), cudaMemcpyHostToDevice));
    running_totals<<<1, 64>>>(rain.get(), totals.get(), stations, days);
    wettest_week<<<1, 64>>>(totals.get(), wettest.get(), stations, days);

    float first;
    CHECK(cudaMemcpy(&first, wettest.get(), sizeof(float), cudaMemcpyDeviceToHost));
    std::printf("wettest week at station 0: %.1f mm\n", first);
    return 0;
}
