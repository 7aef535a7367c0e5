#include <cuComplex.h>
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

struct Receiver {
    int pulses, gates;
    float* echoes;
    cuFloatComplex* baseband;
};

__device__ cuFloatComplex oscillator(int gate, float cycles_per_gate) {
    float s, c;
    sincospif(-2.f * cycles_per_gate * gate, &s, &c);
    return make_cuFloatComplex(c, s);
}

__global__ void mix_down(Receiver rx, float cycles_per_gate) {
    int gate = blockIdx.x * blockDim.x + threadIdx.x, pulse = blockIdx.y;
    if (gate >= rx.gates) return;
    int at = pulse * rx.gates + gate;
    cuFloatComplex sample = make_cuFloatComplex(rx.echoes[at], 0.f);
    rx.baseband[at] = cuCmulf(sample, oscillator(gate, cycles_per_gate));
}

static Receiver open_receiver(int pulses, int gates) {
    Receiver rx{pulses, gates, nullptr, nullptr};
    const size_t bytes = sizeof(float) * pulses * gates;
    CHECK(cudaMalloc(&rx.echoes, bytes));
    CHECK(cudaMalloc(&rx.baseband, bytes));
    return rx;
}

static void close_receiver(Receiver& rx) {
    CHECK(cudaFree(rx.echoes));
    CHECK(cudaFree(rx.baseband));
}

int main() {
    Receiver rx = open_receiver(24, 1500);
    std::vector<float> capture(rx.pulses * rx.gates);
    for (size_t i = 0; i < capture.size(); ++i) capture[i] = i % 8 < 4 ? 0.5f : -0.5f;
    CHECK(cudaMemcpy(rx.echoes, capture.data(), capture.size() * sizeof(float), cudaMemcpyHostToDevice));

    mix_down<<<dim3((rx.gates + 255) / 256, rx.pulses), 256>>>(rx, 0.125f);
    cuFloatComplex sample;
    CHECK(cudaMemcpy(&sample, rx.baseband + 10, sizeof(sample), cudaMemcpyDeviceToHost));
    std::printf("gate 10: %f%+fi\n", sample.x, sample.y);
    close_receiver(rx);
    return 0;
}
