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

constexpr int kMaxPoints = 16;

struct Curve { int first, count; };

__device__ float2 blend(float2 a, float2 b, float t) {
    return make_float2(a.x + t * (b.x - a.x), a.y + t * (b.y - a.y));
}

__device__ float2 de_casteljau(const float2* control, int count, float t) {
    float2 work[kMaxPoints];
    for (int k = 0; k < count; ++k) work[k] = control[k];
    for (int level = count - 1; level > 0; --level)
        for (int k = 0; k < level; ++k) work[k] = blend(work[k], work[k + 1], t);
    return work[0];
}

__global__ void trace_curves(const Curve* curves, const float2* points, float2* outline) {
    Curve curve = curves[blockIdx.x];
    float t = threadIdx.x / (blockDim.x - 1.f);
    outline[blockIdx.x * blockDim.x + threadIdx.x] = de_casteljau(points + curve.first, curve.count, t);
}

int main() {
    const int steps = 32;
    const std::vector<int> strokes = {4, 4, 3, 7, 900, 4};
    std::vector<Curve> curves;
    std::vector<float2> points;
    for (int count : strokes) {
        curves.push_back({static_cast<int>(points.size()), count});
        for (int k = 0; k < count; ++k) points.push_back(make_float2(3.f * k, k * k % 17));
    }

    Curve* dev_curves;
    float2 *dev_points, *outline;
    CUDA_CHECK(cudaMalloc(&dev_curves, curves.size() * sizeof(Curve)));
    CUDA_CHECK(cudaMalloc(&dev_points, points.size() * sizeof(float2)));
    CUDA_CHECK(cudaMalloc(&outline, curves.size() * steps * sizeof(float2)));
    CUDA_CHECK(cudaMemcpy(dev_curves, curves.data(), curves.size() * sizeof(Curve), cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemcpy(dev_points, points.data(), points.size() * sizeof(float2), cudaMemcpyHostToDevice));
    trace_curves<<<curves.size(), steps>>>(dev_curves, dev_points, outline);

    float2 middle;
    CUDA_CHECK(cudaMemcpy(&middle, outline + steps / 2, sizeof(middle), cudaMemcpyDeviceToHost));
    std::printf("middle of stroke 0: %f %f\n", middle.x, middle.y);
    return 0;
}
