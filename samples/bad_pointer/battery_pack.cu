#include <memory>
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

template <typename Body>
__global__ void for_each_cell(int count, Body body) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell < count) body(cell);
}

class Pack {
public:
    Pack(int cells, float amp_hours) : cells_(cells), amp_hours_(amp_hours) {
        CHECK(cudaMalloc(&charge_, cells * sizeof(float)));
    }
    ~Pack() { cudaFree(charge_); }

    void fill(float level) {
        float* charge = charge_;
        for_each_cell<<<blocks(), 128>>>(cells_, [=] __device__(int cell) { charge[cell] = level; });
    }

    void discharge(float amps, float hours) {
        float drawn = amps * hours / amp_hours_;
        auto drain = [=] __device__(int cell) { charge_[cell] = fmaxf(charge_[cell] - drawn, 0.f); };
        for_each_cell<<<blocks(), 128>>>(cells_, drain);
    }

    float level(int cell) const {
        float value;
        CHECK(cudaMemcpy(&value, charge_ + cell, sizeof(float), cudaMemcpyDeviceToHost));
        return value;
    }

private:
    int blocks() const { return (cells_ + 127) / 128; }
    int cells_;
    float amp_hours_;
    float* charge_ = nullptr;
};

int main() {
    auto pack = std::make_unique<Pack>(4416, 4.8f);
    pack->fill(0.95f);
    const std::vector<float> trip = {1.2f, 3.5f, 0.8f};
    for (float amps : trip) pack->discharge(amps, 0.25f);
    std::printf("cell 0 at %.0f%%\n", 100.f * pack->level(0));
    return 0;
}
