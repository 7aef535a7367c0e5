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

class Register {
public:
    bool reserve(int qubits) {
        size_ = size_t{1} << qubits;
        return cudaMalloc(&amplitudes_, size_ * sizeof(double2)) == cudaSuccess;
    }
    ~Register() { cudaFree(amplitudes_); }
    double2* amplitudes() const { return amplitudes_; }
    size_t size() const { return size_; }

private:
    double2* amplitudes_ = nullptr;
    size_t size_ = 0;
};

__global__ void prepare_uniform(double2* amplitudes, size_t size) {
    double weight = rsqrt(static_cast<double>(size));
    size_t stride = static_cast<size_t>(gridDim.x) * blockDim.x;
    for (size_t state = blockIdx.x * blockDim.x + threadIdx.x; state < size; state += stride)
        amplitudes[state] = make_double2(weight, 0.0);
}

__global__ void flip_phase(double2* amplitudes, size_t marked) {
    amplitudes[marked].x = -amplitudes[marked].x;
}

static double marked_amplitude(int qubits, size_t marked) {
    Register state;
    state.reserve(qubits);
    prepare_uniform<<<64, 256>>>(state.amplitudes(), state.size());
    CHECK(cudaDeviceSynchronize());
    flip_phase<<<1, 1>>>(state.amplitudes(), marked);
    double2 amplitude;
    CHECK(cudaMemcpy(&amplitude, state.amplitudes() + marked, sizeof(amplitude), cudaMemcpyDeviceToHost));
    return amplitude.x;
}

int main() {
    const std::vector<int> lattice_sides = {2, 4, 6};
    for (int side : lattice_sides)
        std::printf("%d x %d lattice: %g\n", side, side, marked_amplitude(side * side, 5));
    return 0;
}
