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

constexpr int kBands = 24;

__device__ float decibels(float pascals) {
    return 20.f * log10f(pascals / 2e-5f);
}

__global__ void classify_levels(const float* pressure, int* band, int cells) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= cells) return;
    int step = static_cast<int>(decibels(pressure[c]) / 5.f);
    band[c] = min(step, kBands - 1);
}

__global__ void paint_levels(const int* band, const uchar4* legend, uchar4* image, int cells) {
    for (int c = blockIdx.x * blockDim.x + threadIdx.x; c < cells; c += gridDim.x * blockDim.x)
        image[c] = legend[band[c]];
}

static std::vector<float> survey(int side) {
    std::vector<float> pressure(side * side);
    for (int y = 0; y < side; ++y)
        for (int x = 0; x < side; ++x) {
            bool indoors = x >= 70 && x < 82 && y >= 100 && y < 109;
            pressure[y * side + x] = indoors ? 0.f : 0.9f / (1 + std::abs(y - 40));
        }
    return pressure;
}

int main() {
    const int side = 160, cells = side * side;
    std::vector<float> measured = survey(side);
    std::vector<uchar4> colours;
    for (int b = 0; b < kBands; ++b) colours.push_back(make_uchar4(10 * b, 240 - 10 * b, 40, 255));

    float* pressure;
    int* band;
    uchar4 *legend, *image;
    CHECK(cudaMalloc(&pressure, cells * sizeof(float)));
    CHECK(cudaMalloc(&band, cells * sizeof(int)));
    CHECK(cudaMalloc(&legend, kBands * sizeof(uchar4)));
    CHECK(cudaMalloc(&image, cells * sizeof(uchar4)));
    CHECK(cudaMemcpy(pressure, measured.data(), cells * sizeof(float), cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(legend, colours.data(), kBands * sizeof(uchar4), cudaMemcpyHostToDevice));

    classify_levels<<<(cells + 255) / 256, 256>>>(pressure, band, cells);
    paint_levels<<<20, 256>>>(band, legend, image, cells);
    uchar4 corner;
    CHECK(cudaMemcpy(&corner, image, sizeof(corner), cudaMemcpyDeviceToHost));
    std::printf("corner colour %d %d %d\n", corner.x, corner.y, corner.z);
    return 0;
}
