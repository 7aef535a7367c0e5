#include <cmath>
#include <iostream>
#include <vector>
#include <cuda_runtime.h>

namespace gpu {

template <typename T>
class Array {
public:
    explicit Array(size_t n) : size_(n) { cudaMalloc(&data_, n * sizeof(T)); }
    explicit Array(const std::vector<T>& host) : Array(host.size()) {
        cudaMemcpy(data_, host.data(), size_ * sizeof(T), cudaMemcpyHostToDevice);
    }
    ~Array() { cudaFree(data_); }

    T* get() const { return data_; }
    size_t size() const { return size_; }
    T at(size_t i) const {
        T value{};
        cudaMemcpy(&value, data_ + i, sizeof(T), cudaMemcpyDeviceToHost);
        return value;
    }

private:
    T* data_ = nullptr;
    size_t size_;
};

}  // namespace gpu

template <typename In, typename Out>
__global__ void remove_baseline(const In* lead, Out* clean, int n, int reach) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int first = max(i - reach, 0), last = min(i + reach, n - 1);
    Out sum = 0;
    for (int j = first; j <= last; ++j) sum += Out(lead[j]) - Out(lead[i]);
    clean[i] = -sum / (last - first + 1);
}

static void describe(const char* name, gpu::Array<short> lead, int rate) {
    std::cout << name << ": " << lead.size() / rate << " s, starts at " << lead.at(0) << " uV\n";
}

int main() {
    const int rate = 500, n = 120 * rate;
    std::vector<short> recording(n);
    for (int i = 0; i < n; ++i) recording[i] = 200 * std::sin(i * 0.002) + (i % 430 < 12 ? 900 : 0);

    gpu::Array<short> lead(recording);
    gpu::Array<float> clean(n);
    describe("lead II", lead, rate);

    remove_baseline<<<(n + 255) / 256, 256>>>(lead.get(), clean.get(), n, rate / 5);
    if (cudaError_t e = cudaDeviceSynchronize()) {
        std::cerr << cudaGetErrorName(e) << std::endl;
        return 1;
    }
    std::cout << "first beat " << clean.at(5) << " uV\n";
}
