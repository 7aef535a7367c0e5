#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

__device__ float luma_steps[64];
__device__ float chroma_steps[64];

__global__ void quantise(const float* coefficients, short* levels, const float* steps, int tiles) {
    int tile = blockIdx.x * blockDim.y + threadIdx.y;
    if (tile >= tiles) return;
    int at = tile * 64 + threadIdx.x;
    float step = steps[threadIdx.x];
    levels[at] = __float2int_rn(coefficients[at] / step);
}

struct Plane {
    bool is_luma;
    int tiles;
    float* coefficients;
    short* levels;
};

static void set_quality(int quality) {
    float luma[64], chroma[64];
    float scale = quality < 50 ? 50.f / quality : 2.f - quality / 50.f;
    for (int i = 0; i < 64; ++i) {
        luma[i] = 1.f + scale * (10 + 6 * (i / 8 + i % 8));
        chroma[i] = 1.f + scale * (17 + 9 * (i / 8 + i % 8));
    }
    cudaMemcpyToSymbol(luma_steps, luma, sizeof luma);
    cudaMemcpyToSymbol(chroma_steps, chroma, sizeof chroma);
}

static Plane make_plane(bool is_luma, int width, int height) {
    Plane p{is_luma, width / 8 * (height / 8), nullptr, nullptr};
    std::vector<float> dct(p.tiles * 64);
    for (size_t i = 0; i < dct.size(); ++i) dct[i] = 800.f / (1 + i % 64);
    cudaMalloc(&p.coefficients, dct.size() * sizeof(float));
    cudaMalloc(&p.levels, dct.size() * sizeof(short));
    cudaMemcpy(p.coefficients, dct.data(), dct.size() * sizeof(float), cudaMemcpyHostToDevice);
    return p;
}

int main() {
    set_quality(80);
    Plane planes[] = {make_plane(true, 640, 480), make_plane(false, 320, 240), make_plane(false, 320, 240)};
    for (const Plane& p : planes) {
        const float* steps = p.is_luma ? luma_steps : chroma_steps;
        quantise<<<(p.tiles + 3) / 4, dim3(64, 4)>>>(p.coefficients, p.levels, steps, p.tiles);
    }

    short dc = 0;
    cudaError_t result = cudaMemcpy(&dc, planes[0].levels, sizeof dc, cudaMemcpyDeviceToHost);
    if (result != cudaSuccess) {
        printf("encoder stopped: %s\n", cudaGetErrorString(result));
        return 2;
    }
    printf("first DC level %d\n", dc);
}
