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

constexpr int kThreads = 128;
constexpr int kPerThread = 4;

struct Isotope { const char* name; float half_life_hours; };

__device__ float remaining(float hours, float half_life) {
    return exp2f(-hours / half_life);
}

__global__ void decay_activity(const float* initial, float* current, int vials, float hours, float half_life) {
    int first = blockIdx.x * kThreads * kPerThread + threadIdx.x;
    if (first >= vials) return;
    float factor = remaining(hours, half_life);
    for (int k = 0; k < kPerThread; ++k) {
        int vial = first + k * kThreads;
        current[vial] = initial[vial] * factor;
    }
}

static float first_vial_after(const float* initial, float* current, int vials, float hours, Isotope isotope) {
    int tile = kThreads * kPerThread;
    decay_activity<<<(vials + tile - 1) / tile, kThreads>>>(initial, current, vials, hours, isotope.half_life_hours);
    float activity;
    CUDA_CHECK(cudaMemcpy(&activity, current, sizeof(float), cudaMemcpyDeviceToHost));
    return activity;
}

int main() {
    const int vials = 7300;
    std::vector<float> assay(vials);
    for (int v = 0; v < vials; ++v) assay[v] = 370.f + v % 40;

    float *initial, *current;
    CUDA_CHECK(cudaMalloc(&initial, vials * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&current, vials * sizeof(float)));
    CUDA_CHECK(cudaMemcpy(initial, assay.data(), vials * sizeof(float), cudaMemcpyHostToDevice));

    for (Isotope isotope : {Isotope{"F-18", 1.83f}, Isotope{"Tc-99m", 6.01f}})
        std::printf("%s: %.1f MBq\n", isotope.name, first_vial_after(initial, current, vials, 3.f, isotope));
    CUDA_CHECK(cudaFree(initial));
    CUDA_CHECK(cudaFree(current));
    return 0;
}
