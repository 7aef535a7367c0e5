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

class Workspace {
public:
    explicit Workspace(size_t bytes) { CUDA_CHECK(cudaMalloc(&base_, bytes)); }
    ~Workspace() { cudaFree(base_); }

    template <typename T>
    T* take(size_t count) {
        T* slice = reinterpret_cast<T*>(base_ + used_);
        used_ += count * sizeof(T);
        return slice;
    }

private:
    char* base_ = nullptr;
    size_t used_ = 0;
};

__global__ void clock_minutes(int* minutes, int staff) {
    int e = blockIdx.x * blockDim.x + threadIdx.x;
    if (e < staff) minutes[e] = 2100 + e * 53 % 700;
}

__global__ void gross_pay(const int* minutes, double* pay, int staff, double hourly) {
    int e = blockIdx.x * blockDim.x + threadIdx.x;
    if (e >= staff) return;
    int overtime = max(minutes[e] - 2400, 0);
    pay[e] = hourly * (minutes[e] + 0.5 * overtime) / 60.0;
}

static double run_site(int staff, double hourly) {
    Workspace workspace(1 << 20);
    int* minutes = workspace.take<int>(staff);
    double* pay = workspace.take<double>(staff);
    int blocks = (staff + 127) / 128;
    clock_minutes<<<blocks, 128>>>(minutes, staff);
    gross_pay<<<blocks, 128>>>(minutes, pay, staff, hourly);

    std::vector<double> host(staff);
    CUDA_CHECK(cudaMemcpy(host.data(), pay, staff * sizeof(double), cudaMemcpyDeviceToHost));
    double total = 0.0;
    for (double amount : host) total += amount;
    return total;
}

int main() {
    for (int staff : {1200, 486, 2071}) std::printf("%d staff: %.2f\n", staff, run_site(staff, 18.5));
    return 0;
}
