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

struct Cutout { long long start; int exposure; };

__global__ void locate_cutouts(const int* exposures, Cutout* cutouts, int count, int side, int x, int y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    Cutout cutout;
    cutout.exposure = exposures[i];
    cutout.start = cutout.exposure * side * side + y * side + x;
    cutouts[i] = cutout;
}

__global__ void subtract_dark(const unsigned char* stack, const Cutout* cutouts, int side, float dark, float* stamps) {
    const unsigned char* corner = stack + cutouts[blockIdx.x].start;
    float counts = corner[threadIdx.y * side + threadIdx.x];
    stamps[(blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x] = counts - dark;
}

int main() {
    const int side = 4096, frames = 150, stamp = 16;
    const size_t stack_bytes = static_cast<size_t>(frames) * side * side;
    std::vector<int> clear_nights;
    for (int e = 2; e < frames; e += 7) clear_nights.push_back(e);
    const int count = static_cast<int>(clear_nights.size());

    int* exposures;
    Cutout* cutouts;
    float* stamps;
    unsigned char* stack;
    CUDA_CHECK(cudaMalloc(&exposures, count * sizeof(int)));
    CUDA_CHECK(cudaMalloc(&cutouts, count * sizeof(Cutout)));
    CUDA_CHECK(cudaMalloc(&stamps, count * stamp * stamp * sizeof(float)));
    CUDA_CHECK(cudaMalloc(&stack, stack_bytes));
    CUDA_CHECK(cudaMemset(stack, 17, stack_bytes));
    CUDA_CHECK(cudaMemcpy(exposures, clear_nights.data(), count * sizeof(int), cudaMemcpyHostToDevice));

    locate_cutouts<<<1, 64>>>(exposures, cutouts, count, side, 1200, 2210);
    subtract_dark<<<count, dim3(stamp, stamp)>>>(stack, cutouts, side, 4.5f, stamps);

    std::vector<float> host(count * stamp * stamp);
    CUDA_CHECK(cudaMemcpy(host.data(), stamps, host.size() * sizeof(float), cudaMemcpyDeviceToHost));
    std::printf("first pixel %.1f\n", host[0]);
    return 0;
}
